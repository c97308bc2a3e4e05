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
from lesion.tasks.opening import make_env, open_task
from lesion.tasks.spaces import flat_size, stack


class AsLesionSees(gymnasium.Wrapper):
    """The same numbers that lesion's agents get. The peer takes no mask, so a masked action
    is replaced by the legal one that its number picks."""

    def __init__(self, settings: TaskSettings) -> None:
        super().__init__(make_env(settings))
        self._task = open_task(settings)
        self.observation_space = spaces.Box(-9, 9, (flat_size(self._task.observation_space),))

    def reset(self, **options: Any) -> tuple[np.ndarray, dict[str, Any]]:
        observation, self._info = self.env.reset(**options)
        return self._flat(observation), self._info

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if "action_mask" in self._info:
            legal = np.flatnonzero(self._info["action_mask"])
            action = action if action in legal else legal[action % len(legal)]
        observation, reward, terminated, truncated, self._info = self.env.step(action)
        return self._flat(observation), float(reward), terminated, truncated, self._info

    def _flat(self, observation: Any) -> np.ndarray:
        return self._task.numbers(stack(self._task.observation_space, [observation]))[0]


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
        DummyVecEnv([lambda: AsLesionSees(task)] * envs),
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
    envs = [AsLesionSees(task) for _ in seeds]
    seen = [env.reset(seed=seed)[0] for env, seed in zip(envs, seeds, strict=True)]
    state = None
    while True:
        actions, state = model.predict(np.array(seen), state, deterministic=True)
        seen, _, ended, _, infos = zip(*map(AsLesionSees.step, envs, actions), strict=True)
        if all(ended):
            return float(np.mean([info["is_success"] for info in infos]))
