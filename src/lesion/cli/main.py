"""The `lesion` command."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from lesion.errors import LesionError

app = typer.Typer(
    help="Does an RL agent use what it remembers or sees?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except LesionError as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(2) from None


@app.command()
def check(
    file: Annotated[
        Path | None, typer.Argument(help="A study file; by default those of config/config.yaml.")
    ] = None,
    preset: Annotated[str | None, typer.Option(help="The preset whose work to list.")] = None,
) -> None:
    """Validate studies under every preset, and list the work they imply."""
    from lesion.cli.check import check_studies

    with _plain_errors():
        check_studies(file, preset)


@app.command()
def register(
    studies: Annotated[
        list[str] | None, typer.Argument(help="By default those of config/config.yaml.")
    ] = None,
    replace: Annotated[bool, typer.Option(help="Overwrite an earlier registration.")] = False,
) -> None:
    """Freeze a study's claims, test split and selection rule in a file for git."""
    from lesion.cli.register import register_studies

    with _plain_errors():
        register_studies(studies or [], replace)


@app.command()
def schema() -> None:
    """Print the JSON Schema of a study file."""
    from lesion.plan.schema import study_schema

    typer.echo(json.dumps(study_schema(), indent=2))
