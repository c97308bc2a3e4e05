"""Atari games against the loop of the RL Zoo's `enjoy`."""

import ale_py
import gymnasium
import pytest
import torch
from stable_baselines3 import A2C
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

from lesion.experiments.loading import AgentLoader
from lesion.rollout.runner import Runner, Schedule
from lesion.study.task import TaskSettings
from lesion.tasks.make import make_task
from lesion.training.selection import Lock

gymnasium.register_envs(ale_py)
GAME = "SpaceInvadersNoFrameskip-v4"
WRAPPER = "stable_baselines3.common.atari_wrappers:AtariWrapper"


@pytest.mark.slow
def test_a_whole_game_is_played_and_scored_as_under_a_monitor(here):
    env = VecFrameStack(make_atari_env(GAME, wrapper_kwargs={"screen_size": 20}), 4)
    model = A2C("MlpPolicy", env, seed=0, policy_kwargs={"net_arch": []})
    torch.nn.init.normal_(model.policy.action_net.weight)
    weights = model.policy.action_net.weight.data.view(6, 4, -1)
    weights -= weights.mean(1, keepdim=True)  # so that it acts on what has changed in its frames
    env.seed(7)
    observation, infos, actions, lives_lost = env.reset(), [{}], [], 0
    while "episode" not in infos[0]:
        actions += model.predict(observation, deterministic=True)[0].tolist()
        observation, _, over, infos = env.step(actions[-1:])
        lives_lost += over[0]

    model.save("it.zip")
    task = make_task(TaskSettings(id=GAME, wrappers=[{WRAPPER: {"screen_size": 20}}], instances=1))
    source = AgentLoader(adapter=None, options={}, sampled=False)
    runner = Runner(task, source.load(Lock.of_paths(["it.zip"]), "selected", task), 5000)
    trace = runner.play(Schedule.balanced(task, [7]))  # after random play, which ends in mid-game
    assert trace.actions[0].tolist() == actions
    assert trace.returns[0] == infos[0]["episode"]["r"] > 0
    assert lives_lost > 1


def test_the_time_limit_is_the_emulators():
    assert make_task(TaskSettings(id=GAME, wrappers=[WRAPPER])).declared_time_limit == 108_000 / 4
