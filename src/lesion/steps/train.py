"""Trains one run."""

from typing import Any

from lesion.agents.blueprint import Blueprint
from lesion.agents.matching import matched, parameter_count
from lesion.rollout.plain_loop import needs_single_play
from lesion.steps.context import Context
from lesion.study.agents import AgentSettings
from lesion.study.task import TaskSettings
from lesion.study.training import Training
from lesion.tasks.opening import open_task
from lesion.training.run import Course, Run


def run(job: Context) -> None:
    settings = job.settings
    course = course_of(settings, {name: job.split(name) for name in ("train", "validation")})
    blueprint = Blueprint.of(AgentSettings.parse(settings["agent"]), course.task)
    if settings["match"]:
        other = Blueprint.of(AgentSettings.parse(settings["match"]), course.task)
        blueprint = matched(blueprint, round(settings["times"] * parameter_count(other)))
    Run(course, blueprint, settings["seed"], job.outputs["run"]).train(job.tell)


def course_of(settings: dict[str, Any], splits: dict[str, range]) -> Course:
    task_settings = TaskSettings.parse(settings["task"])
    task, max_steps = open_task(task_settings), task_settings.max_steps
    return Course(
        task,
        max_steps,
        Training.parse(settings["training"]),
        splits["train"],
        splits["validation"],
        settings["sampled"],
        singly=needs_single_play(task, max_steps, splits["validation"]),
    )
