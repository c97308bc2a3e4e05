"""Scores a finished run's checkpoints again on validation seeds, under today's code."""

from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from lesion.errors import LesionError
from lesion.provenance.files import read_json
from lesion.provenance.job import Job
from lesion.provenance.receipts import Receipt
from lesion.provenance.usage import Uses, is_lesions
from lesion.steps.launch.job import prepare, recorder_for


def revalidate(job: Job, source: Receipt, splits: dict[str, range]) -> dict[str, Uses]:
    """What the job would use today. Raises if a score is not the one recorded."""
    prepare(job)
    recorder = recorder_for(job)
    folder = Path(next(iter(source["outputs"]))).parent
    with recorder.recording(job.settings.get("inputs", [])):
        # Imported here, so that it is recorded as it is for a training.
        course = import_module("lesion.steps.train").course_of(job.settings, splits)
        import_module(f"lesion.training.{course.settings.method}")
        checkpoints = import_module("lesion.agents.checkpoints")
        for row in read_json(folder / "run.json")["validation"]:
            path = folder / row["file"]
            agent = checkpoints.open_checkpoint(path, path.read_bytes(), course.task)
            _compare(row, course.validate(agent, job.settings["seed"]))
    # Training episodes may use what validation episodes do not.
    recorder.add(
        (key for key in source["code"] if key.endswith(".py") or not is_lesions(key)),
        (key for key in source["files"] if not key.endswith("/**")),
    )
    uses = recorder.uses()
    uses["code"].pop(__name__, None)
    return uses


def _compare(recorded: dict[str, Any], found: dict[str, float | None]) -> None:
    for name, value in found.items():
        was = recorded[name]
        if (was is None) != (value is None) or not np.isclose(was or 0, value or 0, atol=1e-9):
            raise LesionError(
                f"at step {recorded['steps']:,} its validation {name} was {was}, and is {value}."
            )
