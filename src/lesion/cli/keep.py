"""`lesion keep`"""

import os
from concurrent.futures import ThreadPoolExecutor

import typer

from lesion.audit.keeping import carry_over, keepable
from lesion.errors import LesionError, unknown
from lesion.plan.project import Plan
from lesion.plan.retraining import Retraining
from lesion.provenance.job import Job
from lesion.provenance.lock import lock_project
from lesion.provenance.usage import Uses
from lesion.steps.launch.pinned import run_started, start_pinned
from lesion.steps.revalidate import revalidate


def keep_training(names: list[str], preset: str | None) -> bool:
    """All of the runs are kept, or none."""
    studies = [name.partition("/")[0] for name in names]
    plan = Plan({key: value for key, value in (("preset", preset), ("studies", studies)) if value})
    with lock_project():
        sources, jobs = keepable(plan), _named(plan, names)
        retraining = Retraining(plan.graph, plan.preset)
        for job in (job for job in jobs if job.label not in sources):
            if not plan.graph.is_current(job) and (cause := retraining.cause(job)):
                typer.echo(f"cannot keep {job.name}: {cause}")
        jobs = [job for job in jobs if job.label in sources]
        if not jobs:
            typer.echo(f"There is no training to keep at {plan.preset}.")
            return True

        def check(job: Job) -> dict[str, Uses] | None:
            splits = {
                one.settings["name"]: range(one.settings["start"], one.settings["stop"])
                for one in plan.graph.before(job)
            }
            try:
                return run_started(revalidate, job, sources[job.label], splits)
            except LesionError as error:
                typer.echo(f"refused {job.name}: {error}")
                return None

        start_pinned(plan.pin_instructions)
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            uses = list(threads.map(check, jobs))
        if not all(uses):
            typer.echo(
                "Nothing was changed. To keep only some, name them, as STUDY or STUDY/AGENT."
            )
            return False
        for job, own in zip(jobs, filter(None, uses), strict=True):
            carry_over(plan, job, sources[job.label], own)
            old = sources[job.label]["job"].partition(" ")[2]
            was = f" (was {old})" * (old != job.name)
            typer.echo(f"kept {job.name}{was}: its validation scores reproduce.")
    return True


def _named(plan: Plan, names: list[str]) -> list[Job]:
    runs = {
        f"{jobs.checked.name}/{run}": job
        for jobs in plan.studies
        for run, job in jobs.training.items()
    }
    agents = {run.rpartition("/")[0]: None for run in runs}
    for name in names:
        if "/" in name and name not in agents:
            raise LesionError(unknown("trained agent", name, agents))
    return [
        job
        for run, job in runs.items()
        if not names or run.startswith(tuple(f"{n}/" for n in names))
    ]
