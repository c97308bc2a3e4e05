"""Imported agents against their own library's `predict`, one episode at a time."""

import sys

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.wrappers import RescaleAction
from hallway import Echo
from minigrid.wrappers import ImgObsWrapper
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import lesion
from lesion.errors import LesionError

EPISODES = range(200_000, 200_100)
STACKED = {"n_lstm_layers": 2, "lstm_hidden_size": 8, "enable_critic_lstm": True}
SHARED = {"lstm_hidden_size": 8, "shared_lstm": True, "enable_critic_lstm": False}
NO_OP = {"nothing": {"do": "noise", "sigma": 0, "during": "all"}}


class Recorded(gymnasium.Wrapper):
    """Notes every play of each seed."""

    plays = {}

    def reset(self, *, seed=None, options=None):
        self.taken = []
        self.plays.setdefault(seed, []).append(self.taken)
        return super().reset(seed=seed)

    def step(self, action):
        self.taken.append(np.array(action))
        return super().step(action)


def made(name, steps, **options):
    return lambda: gymnasium.make(name, max_episode_steps=steps, **options)


def lively(algorithm, policy, env, **options):
    """Untrained, but with weights so large that its actions follow what it sees and remembers."""
    model = algorithm(policy, env, n_steps=8, batch_size=8, seed=0, policy_kwargs=options)
    for name, weights in model.policy.named_parameters():
        if weights.ndim > 1:  # rows of mean 0, so that what all observations share drowns nothing
            drawn = 3 * torch.randn_like(weights).flatten(1) / weights[0].numel() ** 0.5
            weights.data = (drawn - drawn.mean(1, keepdim=True)).view_as(weights)
        elif "bias" in name:
            weights.data.zero_()
    return model


def own_actions(model, env, seed, scale):
    observation, state, taken, over = env.reset(seed=seed)[0], None, [], False
    while not over:
        action, state = model.predict(scale(observation), state, deterministic=True)
        taken.append(action)
        observation, _, terminated, truncated, _ = env.step(action[()])
        over = terminated or truncated
    return taken


@pytest.mark.parametrize(
    ("make", "algorithm", "policy", "options", "normalized"),
    [
        (made("CartPole-v1", 12), RecurrentPPO, "MlpLstmPolicy", STACKED, True),
        (made("Pendulum-v1", 6), RecurrentPPO, "MlpLstmPolicy", SHARED, False),
        (lambda: Echo("dict", "multi", 3), RecurrentPPO, "MultiInputLstmPolicy", STACKED, False),
        (lambda: Echo("image", "multi"), PPO, "CnnPolicy", {}, False),
        (lambda: ImgObsWrapper(made("MiniGrid-MemoryS7-v0", 4)()), PPO, "MlpPolicy", {}, False),
        (
            made(next(name for name in gymnasium.registry if "Taxi" in name), 5),
            PPO,
            "MlpPolicy",
            {},
            False,
        ),
    ],
)
def test_it_acts_as_predict_does_and_a_no_op_changes_nothing(
    make, algorithm, policy, options, normalized
):
    env = VecNormalize(DummyVecEnv([make])) if normalized else make()
    model = lively(algorithm, policy, env, **options).learn(16)
    Recorded.plays.clear()
    tables = lesion.examine(
        lambda: Recorded(make()), model, episodes=100, conditions=NO_OP, splits={"train": [0, 2]}
    )
    scale = env.normalize_obs if normalized else lambda observation: observation
    seen = set()
    for seed in EPISODES:
        ours, theirs = Recorded.plays[seed][0], own_actions(model, make(), seed, scale)
        # Discrete actions are then equal. A Box's are rounded otherwise in a batch.
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
        seen.add(str(theirs))
    assert len(seen) > 1
    forks = tables["episodes"].query("condition == 'nothing'")
    assert len(forks) == 100 * (algorithm is RecurrentPPO)
    assert (forks["first_difference"] == -1).all()
    assert (forks["return"] == forks["control_return"]).all()


@pytest.fixture
def zips(here):
    env = VecNormalize(DummyVecEnv([made("CartPole-v1", 9)]))
    lively(PPO, "MlpPolicy", env).learn(8).save("scaled")
    env.save("scales.pkl")
    VecNormalize(DummyVecEnv([made("Pendulum-v1", 9)])).save("others.pkl")
    for name in ("seed2", "seed10"):
        lively(PPO, "MlpPolicy", "CartPole-v1").save(name)
    lively(PPO, "MlpPolicy", RescaleAction(gymnasium.make("Pendulum-v1"), -1, 1)).save("gentle")
    DQN("MlpPolicy", "CartPole-v1", buffer_size=1).save("dqn")
    (here / "cut.zip").write_bytes((here / "seed2.zip").read_bytes()[:5000])


def test_several_files_are_several_runs(zips):
    tables = lesion.examine(
        made("CartPole-v1", 9), "seed*.zip", episodes=10, conditions={}, splits={"train": [0, 2]}
    )
    assert set(tables["per_run"]["run"]) == {0, 1}


def test_mistakes_are_named(zips, monkeypatch):
    def refusal(file, env="CartPole-v1", **entry):
        with pytest.raises(LesionError) as caught:
            lesion.examine(env, file, episodes=4, agents={"agent": entry})
        return str(caught.value)

    assert "cut.zip is damaged" in refusal("cut.zip")
    assert "only PPO and RecurrentPPO" in refusal("dqn.zip")
    assert "space Box(4,), but the task's is Box(3,)" in refusal("seed2.zip", "Pendulum-v1")
    assert "was trained under VecNormalize" in refusal("scaled.zip")
    assert "for shape (3,), not (4,)" in refusal("scaled.zip", normalize="others.pkl")
    assert "Add the wrapper that rescaled them" in refusal("gentle.zip", "Pendulum-v1")
    assert "2 files for 1 runs" in refusal("scaled.zip", normalize="*.pkl")
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    assert "pip install stable-baselines3 sb3-contrib" in refusal("seed2.zip")
