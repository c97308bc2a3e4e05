"""Examines one run's locked checkpoint on the test episodes."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from lesion.experiments.examination import Examination
from lesion.experiments.facts import run_facts
from lesion.experiments.lab import Lab
from lesion.experiments.locked import open_locked
from lesion.provenance.files import read_json, write_json
from lesion.provenance.tables import write_groups, write_table
from lesion.steps.context import Context
from lesion.study.conditions import Analysis, Condition
from lesion.study.task import TaskSettings


def run(job: Context) -> None:
    settings = job.settings
    lab = open_lab(job, settings, job.inputs["lock"])
    examination = Examination(lab, job.tell)
    for name, condition in settings["conditions"].items():
        examination.run_condition(name, Condition.parse(condition))
    for name, analysis in settings["analyses"].items():
        examination.run_analysis(name, Analysis.parse(analysis))
    write_groups(job.outputs["episodes"], examination.schema(), examination.played.items())
    write_table(job.outputs["measures"], examination.measures())
    notes = {
        **asdict(run_facts(lab, settings["reach"])),
        "tells_success": any(
            rows["success"].null_count < len(rows) for rows in examination.played.values()
        ),
    }
    write_json(
        job.outputs["levels"],
        {**notes, "levels": examination.levels, "exhibits": examination.exhibits},
    )


def open_lab(job: Context, settings: dict[str, Any], lock: Path) -> Lab:
    return Lab(
        partial(open_locked, read_json(lock), settings),
        TaskSettings.parse(settings["task"]),
        {name: job.split(name) for name in ("validation", "test")},
        settings["seed"],
        settings["sampled"],
    )
