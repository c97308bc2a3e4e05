"""Outside agents: `build()` returns an object with `initial_state` and `step`."""

import gc
import random
import sys
from collections import deque
from copy import deepcopy
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from gymnasium import Space

from lesion import chance
from lesion.agents.base import Agent, AgentFailed, Output, State, leaves, to_numpy
from lesion.agents.hooks import StepHooks
from lesion.bundled import is_library
from lesion.errors import LesionError, described
from lesion.parts import import_object
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation

# What a sound program raises for values that it never meets. A NameError and its like are bugs.
_BAD_VALUES = (ArithmeticError, AssertionError, LookupError, ValueError, RuntimeError)
_MOST_OBJECTS = 2000


class AdapterAgent(Agent):
    """Holds an outside agent to the interface, naming what is wrong where it departs."""

    opaque = True

    def __init__(self, reference: str, task: Task, /, *arguments: str, **options: Any) -> None:
        self._reference = reference
        self._task = task
        self._batch = 0
        self._shapes: list[tuple[int, ...]] = []
        chance.seed_globals(0)  # its module may draw weights as it is imported
        chance.seed_torch(0)
        build = import_object(reference)
        self._generators: list[Any] | None = []
        chance.seed_globals(0)
        self.begin(0)
        self._agent = build(*arguments, **options)
        self._generators = None
        for method in ("initial_state", "step"):
            if not callable(getattr(self._agent, method, None)):
                raise self._error(f"returned an object with no method {method}()")

    def begin(self, seed: int) -> None:
        chance.seed_torch(seed)
        if self._generators is None:
            self._generators = _generators_of(self._agent)
        _reseed(self._generators, seed)

    def initial_state(self, batch: int) -> State:
        self._batch, self._generators = batch, None  # it may make new ones as it plays
        state = self._checked(self._agent.initial_state(batch), "initial_state()")
        self._shapes = _shapes(state)
        return state

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        try:  # it gets copies, as it may edit them in place
            result = self._agent.step(deepcopy(observation), state, deepcopy(mask))
        except _BAD_VALUES as error:
            raise AgentFailed(f"the agent failed: {described(error)}.") from error
        if not (isinstance(result, tuple) and len(result) == 2):
            raise self._error("should return the pair (action, state) from step()")
        action, actions = to_numpy(result[0]), self._task.actions
        shape = (self._batch, *(actions.space.shape or ()))
        if action.shape != shape or action.dtype.kind not in ("iub" if actions.counts else "iuf"):
            raise self._error(
                f"should give {'whole-number ' * bool(actions.counts)}actions of shape {shape} for "
                f"{actions.space}, but gave {action.dtype} of shape {action.shape}"
            )
        if _shapes(self._checked(result[1], "step()")) != self._shapes:
            raise self._error(
                f"gave a state of shapes {_shapes(result[1])} from step(), but {self._shapes} from "
                "initial_state(). They should be the same; start from zeros rather than None"
            )
        return Output(result[1], action=actions.from_env(action))

    def _checked(self, state: State, method: str) -> State:
        for leaf in leaves(state):
            shape = tuple(getattr(leaf, "shape", ()))
            if shape[:1] != (self._batch,):
                raise self._error(
                    f"gave a state with a part of shape {shape} from {method}; every part "
                    f"should be an array or tensor with the batch ({self._batch}) first"
                )
        return state

    def _error(self, cause: str) -> LesionError:
        return LesionError(f"the adapter {self._reference} {cause}.")


def _shapes(state: State) -> list[tuple[int, ...]]:
    return [tuple(leaf.shape) for leaf in leaves(state)]


def _generators_of(agent: Any) -> list[Any]:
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


def _reseed(generators: list[Any], seed: int) -> None:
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
