"""Counter-based randomness: a value depends on its keys alone.

A stateful generator would tie an episode's draws to its place in a batch. Here
the keys name the draw (run, condition, episode, step), so batch size and job
order cannot matter. The mixer is SplitMix64's.
"""

import hashlib
import random
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import takewhile
from typing import Any

import numpy as np

Key = int | str | np.ndarray
_GOLDEN, _LAST_SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(31)
_ROUNDS = [
    (np.uint64(30), np.uint64(0xBF58476D1CE4E5B9)),
    (np.uint64(27), np.uint64(0x94D049BB133111EB)),
]


def bits(*keys: Key) -> np.ndarray:
    """64 well-mixed bits for each element of the keys, which broadcast together."""
    names = tuple(takewhile(lambda key: isinstance(key, int | str), keys[:-1]))
    return _chain(_start(names), keys[len(names) :])  # type: ignore[arg-type]


def uniform(*keys: Key) -> np.ndarray:
    """Uniform on the open interval (0, 1)."""
    return ((bits(*keys) >> np.uint64(12)) + 0.5) / 2.0**52


def integers(count: int, *keys: Key) -> np.ndarray:
    """Uniform on 0 … count − 1."""
    return (bits(*keys) % np.uint64(count)).astype(np.int64)


def choice(values: Sequence[int], *keys: Key) -> np.ndarray:
    """Uniform on `values`."""
    return np.array(values)[integers(len(values), *keys)]


def normal(*keys: Key) -> np.ndarray:
    """Standard normal, by the Box–Muller transform."""
    base = bits(*keys)
    return np.sqrt(-2 * np.log(uniform(base, 0))) * np.cos(2 * np.pi * uniform(base, 1))


def generator(*keys: int | str) -> np.random.Generator:
    """A NumPy generator, for draws that belong to no single episode."""
    return np.random.default_rng(int(bits(*keys)[0]))


def seed_globals(seed: int) -> None:
    """Users' code may draw from the global generators of Python and NumPy."""
    random.seed(seed)
    np.random.seed(seed)


def seed_torch(seed: int) -> None:
    """If it is in use. `torch.manual_seed` takes a millisecond to ready devices that are not."""
    if torch := sys.modules.get("torch"):
        (torch if torch.cuda.is_initialized() else torch.default_generator).manual_seed(seed)


@contextmanager
def restoring(generators: Iterable[Any] = ()) -> Iterator[None]:
    """Undoes the draws made inside, from the global generators and from these."""
    torch = sys.modules.get("torch")
    with ExitStack() as stack:
        for one in (random, np.random, *([torch.default_generator] if torch else []), *generators):
            if isinstance(one, np.random.BitGenerator):
                stack.callback(setattr, one, "state", one.state)
            elif hasattr(one, "getstate"):
                stack.callback(one.setstate, one.getstate())
            else:
                stack.callback(one.set_state, one.get_state())
        yield


@lru_cache(maxsize=256)
def _start(names: tuple[Key, ...]) -> np.ndarray:
    """Leading scalar keys recur at every step of a batch."""
    return _chain(np.zeros(1, np.uint64), names)


def _chain(value: np.ndarray, keys: tuple[Key, ...]) -> np.ndarray:
    for key in keys:
        value = _mix(value ^ _as_bits(key))
    return value


def _as_bits(key: Key) -> np.ndarray:
    if isinstance(key, str):
        return np.frombuffer(hashlib.sha256(key.encode()).digest()[:8], "<u8")
    return np.asarray(key).astype(np.uint64)


def _mix(value: np.ndarray) -> np.ndarray:
    value = value + _GOLDEN
    for shift, factor in _ROUNDS:
        value ^= value >> shift
        value *= factor
    value ^= value >> _LAST_SHIFT
    return value
