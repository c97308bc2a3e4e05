"""For the old gym, PettingZoo and TorchRL, the message names a remedy, and that remedy works."""

import re

import numpy as np
import pytest
import torch
from builders import lab, schedule

import lesion
from lesion.agents.random_policy import UniformPolicy
from lesion.agents.sources.adapter import PolicyAgent
from lesion.errors import LesionError
from lesion.parts import import_object
from lesion.rollout.runner import Runner
from lesion.study.task import TaskSettings
from lesion.tasks.make import make_task

pytestmark = pytest.mark.slow


def with_the_named_wrapper(task_id, **wrapper_options):
    with pytest.raises(LesionError, match="Add the wrapper") as refusal:
        make_task(TaskSettings(id=task_id))
    (wrapper,) = re.findall(r"lesion[\w.]+:\w+", str(refusal.value))
    return make_task(TaskSettings(id=task_id, wrappers=[{wrapper: wrapper_options}]))


def returns(on, action=1):
    return Runner(on, UniformPolicy(on, action), 99).play(schedule(on, 12)).returns.tolist()


@pytest.mark.parametrize("name", ["Before26", "Since26", "OldCoin-v0", "made"])
def test_the_old_gym(name):
    expected = [np.random.default_rng(seed).integers(2) for seed in range(12)]
    assert returns(with_the_named_wrapper(f"old_libraries:{name}")) == expected


def test_a_pettingzoo_game_in_parallel():
    options = {"player": "player_1", "others": "old_libraries:always_rock"}
    on = with_the_named_wrapper("pettingzoo.classic.rps.rps:parallel_env", **options)
    assert returns(on, action=1) == [15] * 12  # paper wins all rounds
    assert returns(on, action=2) == [-15] * 12


def test_a_pettingzoo_game_in_turns_repeats_and_keeps_to_legal_moves():
    on = with_the_named_wrapper("pettingzoo.classic.tictactoe.tictactoe:env")
    first = returns(on, action=0)
    assert first == returns(on, action=0)
    assert 1 in first
    assert len(set(first)) > 1


def test_a_torchrl_actor_acts_as_in_its_own_library():
    from hallway import Hallway
    from tensordict.nn import TensorDictModule, TensorDictSequential
    from torchrl.envs import GymWrapper, InitTracker, TransformedEnv
    from torchrl.modules import LSTMModule, QValueModule

    torch.manual_seed(3)
    memory = LSTMModule(4, 8, in_key="observation", out_key="features")
    head = TensorDictModule(torch.nn.Linear(8, 2, bias=False), ["features"], ["action_value"])
    actor = TensorDictSequential(memory, head, QValueModule("one_hot"))
    for weights in actor.parameters():
        weights.data *= 8

    def lab_of(policy):
        return lab(lambda on: PolicyAgent(policy, "it", on), "hallway:Hallway", 12)

    with pytest.raises(LesionError, match="TorchRL") as refusal:
        lab_of(actor)
    module, name = re.findall(r"(lesion[\w.]+)\.(\w+)\(module\)", str(refusal.value))[0]
    played = lab_of(import_object(f"{module}:{name}")(actor))
    assert played.test.initial_state.size == 16
    policy = import_object(f"{module}:{name}")(actor)
    assert len(lesion.examine(Hallway, policy, episodes=8, witnesses={"kinds": []})["verdicts"])

    control = played.test.control
    for seed, cue, actions in zip(control.seeds, control.cues, control.actions, strict=True):
        hallway = Hallway()
        hallway.reset = lambda seed=int(seed), cue=cue, env=hallway, **_: Hallway.reset(
            env, seed=seed, options={"cue": cue}
        )
        env = TransformedEnv(GymWrapper(hallway), InitTracker())
        env.append_transform(memory.make_tensordict_primer())
        assert env.rollout(9, actor)["action"].argmax(dim=1).tolist() == actions.tolist()
    assert len({tuple(actions) for actions in control.actions}) > 1


def test_a_torchrl_index_with_an_axis_of_its_own_is_not_taken_for_one_hot():
    from tensordict.nn import TensorDictModule

    from lesion.agents.torchrl import TorchRLPolicy

    actor = TensorDictModule(lambda seen: (seen[:, 2:3] > 0).long(), ["observation"], ["action"])
    played = lab(lambda on: PolicyAgent(TorchRLPolicy(actor), "it", on), "CartPole-v1", 8)
    assert played.test.control.returns.min() > 20  # always pushing left lasts 10 steps
