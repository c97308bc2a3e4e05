import builders
import numpy as np
import pytest

from lesion.agents.hooks import Hook
from lesion.agents.sources.adapter import AdapterAgent
from lesion.errors import LesionError
from lesion.rollout.runner import Runner
from lesion.training.buffer import collect

COUNTDOWN = "hallway:Countdown"


def test_two_episodes_of_three_steps_are_six_transitions():
    task = builders.task(COUNTDOWN, steps=3, short=3)
    seen, _ = collect(builders.runner(task), builders.schedule(task, 2))
    assert seen.observations[:].flatten().tolist() == [0, 1, 2, 0, 1, 2]


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [1, 3, 10])
def test_short_episodes_get_no_extra_weight(batch_size):
    task = builders.task(COUNTDOWN)
    trace = builders.runner(task).play(builders.schedule(task, 10), batch_size=batch_size)
    assert trace.length.tolist() == [50, 2] * 5
    assert trace.scores().by_name() == {"success": 0.5, "smin": None, "return": 1.0}


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("edited", [False, True])
def test_a_masked_action_is_never_chosen(sampled, edited):
    task = builders.task(COUNTDOWN, mask=[0, 1])
    runner = builders.runner(task, sampled=sampled)
    runner.agent.network.policy.bias.data[0] = 1000
    hooks = [Hook("state", lambda now: now.active, lambda values, *_: values + 50)] * edited
    actions = runner.play(builders.schedule(task, 8), hooks).actions
    assert set(actions[actions >= 0]) == {1}


def test_a_mask_with_no_legal_action_is_an_error():
    task = builders.task(COUNTDOWN, mask=[0, 0])
    with pytest.raises(LesionError, match="no action is legal at step 0 of episode 4"):
        builders.runner(task).play(builders.schedule(task, 2, first=4))


def test_sampling_follows_the_policy():
    task = builders.task(COUNTDOWN, steps=2)
    runner = builders.runner(task, sampled=True)
    runner.agent.network.policy.weight.data.zero_()
    runner.agent.network.policy.bias.data[:] = runner.agent.network.policy.bias.new([0, np.log(3)])
    assert runner.play(builders.schedule(task, 2000)).actions.mean() == pytest.approx(
        0.75, abs=0.02
    )


@pytest.mark.slow
def test_an_endless_episode_is_cut():
    task = builders.task(COUNTDOWN, steps=-1, short=-1)
    agent = builders.runner(task).agent
    trace = Runner(task, agent, max_steps=7).play(builders.schedule(task, 2))
    assert trace.length.tolist() == [7, 7]
    assert trace.final_value.all()


def test_smin_is_the_worst_cue():
    task = builders.task(delay=2)
    runner = Runner(task, AdapterAgent("handmade:ignores_seal", task), 100)
    assert runner.play(builders.schedule(task, 20)).scores().by_name() == {
        "success": 0.5,
        "smin": 0,
        "return": 0.5,
    }


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (np.zeros(4, int), r"the pair \(action, state\)"),
        ((np.zeros((4, 1), int), None), r"gave int64 of shape \(4, 1\)"),
        ((np.zeros(4), None), "whole-number"),
        ((np.zeros(4, int), np.zeros((1, 4))), r"shapes \[\(1, 4\)\] from step"),
        ((np.zeros(4, int), np.zeros((4, 2))), "start from zeros rather than None"),
        ((np.full(4, 5), None), "chose action 5 at step 0"),
    ],
)
def test_an_adapter_that_breaks_the_interface_is_told_how(result, cause):
    task = builders.task()
    agent = AdapterAgent("handmade:stateless", task)
    agent._policy.step = lambda *_: result
    with pytest.raises(LesionError, match=cause):
        Runner(task, agent, 100).play(builders.schedule(task, 4))
