"""`lesion clean` and `lesion gc`, the two commands that delete."""

from pathlib import Path

import typer
from rich.filesize import decimal

from lesion.files import lock_project
from lesion.pipeline.engine import Garbage, Leftovers
from lesion.pipeline.plan import Plan
from lesion.study.config import study_files


def clean_results(overrides: dict[str, object], delete: bool) -> None:
    """Lists what lesion wrote for jobs that the studies no longer have; `delete` removes it. The
    results of a study whose file still exists are spared, even if it is not configured."""
    plan = Plan(overrides)
    unconfigured = study_files().keys() - {jobs.checked.name for jobs in plan.studies}
    spared = [Path("results", plan.preset, name) for name in unconfigured]
    with lock_project():
        leftovers = Leftovers(plan.graph, plan.preset, spared)
        for path in leftovers.paths:
            typer.echo(path)
        if delete:
            leftovers.delete()
    if not leftovers.paths:
        typer.echo(f"Nothing is left over at {plan.preset}.")
    elif delete:
        count = len(leftovers.paths)
        typer.echo(f"Deleted these {count}. Their training stays in {leftovers.store}.")
    else:
        typer.echo("To delete these, add --yes.")


def collect_garbage(delete: bool) -> None:
    """Says how much space the training takes that no study uses; `delete` frees it."""
    plan = Plan({})
    with lock_project():
        garbage = Garbage(plan.graph, plan.preset)
        size = decimal(garbage.size())
        if delete:
            garbage.delete()
            typer.echo(f"Freed {size}.")
        else:
            typer.echo(f"Training that is unfinished, or that no study uses, takes {size}.")
            typer.echo("To delete it for good, add --yes.")
