"""`lesion clean`"""

import typer

from lesion.audit.keeping import keepable
from lesion.audit.leftovers import leftovers, remove
from lesion.plan.project import Plan
from lesion.provenance.lock import lock_project


def clean_results(overrides: dict[str, object], delete: bool) -> None:
    plan = Plan(overrides)
    with lock_project():
        paths = leftovers(plan)
        for path in paths:
            typer.echo(path)
        if delete:
            remove(paths)
    if any(source["job"] != label for label, source in keepable(plan).items()):
        typer.echo("Training under an old name is spared, since `lesion keep` can carry it over.")
    if not paths:
        typer.echo(f"Nothing is left over at {plan.preset}.")
    else:
        typer.echo(f"Deleted these {len(paths)}." if delete else "To delete these, add --yes.")
