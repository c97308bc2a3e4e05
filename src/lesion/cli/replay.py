"""`lesion replay`"""

from pathlib import Path

from lesion.errors import LesionError
from lesion.experiments.replay.choosing import Request
from lesion.experiments.replay.recording import Recording
from lesion.plan.project import Plan
from lesion.provenance.files import write_atomically
from lesion.provenance.job import Job
from lesion.report.replay.page import facts, page
from lesion.steps.context import Context
from lesion.steps.launch.job import prepare
from lesion.steps.launch.pinned import run_pinned
from lesion.steps.replay import replay


def write_replay(study: str, preset: str | None, request: Request, out: Path | None) -> Path:
    plan = Plan({"studies": [study], **({"preset": preset} if preset else {})})
    (jobs,) = plan.studies
    recording = run_pinned(plan.pin_instructions, _record, jobs.replay, request, _staleness(plan))
    shown = facts(recording)
    name = "-".join([study, *(shown[key] for key in ("agent", "run", "condition", "episode"))])
    out = out or Path("reports", plan.preset, f"replay-{name}.html")
    if out.suffix.lower() not in (".html", ".htm"):
        raise LesionError(f"--out should name an .html file, but is {out}.")
    try:
        write_atomically(out, page(recording, jobs.checked.study.title or study).encode())
    except OSError as error:
        raise LesionError(f"{out} cannot be written ({error.strerror}).") from None
    return out


def _staleness(plan: Plan) -> str:
    (jobs,) = plan.studies
    name = jobs.checked.name
    command = f"snakemake --cores 8 report --config preset={plan.preset} studies={name}"
    return (
        ""
        if plan.graph.is_current(jobs.statistics)
        else f"the results of {name} are missing or out of date. Run: {command}"
    )


def _record(job: Job, request: Request, stale: str) -> Recording:
    prepare(job)
    name = job.settings["name"]
    inputs = {key: Path(path) for key, path in job.inputs.items()}
    if not all(path.exists() for path in inputs.values()):
        raise LesionError(stale)
    context = Context(job.settings, inputs, {}, lambda text: None)
    try:
        own = None if request.condition else replay(context, request, job.settings["edits"])
        recording = own or replay(context, request)
    except LesionError as error:
        raise LesionError(f"{error} Also, {stale}" if stale else str(error)) from None
    if stale or recording is None:
        raise LesionError(
            stale or f"no agent of {name} took any condition, so there is nothing to replay."
        )
    return recording
