"""An adapter's state may be any pytree. JAX is imported inside the tests, as that takes seconds."""

import numpy as np
import pytest
import torch
from builders import examine, lab, schedule, task

from lesion.agents.sources.adapter import PolicyAgent
from lesion.errors import LesionError
from lesion.rollout.runner import Runner
from lesion.rollout.selector import ActionSelector

HALLWAY = "hallway:Hallway"


def lab_of(policy, episodes=40):
    return lab(lambda on: PolicyAgent(policy, "it", on), HALLWAY, episodes)


@pytest.mark.slow
def test_a_jax_state_comes_back_in_its_own_types_at_one_batch_size():
    from functional import Everything

    policy = Everything()
    played = lab_of(policy)
    assert played.test.control.success.all()
    assert not (played.mode.singly or played.mode.hides_memory or played.mode.unrepeatable)
    assert set(played.test.state_columns) == {
        *(
            "state",
            "state.cue",
            "state.step",
            "state.slots",
            "state.layers",
            "state.layers.0",
            "state.layers.1",
        )
    }
    assert played.test.site_size("state.layers.1") == 4  # two complex numbers
    for site, success in (("state.cue", 0.5), ("state.step", 0.5), ("state.layers", 1)):
        assert examine(played, do="reset", site=site, at=2)[0]["success"].mean() == success
    policy.keys_met.clear()
    examine(played, do="reset", during="all")
    assert len(set(policy.keys_met)) == 4  # a wipe does not hand it the same key again
    assert policy.batches == {256}


@pytest.mark.slow
@pytest.mark.parametrize("in_state", [True, False])
def test_a_policy_that_samples_with_a_key_repeats_and_is_batched(in_state):
    from functional import Sampler

    played = lab_of(Sampler(in_state), episodes=256)
    assert not (played.mode.singly or played.mode.unrepeatable or played.test.initial_state.size)
    first, second = played.test.control.choices().reshape(2, -1)  # the two batches
    assert 0.35 < first.mean() < 0.65
    assert 0.35 < (first == second).mean() < 0.65


class Counting:
    """Names the cue at the step that a plain number counts to."""

    def __init__(self, zeros):
        self.zeros = zeros

    def initial_state(self, batch):
        return {"cue": self.zeros((batch, 1)), "step": 0}

    def step(self, observation, state, mask):
        assert (type(state["step"]), type(state["cue"])) == (int, type(self.zeros(1)))
        cue = state["cue"] + self.zeros((len(mask), 1))
        cue[observation[:, 1] > 0] = 1
        action = (np.asarray(cue)[:, 0] > 0) * (state["step"] == 3) * mask[:, 1]
        return action.astype(int), {"cue": cue, "step": state["step"] + 1}


@pytest.mark.parametrize("zeros", [np.zeros, torch.zeros])
def test_a_counter_that_the_batch_shares_can_be_edited_in_one_episode(zeros):
    from lesion import Hook

    runner = lab_of(Counting(zeros)).test.runner
    some = Hook("state.step", lambda at: (at.episodes < 4) & (at.step == 1), lambda x, *_: 0 * x)
    trace = runner.play(schedule(runner.task, 8), [some])
    assert trace.success.tolist() == [cue == 0 for cue in trace.cues[:4]] + [True] * 4


def test_a_pytree_that_changes_its_shapes_is_refused():
    policy = Counting(np.zeros)
    policy.step = lambda seen, state, mask: (np.zeros(len(seen), int), {**state, "more": 1})
    with pytest.raises(LesionError, match=r"it gave a state of shapes .*'more'"):
        lab_of(policy)


@pytest.mark.parametrize("sampled", [False, True])
def test_an_adapter_may_leave_the_choice_to_lesion(sampled):
    class Leaning:
        def initial_state(self, batch):
            return None

        def step(self, observation, state, mask):
            return None, None, {"logits": np.tile(np.log([1, 3]), (len(mask), 1))}

    on = task(HALLWAY)
    runner = Runner(on, PolicyAgent(Leaning(), "it", on), 9, ActionSelector(sampled))
    share = runner.play(schedule(on, 400)).choices().mean()
    assert share == pytest.approx(0.75 if sampled else 1, abs=0.06 * sampled)
