"""`lesion verify`"""

import secrets
import sys
from collections.abc import Iterator
from pathlib import Path

import typer

from lesion.audit.links import Broken, check_order, check_receipt, check_splits, other_versions
from lesion.audit.recomputing import FOLLOWS_FROM, check_seeds, recompute, replay
from lesion.audit.records import Records
from lesion.errors import LesionError
from lesion.plan.project import Plan
from lesion.provenance.job import Job


def verify_results(overrides: dict[str, object], replays: int, seed: int | None) -> bool:
    sys.dont_write_bytecode = True  # it changes nothing, not even a cache
    plan = Plan(overrides)
    jobs = list(plan.graph.jobs.values())
    if not (plan.whole or Path(plan.pdf.receipt).exists()):
        jobs.remove(plan.pdf)  # a subset need not have a report of its own
    if not any(Path(job.receipt).exists() for job in jobs):
        raise LesionError(
            f"there are no results at the preset {plan.preset}. Fetch them with `dvc pull`, or "
            f"make them with: snakemake --cores 8 report --config preset={plan.preset}"
        )
    records, seed = Records(Path(job.receipt) for job in jobs), _or_random(seed)
    broken = dict.fromkeys(_broken_links(plan, jobs, records))
    broken |= dict.fromkeys(replay(plan.studies, replays, seed))
    for link in broken:
        typer.echo(f"broken: {link.place}: {link.cause}")
    for note in other_versions(records):
        typer.echo(f"note: {note}")
    files = {path for receipt in records.receipts for path in receipt["outputs"]}
    played = f", and up to {replays:,} replays (--seed {seed})" * bool(replays)
    outcome = f"Broken links: {len(broken):,}." if broken else "Every link holds."
    typer.echo(
        f"Checked {len(jobs):,} jobs and {len(files):,} files of {plan.preset}{played}. {outcome}"
    )
    return not broken


def _or_random(seed: int | None) -> int:
    """Or a forger would know which episodes to leave alone."""
    return secrets.randbelow(10**6) if seed is None else seed


def _broken_links(plan: Plan, jobs: list[Job], records: Records) -> Iterator[Broken]:
    for job in jobs:
        yield from check_receipt(job, records)
    for study in plan.studies:
        yield from check_splits(study)
    yield from check_order(records)
    for job in (job for job in jobs if Path(job.receipt).exists()):
        if job.rule == "experiment":
            yield from check_seeds(job)
        elif job.rule in FOLLOWS_FROM:
            yield from recompute(job)
