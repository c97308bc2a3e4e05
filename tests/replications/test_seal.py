import builders
import gymnasium
import numpy as np
import pytest

from lesion.replications.dungeon.room import ACTIONS, decode


def walk(seed, cue, invoke, delay=33):
    env = gymnasium.make(builders.SEAL, delay=delay)
    observation, info = env.reset(seed=seed, options={"cue": cue})
    steps, over = [], False
    while not over:
        steps.append((observation, info))
        forced = info["action_mask"].argmax()
        action = ACTIONS.index(f"invoke {invoke}") if info["decision"] else forced
        observation, reward, over, _, info = env.step(action)
    return steps, reward, info


@pytest.mark.parametrize("delay", [1, 7, 33])
def test_the_seal_shows_once_and_the_choice_comes_delay_decisions_later(delay):
    steps, _, _ = walk(5, "moon", "moon", delay)
    assert [decode(seen)["seal"] for seen, _ in steps] == [["moon"]] + [[]] * delay
    assert [info["action_mask"].sum() for _, info in steps] == [1] * delay + [2]
    assert steps[0][0].shape == (58,)


@pytest.mark.parametrize("cue", ["raven", "moon"])
@pytest.mark.parametrize("invoke", ["raven", "moon"])
def test_only_the_seal_that_was_shown_wins(cue, invoke):
    _, reward, info = walk(3, cue, invoke)
    assert (reward, info["is_success"]) == (float(cue == invoke), cue == invoke)


def test_twins_differ_at_the_first_step_only_and_seeds_differ_throughout():
    raven, moon, other = (
        np.array([seen for seen, _ in walk(seed, cue, cue)[0]])
        for seed, cue in ((8, "raven"), (8, "moon"), (10, "raven"))
    )
    assert np.flatnonzero((raven != moon).any(axis=1)).tolist() == [0]
    assert (raven != other).any(axis=1).all()


def test_any_range_of_seeds_is_balanced():
    task = builders.task()
    assert task.start(np.arange(7, 107), [None] * 100).cues.count("moon") == 50
