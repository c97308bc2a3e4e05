"""A task that does not repeat gets unpaired intervals and true verdicts."""

import numpy as np
import pytest
from builders import examine, lab, pdf_text, read, run_steps
from vectors import Hoarder, Recaller, Unseeded

from lesion.agents.sources.adapter import PolicyAgent
from lesion.stats.intervals import wilson

QUESTIONS = ["needs-memory", "stores-cue", "uses-cue"]


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    monkeypatch.setattr(Unseeded, "generator", np.random.default_rng(0))


def lab_of(policy):
    return lab(lambda on: PolicyAgent(policy, "it", on), "vectors:Unseeded", 200)


def study(agent, options="{}", until="claims", more=""):
    return run_steps(
        f"""
        task: {{id: vectors:Unseeded, options: {options}}}
        splits: {{validation: [100000, 100200], test: [200000, 202000]}}
        agents: {{it: {{adapter: vectors:{agent}}}}}
        {more}
        """,
        until,
    )


@pytest.mark.slow
def test_an_agent_that_uses_its_memory_is_found_out(here):
    folder = study("Recaller", until="pdf")
    verdicts = read(folder, "verdicts").set_index("question")["verdict"]
    assert verdicts[[*QUESTIONS, "task-leaks"]].tolist() == ["yes", "yes", "yes", "no"]
    estimates = read(folder, "estimates")
    assert "no twins" in estimates.query("condition == 'opposite'")["note"].iloc[0]
    assert estimates.query("metric == 'history'")["estimate"].tolist() == [4]
    assert "intervals are unpaired" in pdf_text().partition("Findings")[0]
    assert "unpaired interval (Newcombe" in pdf_text()


@pytest.mark.slow
def test_noise_alone_is_no_effect(here):
    more = "conditions: {wiped: {do: reset, during: all}, blind: {do: occlude, during: all}}"
    folder = study("Reader", "{hint: true}", more=more)
    verdicts = read(folder, "verdicts").set_index("question")["verdict"]
    assert verdicts[QUESTIONS].tolist() == ["no", "yes", "no"]
    changes = read(folder, "estimates").query("metric == 'success_change'").set_index("condition")
    assert changes.loc["wiped", "estimate"] == 0
    rows = read(folder, "estimates").query("condition == 'blind'").set_index("metric")
    change, after = rows.loc["success_change"], rows.loc["success", "estimate"]
    count, before = change["episodes"], after - change["estimate"]
    down = after - wilson(after, count, 0.05)[0], wilson(before, count, 0.05)[1] - before
    assert change["low"] == pytest.approx(change["estimate"] - np.hypot(*down), abs=1e-4)


def test_an_edit_at_the_decision_waits_for_the_fresh_episodes_own(monkeypatch):
    monkeypatch.setattr(Unseeded, "pays", 1)
    in_lab = lab_of(Recaller())
    assert in_lab.mode.unpaired
    assert not in_lab.mode.singly
    episodes = examine(in_lab, do="reset", at="decision")[0].query("paired")
    assert len(episodes) > 170
    assert (episodes["edit_step"] == episodes["length"] - 1).all()
    assert (episodes["success"] == (episodes["cue"] == "0")).all()
    assert examine(in_lab, do="restore", at="decision")[0]["success"].all()
    donors = examine(in_lab, do="patch", donor="other", at="decision")[0].query("paired")
    assert len(donors) > 70
    assert not donors["success"].any()


def test_only_episodes_that_reach_a_step_are_compared_on_either_side():
    in_lab = lab_of(Recaller())
    episodes = examine(in_lab, do="reset", at=4)[0].reset_index().query("paired")
    assert set(episodes["length"]) == set(in_lab.test.control.length[episodes.index]) == {5}
    assert episodes["cue"].tolist() == [str(in_lab.test.control.cues[i]) for i in episodes.index]


def test_an_edit_that_changes_no_action_changes_no_score(monkeypatch):
    monkeypatch.setattr(Unseeded, "pays", 0.7)
    in_lab = lab_of(Recaller())
    idle = examine(in_lab, do="patch", donor="same", at="decision")[0].query("paired")
    assert len(idle) > 170
    assert (idle["success"] == idle["control_success"]).all()
    assert not idle["success"].all()


def test_a_task_that_drifts_gives_no_effect(monkeypatch):
    in_lab = lab_of(Recaller())
    monkeypatch.setattr(Unseeded, "pays", 0.7)
    episodes, reasons = examine(in_lab, do="reset", at=1)
    assert episodes.empty
    assert "changes from one play to the next" in reasons[0]


def test_memory_outside_the_state_is_still_caught():
    assert lab_of(Hoarder()).mode.hides_memory


@pytest.mark.parametrize(("name", "options"), [("SeedsItself", {}), ("copies", {"num_envs": 16})])
def test_copies_of_one_episode_do_not_pass_for_a_sample(name, options):
    in_lab = lab(lambda on: PolicyAgent(Recaller(), "it", on), f"vectors:{name}", 32, **options)
    assert in_lab.mode.unpaired
    assert in_lab.mode.singly
    assert len(np.unique(in_lab.test.control.views[:16], axis=0)) > 3
