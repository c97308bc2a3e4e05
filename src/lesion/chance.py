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
# SplitMix64's constants: its increment, its last shift, and each round's shift and multiplier.
_GOLDEN, _LAST_SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(31)
_ROUNDS = [
    (np.uint64(30), np.uint64(0xBF58476D1CE4E5B9)),
    (np.uint64(27), np.uint64(0x94D049BB133111EB)),
]


def bits(*keys: Key) -> np.ndarray:
    """Returns 64 well-mixed bits for each element of the keys, which broadcast together."""
    names = tuple(takewhile(lambda key: isinstance(key, int | str), keys[:-1]))
    return _chain(_start(names), keys[len(names) :])  # type: ignore[arg-type]


def uniform(*keys: Key) -> np.ndarray:
    """Draws uniformly from the open interval (0, 1), once for each element of the keys."""
    # The top 52 bits fit a float exactly, and the half keeps the result off 0 and 1.
    return ((bits(*keys) >> np.uint64(12)) + 0.5) / 2.0**52


def integers(count: int, *keys: Key) -> np.ndarray:
    """Draws uniformly from 0 … count − 1, once for each element of the keys."""
    return (bits(*keys) % np.uint64(count)).astype(np.int64)


def choice(values: Sequence[int], *keys: Key) -> np.ndarray:
    """Draws uniformly from `values`, once for each element of the keys."""
    return np.array(values)[integers(len(values), *keys)]


def normal(*keys: Key) -> np.ndarray:
    """Draws from the standard normal distribution, by the Box–Muller transform."""
    base = bits(*keys)
    return np.sqrt(-2 * np.log(uniform(base, 0))) * np.cos(2 * np.pi * uniform(base, 1))


def generator(*keys: int | str) -> np.random.Generator:
    """Returns a NumPy generator, for draws that belong to no single episode."""
    return np.random.default_rng(int(bits(*keys)[0]))


def seed_globals(seed: int) -> None:
    """Seeds the global generators of Python and NumPy, from which users' code may draw."""
    random.seed(seed)
    np.random.seed(seed)


def seed_torch(seed: int) -> None:
    """Seeds torch, if it has been imported."""
    torch = sys.modules.get("torch")
    if torch is None:
        return
    if torch.cuda.is_initialized():
        torch.manual_seed(seed)
    else:  # `torch.manual_seed` would take a millisecond to ready devices that are not in use
        torch.default_generator.manual_seed(seed)


@contextmanager
def restoring(generators: Iterable[Any] = ()) -> Iterator[None]:
    """Undoes the draws made inside, from the global generators and from the given ones."""
    global_generators: list[Any] = [random, np.random]
    if torch := sys.modules.get("torch"):
        global_generators += [torch.default_generator, *torch.cuda.default_generators]
    with ExitStack() as stack:
        for rng in (*global_generators, *generators):
            if isinstance(rng, np.random.BitGenerator):
                stack.callback(setattr, rng, "state", rng.state)
            elif hasattr(rng, "getstate"):
                stack.callback(rng.setstate, rng.getstate())
            else:
                stack.callback(rng.set_state, rng.get_state())
        yield


@lru_cache(maxsize=256)
def _start(names: tuple[Key, ...]) -> np.ndarray:
    """Mixes the leading scalar keys. It is cached, since they recur at every step of a batch."""
    return _chain(np.zeros(1, np.uint64), names)


def _chain(value: np.ndarray, keys: tuple[Key, ...]) -> np.ndarray:
    """Mixes each key in turn into `value`."""
    for key in keys:
        value = _mix(value ^ _as_bits(key))
    return value


def _as_bits(key: Key) -> np.ndarray:
    if isinstance(key, str):
        return np.frombuffer(hashlib.sha256(key.encode()).digest()[:8], "<u8")
    return np.asarray(key).astype(np.uint64)


def _mix(value: np.ndarray) -> np.ndarray:
    """Scrambles 64-bit integers, by one step of SplitMix64."""
    value = value + _GOLDEN
    for shift, factor in _ROUNDS:
        value ^= value >> shift
        value *= factor
    value ^= value >> _LAST_SHIFT
    return value
