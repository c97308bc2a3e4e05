"""Plays a user's policy: an object with `initial_state` and `step`. An adapter is a user's function
that builds one."""

import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import cached_property
from inspect import signature
from itertools import islice
from typing import Any

import numpy as np

from lesion import chance
from lesion.agents.base import Agent, AgentFailed, Output, State, is_tensor, to_numpy
from lesion.agents.hooks import StepHooks
from lesion.agents.sources.generators import find_generators, reseed
from lesion.agents.submodules import batch_axis
from lesion.errors import LesionError, described
from lesion.parts import import_object
from lesion.study.secrets import resolve
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation
from lesion.tasks.trees import leaves, with_leaves

# What a sound program raises for values that it never meets. A NameError and its like are bugs.
_BAD_VALUES = (ArithmeticError, AssertionError, LookupError, ValueError, RuntimeError)


def seed_for_building() -> None:
    """Seeds the global generators, so that a user's code which draws weights draws the same."""
    chance.seed_globals(0)
    chance.seed_torch(0)


class PolicyAgent(Agent):
    """Plays a user's policy, and says what is wrong where it departs from the interface."""

    runs_user_code = from_outside = True
    clipped = False

    def __init__(self, policy: Any, maker: str, task: Task) -> None:
        """`maker` names what built the policy, for errors."""
        self._policy = policy
        self._maker = maker
        self._task = task
        self._batch = 0
        self._shapes: list[tuple[int, ...]] = []
        # Its random generators: those to seed before a batch, and those to restore in `aside`.
        self._to_seed: list[Any] | None = None
        self._to_restore: list[Any] | None = None
        for method in ("initial_state", "step"):
            if not callable(getattr(self._policy, method, None)):
                raise self._error(f"returned an object with no method {method}()")
        try:
            signature(self._policy.step).bind("observation", "state", "mask")
        except TypeError:
            raise self._error(
                "has a step() that does not take (observation, state, mask)"
            ) from None
        except ValueError:  # compiled code may tell no signature
            pass
        self.module = getattr(policy, "module", None)
        if not hasattr(self.module, "named_modules"):  # the name may mean something else to it
            self.module = policy if hasattr(policy, "named_modules") else None

    def begin(self, seed: int) -> None:
        chance.seed_torch(seed)
        if self._to_seed is None:
            self._to_seed = find_generators(self._policy)
        reseed(self._to_seed, seed)

    def aside(self) -> AbstractContextManager[None]:
        if self._to_restore is None:
            self._to_restore = find_generators(self._policy)
        return chance.restoring(self._to_restore)

    def initial_state(self, batch: int) -> State:
        """The policy's initial state, checked for its shapes and with the batch moved first."""
        self._batch = batch
        self._to_seed = self._to_restore = None  # it may make new generators as it plays
        axes = self._batch_axes
        with _no_grad():
            self._last_state = self._policy.initial_state(batch)
        self._shapes = _shapes(self._last_state)
        sizes = [shape[axis : axis + 1] for shape, axis in zip(self._shapes, axes, strict=False)]
        if len(axes) != len(self._shapes) or any(size != (batch,) for size in sizes):
            raise self._error(
                f"gave a state with parts of shape {self._shapes} from initial_state({batch}); "
                "every part should be an array or tensor with the batch first, or at batch_axis"
            )
        return self._to_batch_first(self._last_state)

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        """Calls the policy's `step`, checks what it returns, and converts that to an `Output`."""
        observation = self._task.in_given_order(observation)
        try:  # it gets copies, as it may edit them in place
            with _no_grad():
                result = self._policy.step(
                    deepcopy(observation), self._from_batch_first(state), deepcopy(mask)
                )
        except _BAD_VALUES as error:
            raise AgentFailed(f"the agent failed: {described(error)}.") from error
        if not (isinstance(result, tuple) and len(result) in (2, 3)):
            raise self._error("should return the pair (action, state) from step()")
        action, next_state, *extras = result
        action = self._checked_action(to_numpy(action))
        if _shapes(next_state) != self._shapes:
            raise self._error(
                f"gave a state of shapes {_shapes(next_state)} from step(), but {self._shapes} "
                "from initial_state(). They should be the same; start from zeros rather than None"
            )
        self._last_state = next_state
        logits, value = self._logits_and_value(*extras)
        return Output(self._to_batch_first(next_state), logits, action, value)

    def _checked_action(self, action: np.ndarray) -> np.ndarray:
        """The policy's actions in the runner's form. Raises for a wrong shape or type."""
        actions = self._task.actions
        shape = (self._batch, *(actions.space.shape or ()))
        dtype_kinds, noun = (
            ("iub", "whole-number actions") if actions.counts else ("iuf", "actions")
        )
        if action.shape != shape or action.dtype.kind not in dtype_kinds:
            raise self._error(
                f"should give {noun} of shape {shape} for {actions.space}, but gave "
                f"{action.dtype} of shape {action.shape}"
            )
        return actions.from_env(action)

    def _logits_and_value(self, extras: Any = None) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The logits [batch, action] and the value [batch] in the third result of `step`, each
        None if it is not given. Logits count only in a Discrete space."""
        if extras is None:
            return None, None
        if not isinstance(extras, Mapping):
            raise self._error("should give a dict with logits or value as step()'s third result")

        def checked_array(key: str, width: int) -> np.ndarray | None:
            if extras.get(key) is None:
                return None
            values = to_numpy(extras[key])
            if values.size != self._batch * width:
                wanted = (self._batch, width)
                raise self._error(f"should give {key} of shape {wanted}, not {values.shape}")
            return values.reshape(self._batch, width).astype(float)

        actions = self._task.actions
        logits = checked_array("logits", actions.size) if actions.single else None
        value = checked_array("value", 1)
        return logits, None if value is None else value[:, 0]

    @cached_property
    def _batch_axes(self) -> list[int]:
        """The batch's axis in each leaf of the state: as the policy's `batch_axis` says, or as its
        states at two batch sizes show."""
        initial_state = self._policy.initial_state
        stated = getattr(self._policy, "batch_axis", None)
        if stated is not None:
            if not (isinstance(stated, int) and stated >= 0):
                raise self._error(f"should have a batch_axis of 0 or more, but it is {stated!r}")
            return [stated] * len(leaves(initial_state(self._batch)))
        try:
            pairs = zip(_shapes(initial_state(2)), _shapes(initial_state(3)), strict=True)
            return [batch_axis({2: of_two, 3: of_three}) or 0 for of_two, of_three in pairs]
        except Exception:  # it takes only some batch sizes
            return [0] * len(leaves(initial_state(self._batch)))

    def _to_batch_first(self, state: State) -> State:
        """The policy's state with the batch first in every leaf. Torch's [layers, batch, units]
        becomes a tuple with a leaf for each layer."""
        if not any(self._batch_axes):
            return state
        moved = []
        for leaf, axis in zip(leaves(state), self._batch_axes, strict=True):
            has_layers = axis == 1 and leaf.shape[0] > 1
            moved.append(tuple(leaf) if has_layers else leaf.swapaxes(0, axis))
        return with_leaves(state, moved)

    def _from_batch_first(self, state: State) -> State:
        """The inverse of `_to_batch_first`."""
        if not any(self._batch_axes):
            return state
        pending = iter(leaves(state))
        restored = []
        for shape, axis in zip(self._shapes, self._batch_axes, strict=True):
            if axis == 1 and shape[0] > 1:
                layers = list(islice(pending, shape[0]))
                library = sys.modules["torch"] if is_tensor(layers[0]) else np
                restored.append(library.stack(layers))
            else:
                leaf = next(pending).swapaxes(0, axis)
                restored.append(leaf.contiguous() if is_tensor(leaf) else leaf)
        return with_leaves(self._last_state, restored)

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
    """`torch.no_grad()` if torch is in use. A policy can still ask for `torch.enable_grad`."""
    return sys.modules["torch"].no_grad() if "torch" in sys.modules else nullcontext()
