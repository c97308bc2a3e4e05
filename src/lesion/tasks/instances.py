"""The environment objects behind a batch. The first is always the user's own."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np

from lesion.errors import described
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
    """Calls `make` for each. If that always gives one environment, the others are its copies.

    With a `limit`, no more than that exist in this process: those of other Instances are closed to
    make room, and are made again when they are next needed.
    """

    def __init__(self, make: Callable[[], Env], limit: int | None = None) -> None:
        self._make, self._limit = make, limit
        self._envs: list[Env] = []
        self.obstacle: str | None = None
        """Why there can be only one."""
        envs = self.take(min(2, limit or 2))
        if len(envs) == 2 and envs[0].unwrapped is envs[1].unwrapped:
            own = borrow(envs[0])
            self._envs, self.obstacle = [own], _why_no_copy(own)
            self._make = lambda: copy.deepcopy(own) if self._envs and not self.obstacle else own

    @property
    def own(self) -> Env:
        return self.take(1)[0]

    def take(self, count: int) -> list[Env]:
        if len(self._envs) < count:
            others = [pool for pool in _OPEN if pool is not self]
            if self._limit and count + sum(len(pool._envs) for pool in others) > self._limit:
                _close(others)
            _OPEN[self] = None
        while len(self._envs) < count:
            self._envs.append(self._make())
        return self._envs[:count]

    def close(self) -> None:
        envs, self._envs = self._envs, []
        _OPEN.pop(self, None)
        for env in (env for env in envs if id(env.unwrapped) not in _SHARED):
            close_quietly(env)


_OPEN: dict[Instances, None] = {}
_SHARED: dict[int, Env] = {}
"""Environments that their owner handed out rather than made for us, and may use again."""


def borrow(env: Env) -> Env:
    """Marks an environment as the user's to close."""
    _SHARED[id(env.unwrapped)] = env
    return env


@contextmanager
def closing_envs(last: bool = False) -> Iterator[None]:
    """Closes all environments on the way out; with `last`, the shared ones too."""
    try:
        yield
    finally:
        _close(list(_OPEN))
        while last and _SHARED:
            close_quietly(_SHARED.popitem()[1])


def close_quietly(env: Env) -> None:
    """One that fails to close must not keep the others open, nor hide an earlier error."""
    try:
        env.close()
    except Exception as error:
        warnings.warn(f"closing the environment failed: {described(error)}.", stacklevel=2)


def _close(pools: list[Instances]) -> None:
    for pool in pools:
        pool.close()


def _why_no_copy(env: Env) -> str | None:
    """A class may rebuild its copies from its first arguments, and so lose a later setting."""
    try:
        twin = copy.deepcopy(env)
    except Exception as error:
        return f"the environment cannot be copied ({type(error).__name__}: {error})"
    try:
        rebuilt = any(isinstance(layer, gymnasium.utils.EzPickle) for layer in layers(env))
        return _difference(env, twin) if rebuilt else None
    finally:
        close_quietly(twin)


def _difference(env: Env, twin: Env) -> str | None:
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
