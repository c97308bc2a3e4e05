"""Stable-Baselines3's PPO and sb3-contrib's RecurrentPPO, acting through their own `predict`."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import ActionWrapper, ObservationWrapper

from lesion import chance
from lesion.agents.base import Agent, Output, State
from lesion.agents.hooks import StepHooks
from lesion.agents.loaders.sb3_zip import LIVE, Sb3Zip
from lesion.errors import LesionError
from lesion.parts import import_object
from lesion.tasks.base import Task
from lesion.tasks.instances import layers
from lesion.tasks.spaces import Observation

# Only training uses these. They are pickled as code, which another Python version cannot load.
_UNUSED = {"learning_rate": 0.0, "lr_schedule": 0.0, "clip_range": 0.2, "clip_range_vf": None}


class Sb3Agent(Agent):
    """Its state is the actor's h and c, as [batch, layer, unit]. The critic's picks no action."""

    heeds_mask = False

    def __init__(
        self, path: Path, content: bytes, statistics: bytes | None, task: Task, sampled: bool
    ) -> None:
        stored, self._actions, self._sampled = Sb3Zip(path, content), task.actions, sampled
        self._recurrent = stored.recurrent
        self._model = LIVE.get(path) or _loaded(stored, content)
        self._normalizer = statistics and _normalizer(statistics, task)
        self.caveats = () if self._normalizer else stored.doubts(task)
        self.caveats += _missing_wrappers(self._model, task)

    def begin(self, seed: int) -> None:
        chance.seed_torch(seed)

    def initial_state(self, batch: int) -> State:
        self._batch, self._steps = batch, 0
        if not self._recurrent:
            return None
        layers, _, units = self._model.policy.lstm_hidden_state_shape
        return tuple(np.zeros((2, batch, layers, units), np.float32))

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        if self._normalizer:
            observation = _normalized(self._normalizer, observation)
        if self._sampled and self._model.use_sde:  # as in training, each episode has its own noise
            period = self._model.sde_sample_freq
            if self._steps == 0 or (period > 0 and self._steps % period == 0):
                self._model.policy.reset_noise(self._batch)
            self._steps += 1
        action, state = self._model.predict(
            observation, _swapped(state), deterministic=not self._sampled
        )
        return Output(_swapped(state), action=self._actions.from_env(action))


def _missing_wrappers(model: Any, task: Task) -> tuple[str, ...]:
    """A live model still has its training environment, whose wrappers may keep the spaces."""
    envs = getattr(model.get_env(), "envs", [])
    trained = layers(envs[0]) if envs else ()
    editing = (one for one in trained if isinstance(one, ObservationWrapper | ActionWrapper))
    missing = sorted({type(wrapper).__name__ for wrapper in editing} - task.class_names)
    if "NormalizeObservation" in missing:
        raise LesionError(
            "the model was trained under NormalizeObservation, which the task lacks. Give the "
            "wrapped environment, with update_running_mean set to False."
        )
    return tuple(f"it was trained under {name}, which the task lacks." for name in missing)


def _loaded(stored: Sb3Zip, content: bytes) -> Any:
    kind = "sb3_contrib:RecurrentPPO" if stored.recurrent else "stable_baselines3:PPO"
    algorithm, device = import_object(kind), torch.get_default_device()
    try:
        weights, archive = _uncompiled(content)
        model = algorithm.load(archive, device=device, custom_objects=_UNUSED)
    except Exception as error:
        raise LesionError(
            f"{stored.path} cannot be loaded ({type(error).__name__}: {error}). Any module of "
            "yours that it uses must lie in the project folder, or be installed."
        ) from None
    # The library lets some mismatches pass, and then plays with untrained weights.
    for name in model.policy.state_dict().keys() - weights:
        if not name.startswith(("pi_features_extractor.", "vf_features_extractor.")):
            raise LesionError(f"{stored.path} has no weights for {name}, which its policy needs.")
    return model


def _uncompiled(content: bytes) -> tuple[set[str], io.BytesIO]:
    """The weights' names and the zip, without the prefix that torch.compile gives them."""
    with zipfile.ZipFile(io.BytesIO(content)) as old:
        stored = torch.load(io.BytesIO(old.read("policy.pth")), "cpu", weights_only=True)
        weights = {name.replace("_orig_mod.", ""): value for name, value in stored.items()}
        if weights.keys() == stored.keys():
            return set(weights), io.BytesIO(content)
        archive, renamed = io.BytesIO(), io.BytesIO()
        torch.save(weights, renamed)
        with zipfile.ZipFile(archive, "w") as new:
            for name in old.namelist():
                new.writestr(name, renamed.getvalue() if name == "policy.pth" else old.read(name))
    return set(weights), archive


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
