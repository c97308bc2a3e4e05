"""CPU time until an outside task is solved: `recipe: auto` with its pilots, and sb3-contrib's
RecurrentPPO as its users run it. Both are checked on the same episodes, off the clock."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import gymnasium
import numpy as np
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch import nn

from lesion.pipeline.specs import TrainSpec
from lesion.pipeline.steps.train import Trainer
from lesion.rollout.runner import Schedule
from lesion.rollout.selector import ActionSelector
from lesion.study.task import TaskSettings
from lesion.tasks.make import make_env
from lesion.training.race import race
from lesion.training.sight import short_sighted
from lesion.training.tuning import winner

Settings = dict[str, Any]
# The RL Zoo's tuned settings for tasks without velocities, from its hyperparams/ppo_lstm.yml.
_SMALL = {"ortho_init": False, "activation_fn": nn.ReLU, "lstm_hidden_size": 64, "net_arch": [64]}
STEPS, CUT_OFF, CHECKED = 100_000, 6, range(100_000, 100_016)
_ZOO = {"normalize": True, "steps": STEPS, "policy_kwargs": _SMALL}
CARTPOLE = _ZOO | {"envs": 8, "n_steps": 32, "batch_size": 256, "n_epochs": 20}
CARTPOLE |= {"gamma": 0.98, "gae_lambda": 0.8}
CARTPOLE |= {"learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left}
PENDULUM = _ZOO | {"envs": 4, "n_steps": 1024, "gamma": 0.9, "learning_rate": 1e-3}
PENDULUM |= {"use_sde": True, "sde_sample_freq": 4}
DEFAULTS: Settings = {}
_STEPS_BETWEEN_CHECKS = 2048
_better: dict[str, Settings] = {}


def without_velocities(name: str, kept: list[int]) -> gymnasium.Env:
    env, mask = gymnasium.make(name, disable_env_checker=True), np.float32(kept)
    return gymnasium.wrappers.TransformObservation(env, mask.__mul__, env.observation_space)


def _masked(name: str, *kept: int) -> TaskSettings:
    return TaskSettings(id="solving:without_velocities", options={"name": name, "kept": kept})


# Each with its score. The Zoo has no settings for POPGym, so those of its discrete task stand in.
TASKS = {
    "cartpole": (_masked("CartPole-v1", 1, 0, 1, 0), 475, CARTPOLE),
    "pendulum": (_masked("Pendulum-v1", 1, 1, 0), -250, PENDULUM),
    "repeat-previous": (TaskSettings(id="popgym-RepeatPreviousEasy-v0"), 0.9, CARTPOLE),
}


def solve(name: str, seed: int) -> tuple[float, float]:
    """Our seconds, and the other's; at most CUT_OFF times ours. With the first seed the other tries
    the Zoo's settings and its defaults, and it then keeps the better."""
    task, score, published = TASKS[name]
    ours = lesion_seconds(task, score, seed)
    theirs = CUT_OFF * min(ours, 60)
    for settings in [_better[name]] if name in _better else [published, DEFAULTS]:
        seconds = peer_seconds(task, settings, score, theirs, seed)
        if seconds < theirs or name not in _better:
            _better[name], theirs = settings, min(seconds, theirs)
    return ours, theirs


def lesion_seconds(task: TaskSettings, score: float, seed: int) -> float:
    """Of a GRU, with pilots of its own for each seed; infinity if it ends short of the score."""

    def trainer(seed: int) -> Trainer:
        fixed = {"match": None, "times": 1, "sampled": False, "training": {"steps": STEPS}}
        spec = TrainSpec.model_validate(
            {"seed": seed, "task": task, "agent": {"memory": "gru"}, **fixed}
        )
        return Trainer(spec, range(100_000), range(100_000, 100_400))

    with TemporaryDirectory() as name:
        start, folder = process_time(), Path(name, "run")
        recipes = (pilot := trainer(1000 + seed)).recipes([])
        runs = {name: pilot.run(settings, folder) for name, settings in recipes.items()}
        heats = race(runs, STEPS, lambda _: None)
        recipe = winner(heats, short_sighted(runs, heats))
        run, checked = trainer(seed).run(recipes[recipe], folder), 0
        seconds = pilots = process_time() - start
    greedy, episodes = run.config.runner(run.agent, ActionSelector()), CHECKED
    while run.progress.steps < STEPS:
        start = process_time()
        while run.progress.steps < checked + _STEPS_BETWEEN_CHECKS:
            run.update()
        seconds, checked = seconds + process_time() - start, run.progress.steps
        if greedy.play(Schedule.balanced(greedy.task, episodes)).returns.mean() >= score:
            break
    else:
        seconds = np.inf
    _note(f"lesion: {recipe}, {checked:,} steps, {seconds:.1f} s with {pilots:.1f} s of pilots")
    return seconds


def _note(text: str) -> None:
    print(f"  {text}", file=sys.stderr, flush=True)


class _Until(BaseCallback):
    """Stops at the score or at the cut-off. Its own validation is off the clock."""

    def __init__(self, task: TaskSettings, score: float, cut_off: float) -> None:
        super().__init__()
        self._envs = DummyVecEnv([lambda: make_env(task)] * len(CHECKED))
        self._score, self._cut_off = score, cut_off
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
        envs.seed(CHECKED.start)
        seen, state = envs.reset(), None
        going, returns = np.ones(envs.num_envs, bool), np.zeros(envs.num_envs)
        while going.any():
            seen = scale.normalize_obs(seen) if scale else seen
            actions, state = self.model.predict(seen, state, deterministic=True)
            seen, rewards, ended, _ = envs.step(actions)
            returns += going * rewards
            going &= ~ended
        return returns.mean()


def peer_seconds(
    task: TaskSettings, settings: Settings, score: float, cut_off: float, seed: int
) -> float:
    """Infinity if its greedy return is short of the score at the cut-off."""
    settings = dict(settings)
    envs = DummyVecEnv([lambda: make_env(task)] * settings.pop("envs", 1))
    if settings.pop("normalize", False):
        scaled = hasattr(envs.observation_space, "low")
        envs = VecNormalize(envs, norm_obs=scaled, gamma=settings["gamma"])
    steps = settings.pop("steps", 10**9)
    model = RecurrentPPO("MlpLstmPolicy", envs, seed=seed, device="cpu", **settings)
    model.learn(steps, until := _Until(task, score, cut_off))
    outcome = "solved" if until.reached else "not solved"
    _note(f"RecurrentPPO: {outcome} after {model.num_timesteps:,} steps, {until.seconds:.1f} s")
    return until.seconds if until.reached else np.inf
