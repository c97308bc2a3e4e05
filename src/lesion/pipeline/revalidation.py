"""The check behind `lesion keep`: whether finished training reproduces under today's code."""

import csv
from functools import partial
from pathlib import Path

import numpy as np

from lesion.errors import LesionError
from lesion.pipeline.engine import Receipt, Used, rehearse, uses_today
from lesion.pipeline.job import Job
from lesion.pipeline.local_modules import code_of
from lesion.pipeline.specs import SplitSpec, TrainSpec
from lesion.training.selection import RunSummary


def revalidate(job: Job, source: Receipt, jobs_before: list[Job]) -> Used:
    """Returns the code and files that a training job would use today. Raises unless the finished
    run `source` reproduces under the job's settings."""
    if job.runs_a_command:  # no part of it can be done again alone, so the user's word has to do
        named = [*job.settings["command"], *source.code]
        code = code_of(Path(name) for name in named if name.endswith(".py"))
        return uses_today(job, source, [file.as_posix() for file in code])
    splits = [SplitSpec(**other.settings) for other in jobs_before if other.rule == "split"]
    seeds = {split.name: split.seeds for split in splits}
    return rehearse(job, source, partial(_check_run, job, seeds, source.device))


def _check_run(job: Job, seeds: dict[str, range], device: str | None, folder: Path) -> None:
    """Raises unless each checkpoint in the folder gets its validation scores again, and the run's
    first update plays the episodes that it did."""
    # Imported here, so that they are recorded as they are for a training.
    from lesion.agents.sources.checkpoint import open_checkpoint
    from lesion.pipeline.steps.train import Trainer

    summary = RunSummary.load(folder / "run.json")
    trainer = Trainer(TrainSpec(**job.settings), seeds["train"], seeds["validation"])
    run = trainer.run(summary.tuned, folder.parent)
    for checkpoint in summary.validation:
        path = folder / checkpoint.file
        agent = open_checkpoint(path, path.read_bytes(), run.config.task)
        recorded = checkpoint.by_name()
        for name, now in run.config.validate(agent, run.seed).by_name().items():
            _require_same(
                f"at step {checkpoint.steps:,} its validation {name}", recorded[name], now
            )
        if checkpoint.steps == 0:
            run.start_from(agent.network)

    # Scores of 0 and 1 would reproduce on many another task. A GPU samples otherwise.
    first_row = next(csv.DictReader((folder / "curve.csv").read_text().splitlines()), None)
    if first_row and device != "cuda":
        run.update()
        for name in ("steps", "return"):
            if name in first_row:
                now = run.progress.curve[0][name]
                _require_same(f"in its first update the {name}", float(first_row[name]), now)


def _require_same(what: str, was: float | None, now: float | None) -> None:
    if (was is None) != (now is None) or not np.isclose(was or 0, now or 0, atol=1e-9):
        raise LesionError(f"{what} was {was}, and is {now}.")
