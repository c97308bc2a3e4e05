"""Finds and seeds the random generators that a user's policy holds, so that its episodes repeat."""

import gc
import random
import sys
from collections import deque
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from gymnasium import Space

from lesion import chance
from lesion.agents.sources.jax_values import HeldKey, is_from_jax, is_key
from lesion.bundled import is_library

_MOST_OBJECTS = 2000
"""The search stops once it has seen this many objects."""


def find_generators(policy: Any) -> list[Any]:
    """The generators of Python, NumPy and torch that the policy can reach, and the keys of JAX
    among its attributes."""
    kinds: tuple[type, ...] = (np.random.BitGenerator, random.Random)
    if "torch" in sys.modules:
        kinds += (sys.modules["torch"].Generator,)
    attributes = getattr(policy, "__dict__", {})
    keys = [HeldKey(policy, name) for name, value in attributes.items() if is_key(value)]
    return [*(item for item in reachable(policy) if isinstance(item, kinds)), *keys]


def reachable(policy: Any) -> Iterator[Any]:
    """Yields what a breadth-first search finds among the policy's attributes, its functions'
    closures and the globals that they name."""
    seen = {id(policy): policy}  # holding them keeps their ids from being used again
    pending = deque([policy])
    while pending and len(seen) < _MOST_OBJECTS:
        item = pending.popleft()
        if isinstance(item, Space):
            item = item.np_random  # a space makes its generator when it is first asked for it
        yield item
        for referent in _referents(item)[:_MOST_OBJECTS]:
            if id(referent) not in seen:
                seen[id(referent)] = referent
                pending.append(referent)


def reseed(generators: list[Any], seed: int) -> None:
    """Gives each generator a seed of its own, derived from `seed` and its place in the list."""
    for place, generator in enumerate(generators):
        derived = int(chance.integers(2**32, "generator", seed, place)[0])
        if isinstance(generator, np.random.BitGenerator):
            generator.state = type(generator)(derived).state
        elif isinstance(generator, random.Random):
            generator.seed(derived)
        else:
            generator.manual_seed(derived)


def _referents(item: Any) -> list[Any]:
    """The objects that it refers to. Modules, arrays, tensors and libraries' code have none."""
    if isinstance(item, ModuleType | np.ndarray) or hasattr(type(item), "new_tensor"):
        return []
    if is_from_jax(item):
        return []
    if isinstance(item, type | FunctionType) and _is_library_code(item):
        return []
    if isinstance(item, FunctionType):
        named = [item.__globals__.get(name) for name in item.__code__.co_names]
        return [item.__closure__, item.__defaults__, *named]
    return gc.get_referents(item)


def _is_library_code(code: type | FunctionType) -> bool:
    module = str(code.__module__)
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in sys.stdlib_module_names or is_library(file)
