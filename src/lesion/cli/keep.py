"""`lesion keep` carries finished training over a refactor or a rename."""

import os
from concurrent.futures import ThreadPoolExecutor

import typer

from lesion.errors import LesionError, unknown
from lesion.files import lock_project
from lesion.pipeline.engine import Receipt, Retraining, Used, carry_over, run_pinned, start_pinned
from lesion.pipeline.job import Job
from lesion.pipeline.plan import Plan
from lesion.pipeline.revalidation import revalidate


def keep_training(names: list[str], overrides: dict[str, object]) -> bool:
    """Keeps the stale runs of the named studies or agents, and returns whether that succeeded. If
    any of them does not reproduce, none is kept."""
    plan = Plan(overrides)
    with lock_project():
        retraining = Retraining(plan.graph, plan.preset)
        candidates: list[tuple[Job, Receipt]] = []
        is_any_lost = False
        for job in _named_training(plan, names):
            if plan.graph.is_current(job):
                continue
            if source := retraining.source(job):
                candidates.append((job, source))
            elif cause := retraining.cause(job):
                typer.echo(f"cannot keep {job.name}: {cause}")
                is_any_lost = True
        if not candidates:
            typer.echo(f"There is no training to keep at {plan.preset}.")
            return not is_any_lost

        kept = _revalidated(plan, candidates)
        if len(kept) < len(candidates):
            typer.echo("Nothing was changed. To keep only some, name them as STUDY or STUDY/AGENT.")
            return False
        carry_over(plan.graph, plan.preset, kept)
        for job, source in candidates:
            was = "" if source.name == job.name else f" (was {source.name})"
            ground = "its validation scores reproduce"
            if job.runs_a_command:
                ground = "on your word, as lesion cannot check your trainer"
            typer.echo(f"kept {job.name}{was}: {ground}.")
    return True


def _named_training(plan: Plan, names: list[str]) -> list[Job]:
    """Returns the training jobs of each `STUDY` or `STUDY/AGENT`, or all if none is named."""
    runs: dict[str, Job] = {}
    for jobs in plan.studies:
        runs |= {f"{jobs.checked.name}/{run}": job for run, job in jobs.training.items()}
    agents = dict.fromkeys(run.rpartition("/")[0] for run in runs)
    for name in names:
        if "/" in name and name not in agents:
            raise LesionError(unknown("trained agent", name, agents))
    prefixes = tuple(f"{name}/" for name in names)
    return [job for run, job in runs.items() if not names or run.startswith(prefixes)]


def _revalidated(
    plan: Plan, candidates: list[tuple[Job, Receipt]]
) -> list[tuple[Job, Receipt, Used]]:
    """Validates each finished run again, in a process of its own. Returns those that reproduce,
    each with the code and files that it would use today."""

    def check(candidate: tuple[Job, Receipt]) -> tuple[Job, Receipt, Used] | None:
        job, source = candidate
        try:
            return job, source, run_pinned(revalidate, job, source, plan.graph.before(job))
        except LesionError as error:
            typer.echo(f"refused {job.name}: {error}")
            return None

    start_pinned(plan.pin_instructions)
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        return list(filter(None, threads.map(check, candidates)))
