"""Retrieval, its sources and the failure types, on agents whose mechanism is known."""

from functools import partial

import builders
import numpy as np
import pytest
from builders import examine
from handset import transformer

from lesion.agents.hooks import Hook
from lesion.agents.memory import DROPPED, REAL
from lesion.agents.network_agent import NetworkAgent
from lesion.agents.sources.adapter import AdapterAgent
from lesion.experiments.analysis import ANALYSES
from lesion.experiments.episodes import Activations
from lesion.experiments.intervention import INTERVENTIONS, Trial
from lesion.experiments.timing import DECISION
from lesion.study.conditions import label

TMAZE = "lesion/TMaze-v0"


def hallway(cues=2, **agent):
    return builders.lab(partial(transformer, **agent), "hallway:Hallway", 120, cues=cues)


def untrained(padding="attend"):
    """The default two layers and two heads, on corridors of several lengths."""

    def agent(task):
        return NetworkAgent(builders.network(task, "transformer", padding=padding), task)

    return builders.lab(agent, delay=[3, 9])


def measure(lab, name, **options):
    found = ANALYSES.find(name)(**options).measure(lab)
    return {" ".join(filter(None, [m.metric, label(m.level), m.cue])): m.value for m in found}


def around(lab, name, site, **options):
    """A site at the decision, without and with an intervention."""
    trial, after = Trial(lab, "it", DECISION), Activations(len(lab.test.schedule))
    hooks = INTERVENTIONS.find(name)(**options).hooks(trial)
    lab.test.fork([*hooks, Hook(site, DECISION.firing(trial.first), after.keep)], trial.first)
    return lab.test.read(site, [DECISION])[0].values, after.values


@pytest.mark.parametrize("cues", [2, 3])
@pytest.mark.parametrize(
    ("agent", "kind"),
    [
        ({"stores": None}, "type_2"),
        ({"stores": "real", "uses": False}, "type_1"),
        ({"stores": "real"}, "right"),
    ],
)
def test_failures_get_the_right_type(agent, kind, cues):
    found = measure(hallway(cues, **agent), "failures", site="retrieval", checkpoint="selected")
    assert found["right checkpoint=selected 0"] == 1  # the action that it takes by default
    for cue in range(1, cues):
        assert found[f"{kind} checkpoint=selected {cue}"] == 1


def test_an_agent_that_never_reaches_the_junction_is_counted_apart():
    class Spinner(AdapterAgent):
        def step(self, observation, state, mask, hooks):
            return super().step(np.zeros((len(state["cue"]), 2)), state, np.eye(3)[[0] * 20], hooks)

    lab = builders.lab(partial(Spinner, "handmade:uses_hint"), TMAZE, 20)
    assert measure(lab, "failures", checkpoint="selected")["unreached checkpoint=selected"] == 1


@pytest.mark.parametrize("cues", [2, 3])
def test_an_agent_that_reads_real_transitions_has_the_signature(cues):
    found = measure(hallway(cues, stores="real"), "signature")
    assert found["share source=real"] == pytest.approx(1)
    assert (found["flips source=real"], found["flips source=padding"]) == (1, 0)
    assert (found["signature source=both"], found["disagrees source=both"]) == (1, 0)


def test_an_agent_that_reads_padding_lacks_it_and_attribution_misleads():
    found = measure(hallway(stores="padding"), "signature")
    assert found["share source=real"] == pytest.approx(0.5)
    assert (found["flips source=real"], found["flips source=padding"]) == (0, 1)
    assert (found["signature source=both"], found["disagrees source=both"]) == (0, 1)


def test_an_unsolved_run_is_not_asked_for_the_signature():
    assert measure(hallway(stores="real", uses=False), "signature") == {"solved source=both": 0}


@pytest.mark.parametrize(
    ("condition", "success"),
    [
        ({"do": "block"}, 1 / 3),
        ({"do": "patch", "site": "retrieval", "donor": "twin"}, 0),
        ({"do": "patch", "site": "retrieval", "donor": "same"}, 1),
        ({"do": "context", "change": "drop-cue"}, 1 / 3),
        ({"do": "context", "change": "drop-all"}, 1 / 3),
        ({"do": "context", "change": "keep-last", "k": 2}, 1 / 3),
        ({"do": "context", "change": "keep-last", "k": 3}, 1),
        ({"do": "context", "change": ["keep-cue", "drop-others", "drop-padding", "shuffle"]}, 1),
    ],
)
def test_edits_of_a_known_retrieval(condition, success):
    episodes, _ = examine(hallway(3, stores="real"), during="decision", **condition)
    assert episodes["success"].mean() == pytest.approx(success)
    assert episodes["p_correct"].mean() == pytest.approx(success, abs=0.01)


