"""`lesion replay`"""

from pathlib import Path

from lesion.errors import LesionError
from lesion.experiments.replay.choosing import Request
from lesion.plan.project import Plan
from lesion.provenance.files import write_atomically
from lesion.report.replay.page import facts, page
from lesion.steps.context import Context
from lesion.steps.replay import replay


def write_replay(study: str, preset: str | None, request: Request, out: Path | None) -> Path:
    plan = Plan({"studies": [study], **({"preset": preset} if preset else {})})
    (jobs,) = plan.studies
    settings, paths = jobs.replay_sources()
    inputs = {name: Path(path) for name, path in paths.items()}
    recording = None
    if all(path.exists() for path in inputs.values()):
        recording = replay(Context(settings, inputs, {}, lambda text: None), request)
    if recording is None:
        command = f"snakemake --cores 8 report --config preset={plan.preset} studies={study}"
        raise LesionError(f"the results of {study} are missing or out of date. Run: {command}")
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
