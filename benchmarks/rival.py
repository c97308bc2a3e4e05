"""sb3-contrib's RecurrentPPO as its users run it, timed until it reaches a score."""

from time import process_time
from typing import Any

import numpy as np
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch import nn

from lesion.study.task import TaskSettings
from lesion.tasks.make import make_env

Settings = dict[str, Any]
# The RL Zoo's tuned settings for tasks without velocities, from its hyperparams/ppo_lstm.yml.
_SMALL = {"ortho_init": False, "activation_fn": nn.ReLU, "lstm_hidden_size": 64, "net_arch": [64]}
_ZOO = {"normalize": True, "steps": 100_000, "policy_kwargs": _SMALL}
CARTPOLE = _ZOO | {"envs": 8, "n_steps": 32, "batch_size": 256, "n_epochs": 20}
CARTPOLE |= {"gamma": 0.98, "gae_lambda": 0.8}
CARTPOLE |= {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
PENDULUM = _ZOO | {"envs": 4, "n_steps": 1024, "gamma": 0.9, "learning_rate": 1e-3}
PENDULUM |= {"use_sde": True, "sde_sample_freq": 4}
DEFAULTS: Settings = {}
_STEPS_BETWEEN_CHECKS = 2048


class _Until(BaseCallback):
    """Stops at the score or at the cut-off. Its own validation is off the clock."""

    def __init__(self, task: TaskSettings, seeds: range, score: float, cut_off: float) -> None:
        super().__init__()
        self._envs = DummyVecEnv([lambda: make_env(task)] * len(seeds))
        self._first, self._score, self._cut_off = seeds.start, score, cut_off
        self._checked, self._resumed = 0, process_time()
        self.seconds, self.reached = 0.0, False

    def _on_rollout_start(self) -> None:
        self.seconds += process_time() - self._resumed
        if self.num_timesteps >= self._checked + _STEPS_BETWEEN_CHECKS:
            self._checked, self.reached = self.num_timesteps, self._validate() >= self._score
        self._resumed = process_time()

    def _on_step(self) -> bool:
        return not self.reached and self.seconds < self._cut_off

    def _validate(self) -> float:
        scale, envs = self.model.get_vec_normalize_env(), self._envs
        envs.seed(self._first)
        seen, state = envs.reset(), None
        going, returns = np.ones(envs.num_envs, bool), np.zeros(envs.num_envs)
        while going.any():
            seen = scale.normalize_obs(seen) if scale else seen
            actions, state = self.model.predict(seen, state, deterministic=True)
            seen, rewards, ended, _ = envs.step(actions)
            returns += going * rewards
            going &= ~ended
        return returns.mean()


def seconds_to(
    task: TaskSettings, settings: Settings, seeds: range, score: float, cut_off: float, seed: int
) -> float:
    """CPU time until its greedy return on `seeds` is the score; infinity if it is not by then."""
    settings = dict(settings)
    envs = DummyVecEnv([lambda: make_env(task)] * settings.pop("envs", 1))
    if settings.pop("normalize", False):
        scaled = hasattr(envs.observation_space, "low")
        envs = VecNormalize(envs, norm_obs=scaled, gamma=settings["gamma"])
    steps = settings.pop("steps", 10**9)
    model = RecurrentPPO("MlpLstmPolicy", envs, seed=seed, device="cpu", **settings)
    model.learn(steps, until := _Until(task, seeds, score, cut_off))
    print(f"  RecurrentPPO: {model.num_timesteps:,} steps in {until.seconds:.0f} s", flush=True)
    return until.seconds if until.reached else np.inf
