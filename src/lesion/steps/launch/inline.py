"""Runs a job's step in this process, with no Snakemake, locks or receipt."""

from importlib import import_module
from pathlib import Path

from lesion.provenance.job import Job
from lesion.steps.context import Context


def run_inline(job: Job, read_from: Path, write_to: Path) -> dict[str, Path]:
    """The job's `results/` and `reports/` lie in these folders instead. Returns its outputs."""
    inputs = {name: _moved(path, read_from) for name, path in job.inputs.items()}
    outputs = {name: _moved(path, write_to) for name, path in job.outputs.items()}
    for path in outputs.values():
        path.parent.mkdir(parents=True, exist_ok=True)
    step = import_module(f"lesion.steps.{job.rule}")
    step.run(Context(job.settings, inputs, outputs, lambda text: None))
    return outputs


def _moved(path: str, root: Path) -> Path:
    return root / path if path.startswith(("results/", "reports/")) else Path(path)
