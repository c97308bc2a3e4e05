"""The environment objects behind a batch. The first is always the user's own."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np

from lesion.tasks.base import Env


def layers(env: Env) -> Iterator[Env]:
    """The wrappers from the outside in, then the environment itself."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def wrapper_names(env: Env) -> set[str]:
    """With their base classes."""
    return {kind.__name__ for layer in layers(env) for kind in type(layer).__mro__}


class Instances:
    """Calls `make` for each. If that always gives one environment, the others are its copies."""

    def __init__(self, make: Callable[[], Env]) -> None:
        self._make, self._envs = make, [make(), make()]
        self.own = self._envs[0]
        self.obstacle: str | None = None
        """Why there can be only one."""
        if self.own.unwrapped is self._envs[1].unwrapped:
            self._envs.pop()
            self.obstacle = _why_no_copy(self.own)
            self._make = lambda: self.own if self.obstacle else copy.deepcopy(self.own)

    def take(self, count: int) -> list[Env]:
        self._envs += [self._make() for _ in range(count - len(self._envs))]
        return self._envs[:count]


def _why_no_copy(env: Env) -> str | None:
    """A class may rebuild its copies from its first arguments, and so lose a later setting."""
    try:
        twin = copy.deepcopy(env)
    except Exception as error:
        return f"the environment cannot be copied ({type(error).__name__}: {error})"
    if not any(isinstance(layer, gymnasium.utils.EzPickle) for layer in layers(env)):
        return None
    for one in (env, twin):
        one.reset(seed=0)
    for original, copied in zip(layers(env), layers(twin), strict=False):
        for name, value in vars(original).items():
            if not _alike(value, vars(copied).get(name)):
                return f"a copy of the environment has another {name}"
    return None


def _alike(value: Any, other: Any) -> bool:
    """Only plain data can be compared; any other object counts as alike."""
    if isinstance(value, dict):
        return isinstance(other, dict) and all(_alike(v, other.get(k)) for k, v in value.items())
    if isinstance(value, list | tuple):
        same_size = isinstance(other, list | tuple) and len(value) == len(other)
        return same_size and all(map(_alike, value, other))
    plain = isinstance(value, int | float | str | np.ndarray | np.generic)
    return not plain or bool(np.array_equal(value, other))
