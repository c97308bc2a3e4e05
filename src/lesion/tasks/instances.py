"""Makes, copies and closes the Gymnasium environments behind a batch of episodes. The first is
always the user's own."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorWrapper

from lesion.errors import described
from lesion.tasks.base import Env
from lesion.tasks.simulator import Simulator


def layers(env: Any) -> Iterator[Any]:
    """The wrappers from the outside in, then the environment itself. Of a vector of environments in
    this process, those of its first one follow."""
    yield env
    if isinstance(env, gymnasium.Wrapper | VectorWrapper | Simulator):
        yield from layers(env.env)
    elif isinstance(env, SyncVectorEnv):
        yield from layers(env.envs[0])


def wrapper_names(env: Env) -> set[str]:
    """The class names of the environment and its wrappers, with their base classes."""
    return {kind.__name__ for layer in layers(env) for kind in type(layer).__mro__}


class Instances:
    """A pool of environments, each from a call of `make`. If that always gives one environment, the
    others are its copies. A Simulator holds a whole batch, so the pool needs only one.

    With a `limit`, no more than that exist in this process: those of other Instances are closed to
    make room, and are made again when they are next needed.
    """

    def __init__(self, make: Callable[[], Any], limit: int | None = None) -> None:
        self._make, self.limit = make, limit
        self._envs: list[Any] = []
        self.obstacle: str | None = None
        """Why there can be only one environment, if that is so."""
        envs = self.take(1 if isinstance(self.first, Simulator) else min(2, limit or 2))
        if len(envs) == 2 and envs[0].unwrapped is envs[1].unwrapped:
            shared = borrow(envs[0])
            self._envs = [shared]
            self.obstacle = _why_no_copy(shared)
            self._make = partial(self._copy_of, shared)

    def _copy_of(self, shared: Env) -> Env:
        """The shared environment itself as the first, and then copies if it can be copied."""
        return copy.deepcopy(shared) if self._envs and not self.obstacle else shared

    @property
    def first(self) -> Any:
        """The first environment, which is the user's own object and no copy."""
        return self.take(1)[0]

    def take(self, count: int) -> list[Env]:
        """Returns `count` environments, and makes those that the pool lacks."""
        if len(self._envs) < count:
            others = [pool for pool in _OPEN if pool is not self]
            held = (env for pool in others for env in pool._envs)
            in_use = sum(env.slots or 0 if isinstance(env, Simulator) else 1 for env in held)
            if self.limit and count + in_use > self.limit:
                _close(others)
            _OPEN[self] = None
        while len(self._envs) < count:
            self._envs.append(self._make())
        return self._envs[:count]

    def close(self) -> None:
        """Empties the pool, and closes its environments except those that the user owns."""
        envs, self._envs = self._envs, []
        _OPEN.pop(self, None)
        for env in envs:
            if id(env.unwrapped) not in _SHARED:
                close_quietly(env)


_OPEN: dict[Instances, None] = {}
"""The pools that hold environments, as an ordered set."""
_SHARED: dict[int, Env] = {}
"""Environments that their owner handed out rather than made for us, and may use again."""


def borrow(env: Any) -> Any:
    """Marks an environment as the user's to close."""
    _SHARED[id(getattr(env, "unwrapped", env))] = env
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


def close_quietly(env: Any) -> None:
    """Closes the environment, with only a warning if that fails. A failure must not keep the others
    open, nor hide an earlier error."""
    try:
        env.close()
    except Exception as error:
        warnings.warn(f"closing the environment failed: {described(error)}.", stacklevel=2)


def _close(pools: list[Instances]) -> None:
    for pool in pools:
        pool.close()


def _why_no_copy(env: Env) -> str | None:
    """Why a deep copy would not be a true one, or None if it would. A class with EzPickle rebuilds
    its copies from its first arguments, and so loses any later setting."""
    try:
        duplicate = copy.deepcopy(env)
    except Exception as error:
        return f"the environment cannot be copied ({type(error).__name__}: {error})"
    try:
        rebuilt = any(isinstance(layer, gymnasium.utils.EzPickle) for layer in layers(env))
        return _difference(env, duplicate) if rebuilt else None
    finally:
        close_quietly(duplicate)


def _difference(env: Env, duplicate: Env) -> str | None:
    """Names an attribute in which the two differ after a reset, if there is one."""
    env.reset(seed=0)
    duplicate.reset(seed=0)
    for original, copied in zip(layers(env), layers(duplicate), strict=False):
        for name, value in vars(original).items():
            if not _alike(value, vars(copied).get(name)):
                return f"a copy of the environment has another {name}"
    return None


def _alike(value: Any, other: Any) -> bool:
    """Whether the two hold the same plain data. Other objects cannot be compared, and count as
    alike."""
    if isinstance(value, dict):
        return isinstance(other, dict) and all(_alike(v, other.get(k)) for k, v in value.items())
    if isinstance(value, list | tuple):
        same_size = isinstance(other, list | tuple) and len(value) == len(other)
        return same_size and all(map(_alike, value, other))
    plain = isinstance(value, int | float | str | np.ndarray | np.generic)
    return not plain or bool(np.array_equal(value, other))
