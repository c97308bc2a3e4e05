"""Carries finished training over to the job that would do it again."""

from pathlib import Path
from shutil import copyfile

from lesion.plan.project import Plan
from lesion.plan.retraining import Retraining
from lesion.provenance.files import data_hash, write_json
from lesion.provenance.job import Job
from lesion.provenance.receipts import Receipt, save_receipt
from lesion.provenance.usage import Uses, changed_uses


def keepable(plan: Plan) -> dict[str, Receipt]:
    """For each stale training, by its label, the receipt of a run that could stand for it."""
    retraining, graph = Retraining(plan.graph, plan.preset), plan.graph
    stale = [
        job for job in graph.jobs.values() if job.rule == "train" and not graph.is_current(job)
    ]
    return {job.label: source for job in stale if (source := retraining.source(job))}


def carry_over(plan: Plan, job: Job, source: Receipt, uses: dict[str, Uses]) -> None:
    """The receipt comes last, so an interruption leaves the job stale and the source whole.

    Its versions and device stay those of the training.
    """
    folder, outputs = Path(job.outputs["run"]), {}
    folder.mkdir(parents=True, exist_ok=True)
    for path, digest in source["outputs"].items():
        outputs[(target := folder / Path(path).name).as_posix()] = digest
        if target != Path(path):
            copyfile(path, target)
    for path in folder.glob("step-*.safetensors"):  # of an earlier training under this name
        if path.as_posix() not in outputs:
            path.unlink()
    for split in plan.graph.before(job):  # Snakemake starts any job whose input is missing
        if not (path := Path(split.outputs["split"])).exists():
            write_json(path, split.settings)
    earlier = source.get("kept", {"from": source["job"].partition(" ")[2], "changed": []})
    changed = changed_uses(source, plan.graph.present, job.import_path, training=True)
    receipt = {
        "job": job.label,
        "settings": data_hash(job.settings),
        "inputs": plan.graph.splits_of(job),
        **uses,
        "outputs": outputs,
        "study": job.settings,
        "kept": {**earlier, "changed": sorted({*earlier["changed"], *changed})},
    }
    save_receipt(Path(job.receipt), source | receipt)
