"""sb3-contrib's RecurrentPPO, set up to do the same work as one of lesion's runs."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import Tensor, nn

from lesion.study.task import TaskSettings
from lesion.study.training import Training
from lesion.tasks.make import make_env, make_task
from lesion.tasks.spaces import flat_size, stack


class Plain(gymnasium.Wrapper):
    """Takes no mask, so a masked action is replaced by the legal one that its number picks."""

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        observation, self._info = self.env.reset(**options)
        return observation, self._info

    def step(self, action: int) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if "action_mask" in self._info:
            legal = np.flatnonzero(self._info["action_mask"])
            action = action if action in legal else legal[action % len(legal)]
        *result, self._info = self.env.step(action)
        return *result, self._info


class AsLesionSees(DummyVecEnv):
    """Gives the numbers that lesion's agents get, made once for the whole batch as theirs are."""

    def __init__(self, settings: TaskSettings, count: int) -> None:
        self._task, self._seen = make_task(settings), [None] * count
        space = spaces.Box(-9, 9, (flat_size(self._task.observation_space),))
        envs = [Plain(make_env(settings)) for _ in range(count)]
        for env in envs:
            env.observation_space = space
        super().__init__([lambda env=env: env for env in envs])

    def step_wait(self) -> Any:
        *result, infos = super().step_wait()
        if ended := [info for info in infos if "terminal_observation" in info]:
            lasts = self._flat([info["terminal_observation"] for info in ended])
            for info, last in zip(ended, lasts, strict=True):
                info["terminal_observation"] = last
        return *result, infos

    def _save_obs(self, env_idx: int, obs: Any) -> None:
        self._seen[env_idx] = obs

    def _obs_from_buf(self) -> np.ndarray:
        return self._flat(self._seen)

    def _flat(self, observations: list[Any]) -> np.ndarray:
        return self._task.numbers(stack(self._task.observation_space, observations))


class OneLayer(BaseFeaturesExtractor):
    def __init__(self, space: spaces.Box, width: int) -> None:
        super().__init__(space, width)
        self.layer = nn.Linear(space.shape[0], width)

    def forward(self, observations: Tensor) -> Tensor:
        return self.layer(observations).relu()


def recurrent_ppo(
    task: TaskSettings, training: Training, width: int, samples: int, envs: int, seed: int
) -> RecurrentPPO:
    """With one LSTM for both heads, as ours has."""
    steps = round(samples / envs)
    return RecurrentPPO(
        "MlpLstmPolicy",
        AsLesionSees(task, envs),
        learning_rate=training.learning_rate,
        n_steps=steps,
        batch_size=steps * envs // training.minibatches,
        n_epochs=training.epochs,
        gamma=training.gamma,
        gae_lambda=training.gae_lambda,
        ent_coef=training.entropy,
        policy_kwargs={
            "features_extractor_class": OneLayer,
            "features_extractor_kwargs": {"width": width},
            "lstm_hidden_size": width,
            "shared_lstm": True,
            "enable_critic_lstm": False,
            "net_arch": [width],
        },
        seed=seed,
        device="cpu",
    )


def success(model: RecurrentPPO, task: TaskSettings, seeds: range) -> float:
    """Greedy, on a task whose episodes all have one length."""
    envs = AsLesionSees(task, len(seeds))
    envs.seed(seeds.start)
    seen, state = envs.reset(), None
    while True:
        actions, state = model.predict(seen, state, deterministic=True)
        seen, _, ended, infos = envs.step(actions)
        if ended.all():
            return float(np.mean([info["is_success"] for info in infos]))
