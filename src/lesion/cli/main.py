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
def replay(
    study: str,
    agent: Annotated[str | None, typer.Option(help="By default the one most harmed.")] = None,
    condition: Annotated[str | None, typer.Option(help="By default the most harmful.")] = None,
    episode: Annotated[
        int | None, typer.Option(help="A test seed; by default the first that is spoiled.")
    ] = None,
    level: Annotated[str | None, typer.Option(help="Of a sweep, such as sigma=1.")] = None,
    run: Annotated[int | None, typer.Option(help="A training seed; by default the first.")] = None,
    preset: Annotated[str | None, typer.Option(help="By default the configured one.")] = None,
    out: Annotated[Path | None, typer.Option(help="The HTML file to write.")] = None,
) -> None:
    """Write a page on which to scrub through an episode, with and without a condition."""
    from lesion.cli.replay import write_replay
    from lesion.experiments.replay.choosing import Request

    with _plain_errors():
        typer.echo(write_replay(study, preset, Request(agent, condition, level, run, episode), out))


@app.command()
def schema() -> None:
    """Print the JSON Schema of a study file."""
    from lesion.plan.schema import study_schema

    typer.echo(json.dumps(study_schema(), indent=2))
