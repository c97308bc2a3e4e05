"""Stable-Baselines3's PPO and sb3-contrib's RecurrentPPO, acting through their own `predict`."""

import io
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lesion.agents.base import Agent, Output, State, Taps
from lesion.agents.sb3_zip import Sb3Zip
from lesion.errors import LesionError
from lesion.parts import import_object
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation

# Only training uses these. They are pickled as code, which another Python version cannot load.
_UNUSED = {"learning_rate": 0.0, "lr_schedule": 0.0, "clip_range": 0.2, "clip_range_vf": None}


class Sb3Agent(Agent):
    """Its state is the actor's h and c, as [batch, layer, unit]. The critic's picks no action."""

    heeds_mask = False

    def __init__(
        self, path: Path, content: bytes, statistics: bytes | None, task: Task, sampled: bool
    ) -> None:
        self._recurrent, self._actions, self._sampled = (
            Sb3Zip(path).recurrent,
            task.actions,
            sampled,
        )
        kind = "sb3_contrib:RecurrentPPO" if self._recurrent else "stable_baselines3:PPO"
        algorithm, device = import_object(kind), torch.get_default_device()
        try:
            self._model = algorithm.load(io.BytesIO(content), device=device, custom_objects=_UNUSED)
        except Exception as error:
            raise LesionError(
                f"{path} cannot be loaded ({type(error).__name__}: {error}). Any module of yours "
                "that it uses must lie in the project folder, or be installed."
            ) from None
        self._normalizer = statistics and _normalizer(statistics, task)

    def begin(self, seed: int) -> None:
        torch.manual_seed(seed)

    def initial_state(self, batch: int) -> State:
        if not self._recurrent:
            return None
        layers, _, units = self._model.policy.lstm_hidden_state_shape
        return tuple(np.zeros((2, batch, layers, units), np.float32))

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, taps: Taps
    ) -> Output:
        if self._normalizer:
            observation = _normalized(self._normalizer, observation)
        action, state = self._model.predict(
            observation, _swapped(state), deterministic=not self._sampled
        )
        return Output(_swapped(state), action=self._actions.from_env(action))


def _swapped(state: State) -> State:
    """The library keeps layers first."""
    return state and tuple(np.ascontiguousarray(part.swapaxes(0, 1)) for part in state)


def _normalizer(statistics: bytes, task: Task) -> Any:
    try:
        normalizer = pickle.loads(statistics)
        _normalized(normalizer, task.start(np.arange(2), [None] * 2).observe().observation)
    except Exception as error:
        raise LesionError(
            "the file given as normalize holds no VecNormalize statistics for these observations "
            f"({type(error).__name__}: {error}). Give the one that VecNormalize.save() wrote."
        ) from None
    return normalizer


def _normalized(normalizer: Any, observation: Observation) -> Observation:
    shape = normalizer.observation_space.shape
    if normalizer.norm_obs and shape is not None and observation.shape[1:] != shape:
        raise ValueError(f"they are for shape {shape}, not {observation.shape[1:]}")
    return normalizer.normalize_obs(observation)
