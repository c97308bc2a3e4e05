"""Tests the study's claims, and sets the published figures beside ours."""

from lesion.provenance.files import read_json
from lesion.provenance.tables import Groups, read_table
from lesion.stats.claims import judge_claims
from lesion.stats.measurements import Measurements
from lesion.stats.published import compare
from lesion.stats.sheets import write_csv
from lesion.steps.context import Context
from lesion.study.claims import Claim, Published


def run(job: Context) -> None:
    facts = read_json(job.inputs["levels"])
    data = Measurements(
        Groups(job.inputs["episodes"]), read_table(job.inputs["measures"]), facts["agents"]
    )
    claims = {name: Claim.parse(claim) for name, claim in job.settings["claims"].items()}
    figures = {name: Published.parse(figure) for name, figure in job.settings["published"].items()}
    write_csv(
        job.outputs["claims"],
        judge_claims(
            data, claims, job.settings["trained"], job.settings["registered"], facts["unlearned"]
        ),
    )
    write_csv(job.outputs["published"], compare(data, figures))
