"""`lesion compare` sets the results here beside those of another folder or commit.

A summary is one table of all studies' estimates and verdicts, as in `summary.csv`.
"""

import io
import subprocess
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from lesion.errors import LesionError
from lesion.pipeline.plan import Plan
from lesion.results.csv_files import read_csv
from lesion.stats.reruns import KEY, LATER, NAMING, Comparison, summary
from lesion.study.config import Project


def compare_results(other: Path | str, preset: str | None) -> bool:
    """Prints what differs from `other`, which is a project folder or a git revision. Returns False
    if a decided verdict is reversed."""
    project = Project({"preset": preset} if preset else {})
    names = [path.stem for path in project.paths]
    now = _summary_in(Path(), project.preset, names)
    if now is None:
        raise LesionError(
            f"there are no results at {project.preset} here. Run: snakemake --cores 8 report"
        )
    then = _other_results(other, project.preset, names)
    plan = Plan({"preset": project.preset})
    stale = [jobs.checked.name for jobs in plan.studies if not plan.graph.is_current(jobs.claims)]
    if stale:
        advice = "so this is no rerun of today's studies. Run: snakemake --cores 8 report"
        typer.echo(
            f"warning: the results of {', '.join(stale)} are out of date, {advice}", err=True
        )
    comparison = Comparison.of(now, then)
    if comparison.shared.empty:
        raise LesionError(f"{other} shares no result with those here.")
    for row in comparison.moved.itertuples():
        typer.echo(
            f"differs: {_row_name(row)}: {_estimate_text(row, '_then')} → {_estimate_text(row, '')}"
        )
    for row in comparison.changed.itertuples():
        kind = "reversed" if row.reversed else "changed"
        typer.echo(f"{kind}: {_row_name(row)}: {row.verdict_then} → {row.verdict}")
    for row in comparison.unmatched.query("verdict != ''").itertuples():
        typer.echo(f"{'only here' if row.here else 'only there'}: {_row_name(row)}: {row.verdict}")
    reversals = int(comparison.changed["reversed"].sum())
    totals = (
        f"Compared {len(comparison.shared):,} rows with {other}. Estimates beyond their intervals: "
        f"{len(comparison.moved):,}. Verdicts changed: {len(comparison.changed):,}; reversed: "
        f"{reversals:,}."
    )
    if not comparison.unmatched.empty:
        totals += f" Rows on one side only: {len(comparison.unmatched):,}."
    typer.echo(totals)
    return not reversals


def _other_results(other: Path | str, preset: str, studies: list[str]) -> pd.DataFrame:
    """Returns the summary to compare with. For a revision it is the committed summary.csv. For a
    folder it is made from the result tables there, or else read from its summary.csv."""
    stored = f"reports/{preset}/summary.csv"
    if isinstance(other, str):
        return _committed_summary(other, stored)
    results = _summary_in(other, preset, studies)
    if results is not None:
        return results
    if not (other / stored).is_file():
        raise LesionError(f"{other} has neither results of these studies nor {stored}.")
    return _read_summary(other / stored, str(other / stored))


def _summary_in(root: Path, preset: str, studies: list[str]) -> pd.DataFrame | None:
    """Returns the summary of those studies' tables under `root`, or None if none is complete."""
    folder = root / "results" / preset
    files = {study: {name: folder / study / f"{name}.csv" for name in NAMING} for study in studies}
    needed = NAMING.keys() - LATER  # the tables' names, less those that older results lack
    complete = {
        study: tables for study, tables in files.items() if all(tables[n].is_file() for n in needed)
    }
    return summary(complete) if complete else None


def _committed_summary(revision: str, path: str) -> pd.DataFrame:
    command = ["git", "show", "--end-of-options", f"{revision}:./{path}"]
    try:
        content = subprocess.run(command, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        raise LesionError(
            f"'{revision}' is no folder, and git has no {path} at such a commit. To keep results "
            f"for comparing, commit them: git add --force {path}"
        ) from None
    return _read_summary(io.BytesIO(content), f"{path} at {revision}")


def _read_summary(source: Path | io.BytesIO, name: str) -> pd.DataFrame:
    try:
        return read_csv(source)[[*KEY, "verdict", "estimate", "low", "high"]]
    except (ValueError, KeyError):
        raise LesionError(f"{name} is not a summary as lesion writes it.") from None


def _row_name(row: Any) -> str:
    return f"{row.study} {row.table}: {row.row}"


def _estimate_text(row: Any, suffix: str) -> str:
    value, low, high = (getattr(row, name + suffix) for name in ("estimate", "low", "high"))
    return f"{value:.4g} [{low:.4g}, {high:.4g}]"
