"""Users' policies: the objects with `initial_state` and `step` that adapters and sources build."""

import gc
import random
import sys
from collections import deque
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import cached_property
from inspect import signature
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
from gymnasium import Space

from lesion import chance
from lesion.agents.base import Agent, AgentFailed, Output, State, is_tensor, to_numpy
from lesion.agents.hooks import StepHooks
from lesion.agents.submodules import batch_axis
from lesion.bundled import is_library
from lesion.errors import LesionError, described
from lesion.parts import import_object
from lesion.study.secrets import resolve
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation
from lesion.tasks.trees import leaves, with_leaves

# What a sound program raises for values that it never meets. A NameError and its like are bugs.
_BAD_VALUES = (ArithmeticError, AssertionError, LookupError, ValueError, RuntimeError)
_MOST_OBJECTS = 2000


def seed_for_building() -> None:
    """Seeds the global generators, so that a user's code which draws weights draws the same."""
    chance.seed_globals(0)
    chance.seed_torch(0)


class PolicyAgent(Agent):
    """Plays a user's policy, and says what is wrong where it departs from the interface."""

    opaque = from_outside = True
    clipped = False

    def __init__(self, policy: Any, maker: str, task: Task) -> None:
        """`maker` names what built the policy, for errors."""
        self._agent = policy
        self._maker = maker
        self._task = task
        self._batch = 0
        self._shapes: list[tuple[int, ...]] = []
        # Its random generators: those to seed before a batch, and those to restore in `aside`.
        self._generators: list[Any] | None = None
        self._in_play: list[Any] | None = None
        for method in ("initial_state", "step"):
            if not callable(getattr(self._agent, method, None)):
                raise self._error(f"returned an object with no method {method}()")
        try:
            signature(self._agent.step).bind("observation", "state", "mask")
        except TypeError:
            raise self._error(
                "has a step() that does not take (observation, state, mask)"
            ) from None
        except ValueError:  # compiled code may tell no signature
            pass
        self.module = getattr(self._agent, "module", None)
        if not hasattr(self.module, "named_modules"):  # the name may mean something else to it
            self.module = self._agent if hasattr(self._agent, "named_modules") else None

    def begin(self, seed: int) -> None:
        chance.seed_torch(seed)
        if self._generators is None:
            self._generators = _generators_of(self._agent)
        _reseed(self._generators, seed)

    def aside(self) -> AbstractContextManager[None]:
        if self._in_play is None:
            self._in_play = _generators_of(self._agent)
        return chance.restoring(self._in_play)

    def initial_state(self, batch: int) -> State:
        self._batch, self._generators = batch, None  # it may make new ones as it plays
        self._in_play, axes = None, self._axes
        with _no_grad():
            self._like = self._agent.initial_state(batch)
        self._shapes = _shapes(self._like)
        if len(axes) != len(self._shapes) or any(
            shape[axis:][:1] != (batch,) for shape, axis in zip(self._shapes, axes, strict=True)
        ):
            raise self._error(
                f"gave a state with parts of shape {self._shapes} from initial_state({batch}); "
                "every part should be an array or tensor with the batch first, or at batch_axis"
            )
        return self._ours(self._like)

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        observation = self._task.in_given_order(observation)
        try:  # it gets copies, as it may edit them in place
            with _no_grad():
                result = self._agent.step(
                    deepcopy(observation), self._theirs(state), deepcopy(mask)
                )
        except _BAD_VALUES as error:
            raise AgentFailed(f"the agent failed: {described(error)}.") from error
        if not (isinstance(result, tuple) and len(result) in (2, 3)):
            raise self._error("should return the pair (action, state) from step()")
        action, actions = to_numpy(result[0]), self._task.actions
        shape = (self._batch, *(actions.space.shape or ()))
        if action.shape != shape or action.dtype.kind not in ("iub" if actions.counts else "iuf"):
            raise self._error(
                f"should give {'whole-number ' * bool(actions.counts)}actions of shape {shape} for "
                f"{actions.space}, but gave {action.dtype} of shape {action.shape}"
            )
        if _shapes(result[1]) != self._shapes:
            raise self._error(
                f"gave a state of shapes {_shapes(result[1])} from step(), but {self._shapes} from "
                "initial_state(). They should be the same; start from zeros rather than None"
            )
        self._like, extras = result[1], self._extras(*result[2:])
        return Output(self._ours(result[1]), action=actions.from_env(action), **extras)

    @cached_property
    def _axes(self) -> list[int]:
        """Where each leaf has the batch: as `batch_axis` says, or as two batch sizes show."""
        if (stated := getattr(self._agent, "batch_axis", None)) is not None:
            if not (isinstance(stated, int) and stated >= 0):
                raise self._error(f"should have a batch_axis of 0 or more, but it is {stated!r}")
            return [stated] * len(leaves(self._agent.initial_state(self._batch)))
        try:
            both = zip(*(_shapes(self._agent.initial_state(n)) for n in (2, 3)), strict=True)
            return [batch_axis({2: one, 3: other}) or 0 for one, other in both]
        except Exception:  # it takes only some batches
            return [0] * len(leaves(self._agent.initial_state(self._batch)))

    def _ours(self, theirs: State) -> State:
        """Batch first. Torch's [layers, batch, units] becomes a leaf for each layer."""
        if not any(self._axes):
            return theirs
        pairs = zip(leaves(theirs), self._axes, strict=True)
        moved = [(leaf.swapaxes(0, axis), axis) for leaf, axis in pairs]
        split = (tuple(x.swapaxes(0, 1)) if a == 1 and x.shape[1] > 1 else x for x, a in moved)
        return with_leaves(theirs, split)

    def _theirs(self, ours: State) -> State:
        if not any(self._axes):
            return ours
        pending, built = iter(leaves(ours)), []
        for shape, axis in zip(self._shapes, self._axes, strict=True):
            if axis == 1 and shape[0] > 1:
                layers = list(islice(pending, shape[0]))
                built.append((sys.modules["torch"] if is_tensor(layers[0]) else np).stack(layers))
            else:
                leaf = next(pending).swapaxes(0, axis)
                built.append(leaf.contiguous() if is_tensor(leaf) else leaf)
        return with_leaves(self._like, built)

    def _extras(self, given: Any = None) -> dict[str, np.ndarray]:
        if not isinstance(given, Mapping | None):
            raise self._error("should give a dict with logits or value as step()'s third result")
        actions, given, found = self._task.actions, given or {}, {}
        for key, width in (("logits", actions.size * actions.single), ("value", 1)):
            if width and given.get(key) is not None:
                if (values := to_numpy(given[key])).size != self._batch * width:
                    raise self._error(
                        f"should give {key} of shape {(self._batch, width)}, not {values.shape}"
                    )
                found[key] = values.reshape(self._batch, *[width] * (key == "logits")).astype(float)
        return found

    def _error(self, cause: str) -> LesionError:
        return LesionError(f"{self._maker} {cause}.")


class AdapterAgent(PolicyAgent):
    """Plays the policy that the function `module:build` returns for those arguments."""

    def __init__(self, reference: str, task: Task, /, *arguments: str, **options: Any) -> None:
        seed_for_building()  # its module may draw weights as it is imported
        build = import_object(reference)
        seed_for_building()
        super().__init__(build(*arguments, **resolve(options)), f"the adapter {reference}", task)
        self.from_outside = not reference.startswith("lesion.agents.")


def _shapes(state: State) -> list[tuple[int, ...]]:
    return [tuple(getattr(leaf, "shape", ())) for leaf in leaves(state)]


def _no_grad() -> AbstractContextManager[Any]:
    """An adapter that needs gradients can still use `torch.enable_grad`."""
    return sys.modules["torch"].no_grad() if "torch" in sys.modules else nullcontext()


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
