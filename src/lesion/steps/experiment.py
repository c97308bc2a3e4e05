"""Runs one condition or analysis on a run's locked checkpoint, beside its stored control."""

from functools import partial
from pathlib import Path
from typing import Any

from lesion.experiments.examination import Examination
from lesion.experiments.lab import Lab, Manner
from lesion.experiments.locked import open_locked
from lesion.experiments.stored_control import read_manner, restore_control
from lesion.provenance.files import read_json
from lesion.steps.context import Context
from lesion.study.conditions import Analysis, Condition
from lesion.study.task import TaskSettings


def run(job: Context) -> None:
    lab = open_lab(job, job.settings, job.inputs["lock"], read_manner(job.inputs["control"]))
    restore_control(lab, job.inputs["control"])
    examination = Examination(lab, job.tell)
    examine(examination, job.settings)
    examination.write(job.outputs["played"], {})


def examine(examination: Examination, settings: dict[str, Any]) -> None:
    for name, condition in settings["conditions"].items():
        examination.run_condition(name, Condition.parse(condition))
    for name, analysis in settings["analyses"].items():
        examination.run_analysis(name, Analysis.parse(analysis))


def open_lab(
    job: Context, settings: dict[str, Any], lock: Path, manner: Manner | None = None
) -> Lab:
    return Lab(
        partial(open_locked, read_json(lock), settings),
        TaskSettings.parse(settings["task"]),
        {name: job.split(name) for name in ("validation", "test")},
        settings["seed"],
        settings["sampled"],
        manner=manner,
    )
