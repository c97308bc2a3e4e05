"""`lesion replay` writes a page on which to scrub through one episode."""

from pathlib import Path

from lesion.errors import LesionError
from lesion.experiments.replay.episode import Replay, Request
from lesion.files import write_atomically
from lesion.pipeline.engine import prepare_process, run_pinned, start_pinned
from lesion.pipeline.job import Job
from lesion.pipeline.plan import Plan
from lesion.pipeline.specs import ReplaySpec
from lesion.pipeline.steps.replay import record_replay
from lesion.report.replay import describe_replay, page


def write_replay(study: str, preset: str | None, request: Request, out: Path | None) -> Path:
    """Records the episode that `request` picks, and returns the path of its page."""
    plan = Plan({"studies": [study], **({"preset": preset} if preset else {})})
    (jobs,) = plan.studies
    start_pinned(plan.pin_instructions)
    replay = run_pinned(_record, jobs.replay, request, _staleness(plan))
    shown = describe_replay(replay)
    name = "-".join([study, shown.agent, shown.run, shown.condition, shown.episode])
    out = out or Path("reports", plan.preset, f"replay-{name}.html")
    if out.suffix.lower() not in (".html", ".htm"):
        raise LesionError(f"--out should name an .html file, but is {out}.")
    try:
        write_atomically(out, page(replay, jobs.checked.study.title or study).encode())
    except OSError as error:
        raise LesionError(f"{out} cannot be written ({error.strerror}).") from None
    return out


def _staleness(plan: Plan) -> str:
    """Returns a message if the study's results are missing or out of date, and else empty text."""
    (jobs,) = plan.studies
    name = jobs.checked.name
    command = f"snakemake --cores 8 report --config preset={plan.preset} studies={name}"
    cause = f"the results of {name} are missing or out of date. Run: {command}"
    return "" if plan.graph.is_current(jobs.statistics) else cause


def _record(job: Job, request: Request, stale: str) -> Replay:
    """Plays and returns the episode that the request picks. `stale` is a message if the results are
    out of date; it is raised, but after any mistake in the request."""
    prepare_process(job)
    spec = ReplaySpec(**job.settings)
    context = job.context()
    if not all(path.exists() for path in context.inputs.values()):
        raise LesionError(stale)
    try:
        # Unless a condition is named, the study's own edits come before the standard ones.
        replay = None if request.condition else record_replay(context, request, spec.edits)
        replay = replay or record_replay(context, request)
    except LesionError as error:
        raise LesionError(f"{error} Also, {stale}" if stale else str(error)) from None
    if stale or replay is None:
        cause = f"no agent of {spec.name} took any condition in an episode that repeats"
        raise LesionError(stale or f"{cause}, so there is nothing to replay.")
    return replay
