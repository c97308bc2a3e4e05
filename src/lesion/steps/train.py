"""Trains one run."""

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
    task_settings = TaskSettings.parse(settings["task"])
    task = open_task(task_settings)
    blueprint = Blueprint.of(AgentSettings.parse(settings["agent"]), task)
    if settings["match"]:
        other = Blueprint.of(AgentSettings.parse(settings["match"]), task)
        blueprint = matched(blueprint, round(settings["times"] * parameter_count(other)))
    course = Course(
        task,
        task_settings.max_steps,
        Training.parse(settings["training"]),
        job.split("train"),
        job.split("validation"),
        settings["sampled"],
        singly=needs_single_play(task, task_settings.max_steps, job.split("validation")),
    )
    Run(course, blueprint, settings["seed"], job.outputs["run"]).train(job.tell)
