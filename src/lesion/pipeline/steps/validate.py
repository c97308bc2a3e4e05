"""The step that scores the checkpoints of another trainer's run. It is given no test seed."""

from pathlib import Path

from lesion.experiments.checkpoints import RunFolder
from lesion.files import read_json
from lesion.pipeline.job import Context
from lesion.pipeline.specs import ValidateSpec
from lesion.tasks.make import make_task


def validate(job: Context) -> None:
    """Plays each of the run's hashed checkpoints on the validation episodes."""
    spec, hashes = job.spec(ValidateSpec), read_json(job.inputs["hashes"])["sha256"]
    run = RunFolder(Path(spec.folder), spec.checkpoints, spec, hashes)
    seeds = job.split("validation")
    summary = run.validate(make_task(spec.task), spec.task, seeds, spec.seed, job.show_progress)
    summary.save(job.outputs["scores"])
