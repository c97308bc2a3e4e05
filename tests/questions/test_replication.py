import csv
from pathlib import Path

import pandas as pd
import pytest
from builders import pdf_text, run_steps

from lesion.questions.replication import judge_finding
from lesion.study.model import Study

YES, NO, OPEN = "supported", "contradicted", "inconclusive"


@pytest.mark.parametrize(
    ("first", "second", "control", "failing", "scaled_down", "expected"),
    [
        (YES, YES, YES, ("", ""), False, "replicated"),
        (YES, OPEN, YES, ("", "1"), False, "inconclusive"),
        (NO, YES, YES, ("", ""), False, "not replicated"),
        (NO, YES, YES, ("", ""), True, "not testable here"),
        (OPEN, YES, NO, ("", ""), False, "not testable here"),
        (YES, NO, YES, ("1", "1 2"), False, "in some runs"),
        (YES, NO, YES, ("", "0 1 2"), False, "not replicated"),
        (YES, NO, YES, ("0", "1 2"), False, "not replicated"),
    ],
)
def test_a_finding_follows_its_claims(first, second, control, failing, scaled_down, expected):
    claim = {"agent": "a", "above": 0}
    study = Study.parse(
        {
            "task": {"id": "any"},
            "agents": {"a": {"memory": "gru"}},
            "scaled_down": scaled_down,
            "claims": {"x": claim | {"given": "z"}, "y": claim | {"each": "run"}, "z": claim},
            "findings": {"It is so": {"claims": ["x", "y"]}},
        }
    )
    rows = {"claim": list("xyz"), "verdict": [first, second, control], "runs": 3}
    table = pd.DataFrame({**rows, "failing_runs": [*failing, ""]})
    assert judge_finding(study.findings["It is so"], study, table).verdict == expected
    # A claim with no result holds in no run.
    table.loc[0, ["verdict", "runs", "failing_runs"]] = OPEN, 0, ""
    assert judge_finding(study.findings["It is so"], study, table).verdict != "in some runs"


@pytest.mark.slow
def test_the_one_route_policy_and_the_table_of_findings(here):
    run_steps(
        """
        source: A <paper>
        task: {id: lesion/TMaze-v0}
        splits: {train: [0, 200], validation: [1000, 1040], test: [2000, 2400]}
        agents: {one-route: {adapter: lesion.replications.tmaze.one_route:OneRoute}}
        conditions: {}
        analyses: {}
        claims:
          half: {agent: one-route, above: 0.4, below: 0.6, primary: true}
          worst: {agent: one-route, metric: smin, below: 0.05}
          even: {agent: one-route, above: 0.4, below: 0.6, each: cue}
        findings:
          "#It hides *behind* the mean": {claims: [half, worst]}
          It treats the cues alike: {claims: even}
          It dreams: {untestable: We cannot ask it.}
        """,
        until="pdf",
    )
    with Path("reports/quick/tables/it/findings.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["verdict"] for row in rows] == [
        "replicated",
        "",
        "not replicated",
        "not testable here",
    ]
    assert [row["ours"].split()[0] for row in rows[:2]] == ["50.0%", "0.0%"]
    assert [row["holds in"] for row in rows] == ["1 of 1", "1 of 1", "0 of 1", ""]
    text = pdf_text()
    assert "3 findings, 1 is replicated, 1 is not replicated and 1 is not testable here" in text
    assert "#It hides *behind*" in text
    assert "came from outside" not in text
