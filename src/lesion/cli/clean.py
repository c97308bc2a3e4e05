"""`lesion clean` and `lesion gc`, the two commands that delete."""

import shutil
from pathlib import Path

import typer
from rich.filesize import decimal

from lesion.files import lock_project
from lesion.pipeline import store
from lesion.pipeline.job import TRAINING
from lesion.pipeline.plan import Plan
from lesion.pipeline.receipts import History, receipt_paths
from lesion.pipeline.retraining import Retraining
from lesion.pipeline.workspace import WORK
from lesion.study.config import STUDIES


def clean_results(overrides: dict[str, object], delete: bool) -> None:
    """Lists what lesion wrote for jobs that the studies no longer have; `delete` removes it."""
    plan = Plan(overrides)
    with lock_project():
        paths = _leftovers(plan)
        for path in paths:
            typer.echo(path)
        if delete:
            store.add_all(plan.preset, plan.graph.hashes)
            _remove(paths)
    if not paths:
        typer.echo(f"Nothing is left over at {plan.preset}.")
    elif delete:
        typer.echo(f"Deleted these {len(paths)}. Their training stays in {store.STORE}.")
    else:
        typer.echo("To delete these, add --yes.")


def collect_garbage(delete: bool) -> None:
    """Says how much space the training takes that no study uses; `delete` frees it."""
    plan = Plan({})
    retraining = Retraining(plan.graph, plan.preset)
    training = [job for job in plan.graph.jobs.values() if job.rule in TRAINING]
    with lock_project():
        unused = store.unused(filter(None, map(retraining.restorable, training)))
        scratch = [path for path in WORK.glob("*") if path.is_dir()]
        files = [*unused, *(path for one in scratch for path in one.rglob("*") if path.is_file())]
        size = decimal(sum(path.stat().st_size for path in files))
        if not delete:
            typer.echo(f"Training that is unfinished, or that no study uses, takes {size}.")
            typer.echo("To delete it for good, add --yes.")
            return
        for path in unused:
            path.unlink()
        for folder in scratch:
            shutil.rmtree(folder)
    typer.echo(f"Freed {size}.")


def _leftovers(plan: Plan) -> list[Path]:
    """Only what a receipt names, so never a user's own file. The results of a study whose file
    still exists are kept, though it is not configured."""
    jobs, configured = plan.graph.jobs.values(), {jobs.checked.name for jobs in plan.studies}
    kept = {Path(path) for job in jobs for path in (job.receipt, *job.inputs.values())}
    kept |= {Path(path) for job in jobs for path in job.outputs.values()}
    resting = {path.stem for path in STUDIES.glob("*.y*ml")} - configured
    kept |= {Path("results", plan.preset, name) for name in resting}
    homes = [Path(top, plan.preset).resolve() for top in ("results", "reports")]
    found = set()
    for receipt in History(receipt_paths(plan.preset)).receipts:
        for path in map(Path, [*receipt.outputs, receipt.path]):
            inside = any(map(path.resolve().is_relative_to, homes))
            if inside and path.is_file() and kept.isdisjoint([path, *path.parents]):
                found.add(path)
    return sorted(found)


def _remove(paths: list[Path]) -> None:
    """Receipts go last, so that an interrupted removal can be repeated."""
    for path in sorted(paths, key=lambda path: "receipts" in path.parts):
        path.unlink()
        for folder in path.parents[:-3]:
            if not any(folder.iterdir()):
                folder.rmdir()
