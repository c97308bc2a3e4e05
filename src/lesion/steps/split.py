"""Writes one range of episode seeds. The study's model has checked that the ranges are disjoint."""

from lesion.provenance.files import write_json
from lesion.steps.context import Context


def run(job: Context) -> None:
    write_json(job.outputs["split"], job.settings)
