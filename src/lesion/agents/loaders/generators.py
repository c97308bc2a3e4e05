"""Seeds the random generators that an outside agent holds, so that its episodes repeat."""

import gc
import random
import sys
from collections import deque
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from gymnasium import Space

from lesion import chance
from lesion.bundled import is_library

_MOST_OBJECTS = 2000


def seed_torch(seed: int) -> None:
    """If it is in use. `torch.manual_seed` takes a millisecond to ready devices that are not."""
    if torch := sys.modules.get("torch"):
        (torch if torch.cuda.is_initialized() else torch.default_generator).manual_seed(seed)


def generators_of(agent: Any) -> list[Any]:
    """Those among its attributes, its functions' closures and the globals that they name."""
    kinds: tuple[type, ...] = (np.random.BitGenerator, random.Random)
    kinds += (sys.modules["torch"].Generator,) if "torch" in sys.modules else ()
    found, seen, pending = [], {id(agent): agent}, deque([agent])
    while pending and len(seen) < _MOST_OBJECTS:
        one = pending.popleft()
        one = one.np_random if isinstance(one, Space) else one  # made when it is first asked for
        if isinstance(one, kinds):
            found.append(one)
            continue
        for part in _parts(one)[:_MOST_OBJECTS]:
            if id(part) not in seen:
                pending.append(seen.setdefault(id(part), part))
    return found


def reseed(generators: list[Any], seed: int) -> None:
    for place, generator in enumerate(generators):
        own = int(chance.integers(2**32, "generator", seed, place)[0])
        if isinstance(generator, np.random.BitGenerator):
            generator.state = type(generator)(own).state
        else:
            (generator.seed if isinstance(generator, random.Random) else generator.manual_seed)(own)


def _parts(one: Any) -> list[Any]:
    """What it refers to, short of whole modules and of libraries' code."""
    if isinstance(one, ModuleType | np.ndarray) or hasattr(type(one), "new_tensor"):
        return []
    if isinstance(one, type | FunctionType) and _is_installed(one):
        return []
    if isinstance(one, FunctionType):
        named = [one.__globals__.get(name) for name in one.__code__.co_names]
        return [one.__closure__, one.__defaults__, *named]
    return gc.get_referents(one)


def _is_installed(code: type | FunctionType) -> bool:
    module = str(code.__module__)
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in sys.stdlib_module_names or is_library(file)
