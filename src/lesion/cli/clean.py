"""`lesion clean`: removes what lesion wrote for jobs which the studies no longer have."""

import shutil
from pathlib import Path

import typer

from lesion.files import lock_project
from lesion.pipeline.job import TRAINING
from lesion.pipeline.keeping import keepable
from lesion.pipeline.plan import Plan
from lesion.pipeline.receipts import History, receipt_paths
from lesion.pipeline.retraining import Retraining
from lesion.pipeline.workspace import WORK
from lesion.study.config import STUDIES


def clean_results(overrides: dict[str, object], delete: bool) -> None:
    """Lists the left-over files, and with `delete` removes them."""
    plan = Plan(overrides)
    with lock_project():
        paths = _leftovers(plan)
        for path in paths:
            typer.echo(path)
        if delete:
            _remove(paths)
    if any(source.job != label for label, source in keepable(plan).items()):
        typer.echo("Training under an old name is spared, since `lesion keep` can carry it over.")
    if not paths:
        typer.echo(f"Nothing is left over at {plan.preset}.")
    else:
        typer.echo(f"Deleted these {len(paths)}." if delete else "To delete these, add --yes.")


def _leftovers(plan: Plan) -> list[Path]:
    """Only what a receipt names, so never a user's own file.

    The results of a study whose file still exists are kept, though it is not configured; and so is
    training that `lesion keep` could carry over.
    """
    jobs, configured = plan.graph.jobs.values(), {jobs.checked.name for jobs in plan.studies}
    kept = {Path(path) for job in jobs for path in (job.receipt, *job.inputs.values())}
    kept |= {Path(path) for job in jobs for path in job.outputs.values()}
    resting = {path.stem for path in STUDIES.glob("*.y*ml")} - configured
    kept |= {Path("results", plan.preset, name) for name in resting}
    homes = [Path(top, plan.preset).resolve() for top in ("results", "reports")]
    found: dict[Path, None] = {}
    retraining, spared = Retraining(plan.graph, plan.preset), set()
    for label, source in keepable(plan).items():
        pilots = retraining.pilots(plan.graph.jobs[label], source)
        spared |= {source.path, *(own.path for _, own in pilots)}
    for receipt in History(receipt_paths(plan.preset)).receipts:
        if receipt.path in spared:
            continue
        for path in map(Path, [*receipt.outputs, receipt.path]):
            inside = any(map(path.resolve().is_relative_to, homes))
            if inside and path.is_file() and kept.isdisjoint([path, *path.parents]):
                found[path] = None
    for rule in TRAINING:
        for lock in WORK.glob(f"{rule}/{plan.preset}/*/*/*.lock"):
            scratch = lock.with_suffix("")
            dropped = f"{rule} {scratch.relative_to(WORK / rule)}" not in plan.graph.jobs
            if dropped and scratch.is_dir() and scratch.parent.parent.name not in resting:
                found[scratch] = None
    return sorted(found)


def _remove(paths: list[Path]) -> None:
    """Receipts go last, so that an interrupted removal can be repeated."""
    for path in sorted(paths, key=lambda path: "receipts" in path.parts):
        (shutil.rmtree if path.is_dir() else Path.unlink)(path)
        for folder in path.parents[:-3]:
            if not any(folder.iterdir()):
                folder.rmdir()
