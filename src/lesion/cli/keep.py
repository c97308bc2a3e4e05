"""`lesion keep`"""

import os
from concurrent.futures import ThreadPoolExecutor

import typer

from lesion.errors import LesionError, unknown
from lesion.files import lock_project
from lesion.pipeline.job import Job
from lesion.pipeline.keeping import carry_over, keepable, revalidate
from lesion.pipeline.launch.processes import run_pinned, start_pinned
from lesion.pipeline.plan import Plan
from lesion.pipeline.retraining import Retraining
from lesion.pipeline.usage import Used


def keep_training(names: list[str], overrides: dict[str, object]) -> bool:
    """All of the runs are kept, or none."""
    plan = Plan(overrides)
    with lock_project():
        sources, jobs = keepable(plan), _named(plan, names)
        retraining = Retraining(plan.graph, plan.preset)
        stale = (job for job in jobs if job.label not in sources and not plan.graph.is_current(job))
        lost = {job.name: cause for job in stale if (cause := retraining.cause(job))}
        for name, cause in lost.items():
            typer.echo(f"cannot keep {name}: {cause}")
        jobs = [job for job in jobs if job.label in sources]
        if not jobs:
            typer.echo(f"There is no training to keep at {plan.preset}.")
            return not lost

        def check(job: Job) -> Used | None:
            try:
                return run_pinned(revalidate, job, sources[job.label], plan.graph.before(job))
            except LesionError as error:
                typer.echo(f"refused {job.name}: {error}")
                return None

        start_pinned(plan.pin_instructions)
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            uses = list(threads.map(check, jobs))
        if not all(uses):
            typer.echo("Nothing was changed. To keep only some, name them as STUDY or STUDY/AGENT.")
            return False
        checked = zip(jobs, uses, strict=True)
        carry_over(plan, [(job, sources[job.label], own) for job, own in checked if own])
        for job in jobs:
            old = sources[job.label].name
            was = f" (was {old})" * (old != job.name)
            typer.echo(f"kept {job.name}{was}: its validation scores reproduce.")
    return True


def _named(plan: Plan, names: list[str]) -> list[Job]:
    runs = {job.name.partition("/")[2]: job for s in plan.studies for job in s.training.values()}
    agents = {run.rpartition("/")[0]: None for run in runs}
    for name in names:
        if "/" in name and name not in agents:
            raise LesionError(unknown("trained agent", name, agents))
    starts = tuple(f"{name}/" for name in names)
    return [job for run, job in runs.items() if not names or run.startswith(starts)]