@pytest.mark.parametrize("source", ["real", "padding"])
def test_exchange_keeps_the_norm(source):
    before, after = around(untrained(), "exchange", "retrieval", source=source)
    norms = [np.linalg.norm(values, axis=1) for values in (before, after)]
    np.testing.assert_allclose(*norms, rtol=0, atol=1e-5)
    assert source == "padding" or np.abs(before - after).max() > 1e-3


def test_shares_sum_to_one_and_masked_padding_has_none():
    attended, masked = (
        measure(untrained(padding), "attribution") for padding in ("attend", "mask")
    )
    assert sum(attended.values()) == pytest.approx(1, abs=1e-9)
    assert attended["share source=padding"] != 0
    assert masked == {"share source=real": pytest.approx(1), "share source=padding": 0}


def test_with_retrieval_blocked_twins_are_the_same_to_the_heads():
    lab = untrained()
    before, after = around(lab, "block", "gated")
    np.testing.assert_array_equal(after, lab.test.read("features", [DECISION])[0].values)
    assert not np.allclose(before, after)


def test_the_control_ablation_drops_as_many_steps_but_never_the_cues():
    lab = untrained()
    cue, others = (
        around(lab, "context", "context", change=change)[1][..., -1] == DROPPED
        for change in ("drop-cue", "drop-others")
    )
    assert cue.sum(axis=1).tolist() == others.sum(axis=1).tolist() == [1] * 100
    assert not (cue & others).any()


def test_shuffling_reorders_the_real_steps_only():
    before, after = around(untrained(), "context", "context", change="shuffle")
    np.testing.assert_array_equal(before[..., -1] == REAL, after[..., -1] == REAL)
    np.testing.assert_array_equal(np.sort(before, axis=1), np.sort(after, axis=1))
    assert (before != after).any(axis=(1, 2)).mean() > 0.8


def test_attention_is_split_by_what_each_slot_holds():
    found = measure(hallway(stores="real"), "attention")
    total = np.e**2 + 2 + 5  # the cue, two other steps and five empty slots
    assert found["on_cue age=3"] == found["on_cue age=all"] == pytest.approx(np.e**2 / total)
    assert found["on_others age=all"] == pytest.approx(2 / total)
    assert found["on_padding age=all"] == pytest.approx(5 / total)


def test_twins_that_part_early_are_counted():
    class Fidget(AdapterAgent):
        """Turns at once if it sees a ball."""

        def step(self, observation, state, mask, hooks):
            ball = (observation["image"][..., 0] == 6).any(axis=(1, 2))
            return super().step(None, state, np.eye(3)[np.where(ball, 0, 2)], hooks)

    assert measure(builders.lab(partial(Fidget, "handmade:stateless"), TMAZE), "twins") == {
        "part_early": 1
    }
    assert measure(hallway(stores="real"), "twins") == {"part_early": 0}


def test_the_two_ways_to_reweigh_make_up_what_dropping_the_padding_does():
    lab = untrained()

    def sources_under(name, change):
        trial, sources = Trial(lab, "it", DECISION), Activations(len(lab.test.schedule))
        hooks = INTERVENTIONS.find(name)(change=change).hooks(trial)
        reader = Hook("sources", DECISION.firing(trial.first), sources.keep)
        lab.test.fork([*hooks, reader], trial.first)
        return sources.values.swapaxes(0, 1)

    real, padding = lab.test.read("sources", [DECISION])[0].values.swapaxes(0, 1)
    louder, nothing = sources_under("context", "drop-padding")
    assert np.abs(louder - real).max() > 0.1 and padding.any() and not nothing.any()
    amplified = sources_under("reweigh", "amplify-real")
    np.testing.assert_allclose(amplified, [louder, padding], atol=1e-5)
    silenced = sources_under("reweigh", "silence-padding")
    np.testing.assert_allclose(silenced, [real, nothing], atol=1e-5)
