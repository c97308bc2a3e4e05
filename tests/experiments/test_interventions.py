from functools import partial

import builders
import numpy as np
import pytest
from builders import examine

from lesion.agents.hooks import Hook
from lesion.agents.network_agent import NetworkAgent
from lesion.agents.sources.adapter import AdapterAgent
from lesion.experiments.episodes import Activations
from lesion.experiments.intervention import INTERVENTIONS, Trial
from lesion.experiments.timing import Timing
from lesion.rollout.trace import NEVER

KEEPER = partial(AdapterAgent, "handmade:uses_seal")


def lstm(task):
    return NetworkAgent(builders.network(task, "lstm"), task)


def edit(lab, name, batch_size=None, condition="it", **options):
    """The state at step 3, before and after an intervention."""
    trial = Trial(lab, condition, Timing(at=3))
    before, after = Activations(len(trial.first)), Activations(len(trial.first))
    first, last = (Hook("state", trial.timing.firing(trial.first), r.keep) for r in (before, after))
    hooks = [first, *INTERVENTIONS.find(name)(**options).hooks(trial), last]
    lab.test.runner.play(lab.test.schedule, hooks, batch_size=batch_size)
    return before.values, after.values


@pytest.mark.parametrize(
    ("condition", "success"),
    [
        ({"do": "reset", "at": 0}, 1),  # the seal is seen after the edit
        ({"do": "reset", "at": 1}, 0.5),
        ({"do": "reset", "at": "decision"}, 0.5),
        ({"do": "reset", "every": 4}, 0.5),
        ({"do": "reset", "during": "all"}, 0.5),
        ({"do": "zero", "at": "50%", "fraction": 1}, 0.5),
        ({"do": "restore", "at": 2, "after": 3}, 1),
        ({"do": "restore", "at": 2, "after": 30}, 0.5),
        ({"do": "patch", "at": "50%", "donor": "twin"}, 0),
        ({"do": "patch", "during": "decision", "donor": "other"}, 0),
        ({"do": "patch", "every": 2, "donor": "other"}, 0),
        ({"do": "patch", "at": 3, "donor": "same"}, 1),
        ({"do": "direction", "at": 3}, 0),
        ({"do": "direction", "at": 3, "fit": "means"}, 0),
        ({"do": "direction", "at": 3, "scale": 0.25}, 1),
        ({"task": {"delay": 20}}, 1),
    ],
)
def test_on_an_agent_that_keeps_the_seal(condition, success):
    episodes, _ = examine(builders.lab(KEEPER, delay=8), **condition)
    assert episodes["paired"].all()
    assert episodes["control_success"].all()
    assert episodes["success"].mean() == success


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize(
    "condition",
    [
        {"do": "noise", "sigma": 0, "during": "all"},
        {"do": "noise", "sigma": 0, "at": 2, "scaled": True},
        {"do": "zero", "fraction": 0, "every": 2},
        {"do": "restore", "at": 2},
    ],
)
def test_an_empty_edit_changes_nothing(condition, sampled):
    episodes, _ = examine(builders.lab(lstm, "CartPole-v1", 20, sampled=sampled), **condition)
    assert episodes["paired"].all()
    assert (episodes["first_difference"] == NEVER).all()


def test_no_noise_leaves_every_bit_of_the_state():
    before, after = edit(builders.lab(lstm, delay=8), "noise", sigma=0)
    assert before.tobytes() == after.tobytes()


def test_a_fork_parts_from_its_control_only_after_the_edit():
    episodes, _ = examine(builders.lab(lstm, "CartPole-v1", 30), do="noise", sigma=30, at=4)
    parted = episodes.query("first_difference >= 0")["first_difference"]
    assert parted.min() == 4


def test_reset_clears_both_h_and_c():
    before, after = edit(builders.lab(lstm, delay=8), "reset")
    assert before.shape == (100, 32)
    assert before.all()
    assert not after.any()


def test_zero_takes_its_exact_share_from_different_units():
    _, after = edit(builders.lab(lstm, delay=8), "zero", fraction=0.25)
    assert set((after == 0).sum(axis=1)) == {8}
    assert (after == 0).any(axis=0).all()


def test_noise_depends_on_run_condition_and_episode_but_not_on_the_batch():
    def noise(run=0, **options):
        before, after = edit(builders.lab(lstm, run=run, delay=8), "noise", sigma=2, **options)
        return after - before

    assert (noise().mean(), noise().std()) == pytest.approx((0, 2), abs=0.1)
    np.testing.assert_allclose(noise(), noise(batch_size=7), atol=1e-5)
    for other in (noise(run=1), noise(condition="else"), noise()[::-1]):
        assert abs(np.corrcoef(noise().ravel(), other.ravel())[0, 1]) < 0.1


def test_scaled_noise_follows_each_units_spread():
    before, after = edit(builders.lab(lstm, delay=8), "noise", sigma=1, scaled=True)
    assert np.corrcoef((after - before).std(axis=0), before.std(axis=0))[0, 1] > 0.7


def test_the_random_direction_has_the_cue_directions_norm():
    lab = builders.lab(lstm, delay=8)
    cue, random = (np.subtract(*edit(lab, "direction", along=a)) for a in ("cue", "random"))
    np.testing.assert_allclose(*(np.linalg.norm(m, axis=1) for m in (cue, random)), atol=1e-5)
    assert np.abs(np.corrcoef(cue.ravel(), random.ravel())[0, 1]) < 0.1


@pytest.mark.parametrize(("at", "steps"), [(5, [NEVER, 5]), ("50%", [1, 4]), ("100%", [2, 8])])
def test_an_event_is_found_in_each_episodes_own_time(at, steps):
    episodes, _ = examine(builders.lab(KEEPER, delay=[2, 8]), do="reset", at=at)
    assert episodes.groupby("length")["edit_step"].unique().map(list).tolist() == [
        [s] for s in steps
    ]
    assert episodes["paired"].tolist() == (episodes["edit_step"] != NEVER).tolist()


def test_a_donor_is_aligned_by_its_own_decision():
    episodes, _ = examine(
        builders.lab(KEEPER, delay=[1, 8]), do="patch", donor="other", at="decision"
    )
    assert episodes["paired"].all()
    assert episodes["as_donor"].all()


def test_the_wiring_check_applies_only_once_the_cue_has_been_seen():
    episodes, _ = examine(builders.lab(KEEPER, delay=4), do="patch", donor="twin", at=[0, 1])
    assert episodes.groupby("level")["as_twin"].sum().tolist() == [0, 100]
    assert episodes.query("level == 'at=0'")["as_twin"].isna().all()


def test_a_donor_that_ends_too_soon_leaves_the_pair_out():
    episodes, _ = examine(builders.lab(KEEPER, delay=[1, 8]), do="patch", donor="other", at=4)
    long = episodes.query("length == 9")
    assert 0 < long["paired"].sum() < len(long)
    assert long["success"].tolist() == (~long["paired"]).tolist()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"deaf": True}, "has no twins"),
        ({"repeats": False}, "does not repeat"),
        ({"labels": False}, "no info['cue']"),
    ],
)
def test_a_task_that_cannot_be_paired_gets_no_paired_result(fault, reason):
    lab = builders.lab(partial(AdapterAgent, "handmade:uses_hint"), "hallway:Hallway", **fault)
    episodes, reasons = examine(lab, do="patch", donor="twin", at=2)
    assert episodes.empty
    assert reason in reasons[0]
