"""Locks a run's checkpoint, seeing validation scores only."""

from pathlib import Path
from typing import Any

from lesion.provenance.files import read_json, write_json
from lesion.steps.context import Context
from lesion.study.selection import Selection
from lesion.training.selection import rule_for, select


def run(job: Context) -> None:
    hashes = read_json(job.inputs["hashes"])["sha256"]
    if "run" in job.inputs:
        lock = _trained(job.inputs["run"], hashes, Selection.parse(job.settings))
    else:
        files = ({"file": file, "sha256": sha} for file, sha in hashes.items())
        given = zip(("selected", "normalize"), files, strict=False)
        lock = {"rule": None, "selected": None, **dict(given)}
    write_json(job.outputs["lock"], lock)


def _trained(folder: Path, hashes: dict[str, str], selection: Selection) -> dict[str, Any]:
    summary = read_json(folder / "run.json")
    files = [(folder / row["file"]).as_posix() for row in summary["validation"]]
    scores = [
        {**row, "file": file, "sha256": hashes[file]}
        for row, file in zip(summary["validation"], files, strict=True)
    ]
    rule = rule_for(selection, scores)
    return {"rule": rule, **select(scores, rule), **summary, "validation": scores}
