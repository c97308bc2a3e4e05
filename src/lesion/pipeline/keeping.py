"""`lesion keep`: checks that finished training still reproduces, and carries it over."""

import csv
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from lesion.errors import LesionError
from lesion.files import NEWEST_FORMAT, write_json
from lesion.pipeline import store
from lesion.pipeline.job import Job
from lesion.pipeline.launch.job import prepare, recorder_for
from lesion.pipeline.plan import Plan
from lesion.pipeline.receipts import Kept, Receipt
from lesion.pipeline.retraining import Retraining
from lesion.pipeline.specs import SplitSpec, TrainSpec
from lesion.pipeline.usage import INSTALLED, MISSING, VARIABLE, Used, changed_uses, is_lesions
from lesion.pipeline.workspace import Workspace
from lesion.training.selection import RunSummary

_NOT_TRAINING = tuple(f"lesion.pipeline.{n}" for n in ("checks", "keeping", "plan", "retraining"))


def keepable(plan: Plan) -> dict[str, Receipt]:
    """For each stale training, by its label, the receipt of a run that could stand for it."""
    retraining, graph = Retraining(plan.graph, plan.preset), plan.graph
    stale = [j for j in graph.jobs.values() if j.rule == "train" and not graph.is_current(j)]
    return {job.label: source for job in stale if (source := retraining.source(job))}


def revalidate(job: Job, source: Receipt, splits: list[Job]) -> Used:
    """What the job would use today. Raises unless the source's checkpoints get their validation
    scores again, and its first update plays the episodes that it did."""
    prepare(job)
    spec = TrainSpec(**job.settings)
    recorder = recorder_for(job)
    seeds = {
        one.name: one.seeds
        for one in (SplitSpec(**split.settings) for split in splits if split.rule == "split")
    }
    with TemporaryDirectory() as scratch, recorder.recording(job.settings):
        # Imported here, so that they are recorded as they are for a training.
        from lesion.agents.loaders.checkpoint import open_checkpoint
        from lesion.pipeline.steps.train import Trainer

        store.copy_out(source, folder := Path(scratch, "source"))
        summary = RunSummary.load(folder / "run.json")
        run = Trainer(spec, seeds["train"], seeds["validation"]).run(summary.tuned, Path(scratch))
        for one in summary.validation:
            path = folder / one.file
            agent = open_checkpoint(path, path.read_bytes(), run.config.task)
            for name, now in run.config.validate(agent, run.seed).by_name().items():
                _compare(f"at step {one.steps:,} its validation {name}", one.by_name()[name], now)
            if not one.steps:
                run.start_from(agent.network)
        # Scores of 0 and 1 would reproduce on many another task. A GPU samples otherwise.
        first = next(csv.DictReader((folder / "curve.csv").read_text().splitlines()), None)
        if first and source.device != "cuda":
            run.update()
            for name in (name for name in ("steps", "return") if name in first):
                now = run.progress.curve[0][name]
                _compare(f"in its first update the {name}", float(first[name]), now)
    _check_moved(source, recorder.uses(), declared=bool(job.settings["inputs"]))
    # Later training episodes may use what these did not.
    recorder.add(
        (key for key in source.code if not is_lesions(key)),
        (key for key in source.files if not key.endswith("/**")),
    )
    # Of lesion's modules, a training imports none that plans or keeps.
    used = recorder.uses()
    code = {key: was for key, was in used.code.items() if not key.startswith(_NOT_TRAINING)}
    return used._replace(code=code)


def _compare(what: str, was: float | None, now: float | None) -> None:
    if (was is None) != (now is None) or not np.isclose(was or 0, now or 0, atol=1e-9):
        raise LesionError(f"{what} was {was}, and is {now}.")


def _check_moved(source: Receipt, used: Used, declared: bool) -> None:
    """A data file that has moved out of sight could be edited there unnoticed."""
    for key, was in source.files.items():
        is_file = was != MISSING and Path(key).name not in ("?", "@", "*", "**")
        is_file = is_file and not key.startswith((INSTALLED, VARIABLE))
        if is_file and not (declared or Path(key).exists() or was in used.files.values()):
            raise LesionError(
                f"its training read {key}, which is gone. Name its new place under `inputs`."
            )


def carry_over(plan: Plan, kept: list[tuple[Job, Receipt, Used]]) -> None:
    """Gives each job its source's files and a receipt. Versions and device stay those of the
    training. A run's pilots go with it."""
    retraining, hashes = Retraining(plan.graph, plan.preset), plan.graph.hashes
    pilots = {
        pilot.label: (pilot, own, used)
        for job, source, used in kept
        for pilot, own in retraining.pilots(job, source)
        if not plan.graph.is_current(pilot)
    }
    store.add_all(plan.preset, hashes)
    for job, source, used in [*pilots.values(), *kept]:
        for split in plan.graph.before(job):
            if split.rule == "split":
                write_json(Path(split.outputs["split"]), split.settings)
        earlier = source.kept or Kept(source=source.name, changed=[])
        changed = changed_uses(source.used, hashes, job.import_path, training=True)
        note = Kept(source=earlier.source, changed=sorted({*earlier.changed, *changed}))
        changes = {**used._asdict(), "kept": note, "format": NEWEST_FORMAT}
        Workspace(job).restore(source.model_copy(update=changes))
