import csv
from pathlib import Path

import pandas as pd
import pytest
from builders import pdf_text, read, run_steps

from lesion.questions.replication import judge_finding
from lesion.study.model import Study

YES, NO, OPEN = "supported", "contradicted", "inconclusive"
NO_FIGURES = pd.DataFrame(columns=["figure", "size"])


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
    rows = {"claim": list("xyz"), "verdict": [first, second, control], "runs": 3, "untrained": ""}
    table = pd.DataFrame({**rows, "failing_runs": [*failing, ""]})
    assert judge_finding(study.findings["It is so"], study, table, NO_FIGURES).verdict == expected
    # A claim with no result holds in no run.
    table.loc[0, ["verdict", "runs", "failing_runs"]] = OPEN, 0, ""
    assert (
        judge_finding(study.findings["It is so"], study, table, NO_FIGURES).verdict
        != "in some runs"
    )


@pytest.mark.parametrize(
    ("sizes", "untrained", "expected"),
    [
        (("agrees", "agrees"), ("passes", "fails"), ("replicated", "agrees", "fails")),
        (("agrees", "unclear"), ("passes", ""), ("in direction only", "unclear", "unclear")),
        (("agrees", "differs"), ("", ""), ("in direction only", "differs", "")),
        (
            ("agrees", "differs"),
            ("passes", "passes"),
            ("also without training", "differs", "passes"),
        ),
    ],
)
def test_supported_claims_replicate_a_finding_only_at_its_size_and_after_training(
    sizes, untrained, expected
):
    study = Study.parse(
        {
            "task": {"id": "any"},
            "agents": {"a": {"memory": "gru"}},
            "claims": {name: {"agent": "a", "above": 0} for name in "xy"},
            "published": {name: {"agent": "a", "value": 0} for name in "pq"},
            "findings": {"It is so": {"claims": ["x", "y"], "published": ["p", "q"]}},
        }
    )
    claims = pd.DataFrame({"claim": ["x", "y"], "verdict": YES, "untrained": untrained})
    published = pd.DataFrame({"figure": ["p", "q", "other"], "size": [*sizes, "differs"]})
    judged = judge_finding(study.findings["It is so"], study, claims, published)
    assert (judged.verdict, judged.size, judged.untrained) == expected


@pytest.mark.slow
def test_the_untrained_network_takes_the_tests_of_a_trained_one(here):
    folder = run_steps(
        """
        task: {id: lesion/Seal-v0, options: {delay: 2}}
        splits: {train: [0, 2000], validation: [3000, 3200], test: [4000, 4400]}
        training: {steps: 8000}
        agents:
          gru: {memory: gru, width: 32}
          drawn: {memory: none, width: 8, evaluation: {actions: sampled}, training: {steps: 100}}
        conditions:
          twin: {do: patch, donor: twin, at: 1, checkpoint: solved, agents: gru}
          reset: {do: reset, at: 1, agents: gru}
        analyses: {probes: {do: probe, at: 1, baselines: false, agents: gru}}
        witnesses: {kinds: []}
        report: {answer: [holds-it, guesses]}
        claims:
          names-it: {agent: gru, above: 0.95}
          follows-its-state: {agent: gru, condition: twin, below: 0.1}
          holds-it: {agent: gru, analysis: probes, metric: accuracy, above: 0.9}
          then-guesses: {agent: gru, condition: reset, below: 0.7, given: names-it}
          guesses: {agent: drawn, above: 0.3, below: 0.7}
        findings:
          A reset leaves it guessing: {claims: then-guesses}
          Without memory it guesses: {claims: guesses, needs_training: false}
          It names the seal: {claims: names-it, published: Success}
          It follows its state: {claims: follows-its-state, published: With a twin's}
          Its state holds the seal: {claims: holds-it}
        published:
          Success: {agent: gru, value: 0.97}
          With a twin's: {agent: gru, condition: twin, value: 0.3}
        """,
        until="pdf",
    )
    assert list(read(folder, "claims")["verdict"]) == [YES] * 5
    table = read(Path("reports/quick/tables/it"), "replicated")
    assert table[["verdict", "size", "untrained"]].to_numpy().tolist() == [
        ["replicated", "–", "fails"],
        ["replicated", "–", "passes"],
        ["replicated", "agrees", "fails"],
        ["in direction only", "differs", "fails"],
        ["also without training", "–", "passes"],
    ]
    assert pdf_text().partition("Findings")[0].count("even before training") == 1
    assert "were sampled" in Path("reports/quick/methods.tex").read_text()
    # A greedy agent without memory would name one seal only.
    assert (
        read(folder, "by_cue").query("agent == 'drawn' and metric == 'success'")["estimate"].min()
        > 0.2
    )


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
