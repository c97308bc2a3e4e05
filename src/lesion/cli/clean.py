"""`lesion clean`"""

import typer

from lesion.files import lock_project
from lesion.pipeline.keeping import keepable
from lesion.pipeline.leftovers import leftovers, remove
from lesion.pipeline.plan import Plan


def clean_results(overrides: dict[str, object], delete: bool) -> None:
    plan = Plan(overrides)
    with lock_project():
        paths = leftovers(plan)
        for path in paths:
            typer.echo(path)
        if delete:
            remove(paths)
    if any(source.job != label for label, source in keepable(plan).items()):
        typer.echo("Training under an old name is spared, since `lesion keep` can carry it over.")
    if not paths:
        typer.echo(f"Nothing is left over at {plan.preset}.")
    else:
        typer.echo(f"Deleted these {len(paths)}." if delete else "To delete these, add --yes.")
