"""Registers the RL Zoo's ids such as `CartPoleNoVel-v1`: a task whose velocities read as 0."""

from functools import partial
from typing import Any

import gymnasium
import numpy as np

from lesion.tasks.base import Env

_VELOCITIES = {
    "CartPole": [1, 3],
    "MountainCar": [1],
    "MountainCarContinuous": [1],
    "Pendulum": [2],
    "LunarLander": [2, 3, 5],
    "LunarLanderContinuous": [2, 3, 5],
}
"""For each task, the indices of the velocities in its observation."""


class NoVelocity(gymnasium.ObservationWrapper[Any, Any, Any]):
    """Sets those `places` of the observation to 0."""

    def __init__(self, env: Env, places: list[int]) -> None:
        super().__init__(env)
        self._places = places

    def observation(self, observation: np.ndarray) -> np.ndarray:
        masked = observation.copy()
        masked[self._places] = 0
        return masked


def _make(task_id: str, places: list[int], **options: Any) -> Env:
    return NoVelocity(
        gymnasium.make(task_id, disable_env_checker=True, **options).unwrapped, places
    )


for _spec in list(gymnasium.registry.values()):
    _id = f"{_spec.name}NoVel-v{_spec.version}"
    if _spec.name in _VELOCITIES and not _spec.namespace and _id not in gymnasium.registry:
        _factory = partial(_make, _spec.id, _VELOCITIES[_spec.name])
        gymnasium.register(_id, _factory, max_episode_steps=_spec.max_episode_steps)
