"""Plays a user's policy: an object with `initial_state` and `step`. An adapter is a user's function
that builds one."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from inspect import signature
from typing import Any

import numpy as np

from lesion import chance
from lesion.agents.base import Agent, AgentFailed, Output, State
from lesion.agents.hooks import StepHooks
from lesion.agents.sources.array_state import ArrayState, BadState
from lesion.agents.sources.generators import find_generators, reachable, reseed
from lesion.agents.sources.jax_values import is_from_jax
from lesion.agents.sources.pytree_state import PytreeState
from lesion.errors import LesionError, described
from lesion.parts import import_object
from lesion.study.secrets import resolve
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation, compiled_batch_size
from lesion.tasks.trees import is_tensor, leaves, map_with_path, to_numpy, with_leaves

# What a sound program raises for values that it never meets. A NameError and its like are bugs.
_BAD_VALUES = (ArithmeticError, AssertionError, LookupError, ValueError, RuntimeError)


def seed_for_building(seed: int = 0) -> None:
    """Seeds the global generators, so that a user's code which draws weights draws the same."""
    chance.seed_globals(seed)
    chance.seed_torch(seed)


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
        self._seed = 0
        self._form: ArrayState | PytreeState | None = None
        # Its random generators: those to seed before a batch, and those to restore in `aside`.
        self._to_seed: list[Any] | None = None
        self._to_restore: list[Any] | None = None
        if hasattr(policy, "in_keys") and not hasattr(policy, "initial_state"):
            raise self._error(
                "returned a TorchRL module. Return lesion.agents.torchrl.TorchRLPolicy(module)"
            )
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
        if hasattr(policy, "set_action_space"):
            policy.set_action_space(task.actions.space)
        self.module = getattr(policy, "module", None)
        if not hasattr(self.module, "named_modules"):  # the name may mean something else to it
            self.module = policy if hasattr(policy, "named_modules") else None

    def begin(self, seed: int) -> None:
        chance.seed_torch(seed)
        if self._to_seed is None:
            self._to_seed = find_generators(self._policy)
        reseed(self._to_seed, seed)
        self._seed = seed
        if isinstance(self._form, PytreeState):
            self._form.manual_seed(seed)

    def aside(self) -> AbstractContextManager[None]:
        if self._to_restore is None:
            self._to_restore = find_generators(self._policy)
        in_state = [self._form] if isinstance(self._form, PytreeState) else []
        return chance.restoring([*self._to_restore, *in_state])

    def initial_state(self, batch: int) -> State:
        """The policy's initial state, checked for its shapes and with the batch moved first."""
        with self._calling():
            if self._form is None:
                with self.aside():
                    self._form = self._form_of_state(batch)
            self._batch = batch
            self._to_seed = self._to_restore = None  # it may make new generators as it plays
            return self._form.initial(batch)

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        """Calls the policy's `step`: once, or for each set of rows that its state asks for."""
        assert self._form
        observation = self._task.in_given_order(observation)
        calls = self._form.calls(state)
        if calls is None:  # it gets copies, as it may edit them in place
            return self._call(deepcopy(observation), state, deepcopy(mask), np.arange(self._batch))
        outputs = []
        for rows in calls:
            seen, legal = map_with_path(lambda _, part, rows=rows: part[rows], (observation, mask))  # type: ignore[misc]
            outputs.append(vars(self._call(seen, state, legal, rows)))
        place = np.zeros(self._batch, np.int64)
        place[np.concatenate(calls)] = np.arange(sum(map(len, calls)))
        joined = (np.concatenate(parts)[place] for parts in zip(*map(leaves, outputs), strict=True))
        return Output(**with_leaves(outputs[0], joined))

    def _call(
        self, observation: Observation, state: State, mask: np.ndarray | None, rows: np.ndarray
    ) -> Output:
        """Steps the policy from those rows of the state, and checks what it returns."""
        assert self._form
        with self._calling():
            try:
                result = self._policy.step(observation, self._form.to_policy(state, rows), mask)
            except _BAD_VALUES as error:
                raise AgentFailed(f"the agent failed: {described(error)}.") from error
            if not (isinstance(result, tuple) and len(result) in (2, 3)):
                raise self._error("should return the pair (action, state) from step()")
            action, next_state, *extras = result
            logits, value = self._logits_and_value(len(rows), *extras)
            if action is not None or logits is None:  # else the runner chooses from the logits
                action = self._checked_action(to_numpy(action), len(rows))
            return Output(self._form.from_policy(next_state, rows), logits, action, value)

    def _form_of_state(self, batch: int) -> ArrayState | PytreeState:
        """Picks the simplest form that fits the policy's state."""
        initial_state = self._policy.initial_state
        axis = getattr(self._policy, "batch_axis", None)
        if not (axis is None or (isinstance(axis, int) and axis >= 0)):
            raise self._error(f"should have a batch_axis of 0 or more, but it is {axis!r}")
        size = None
        if self.module is None and any(map(is_from_jax, reachable(self._policy))):
            size = compiled_batch_size(self._task.observation_space)
        elif all(map(_is_batched_array, leaves(state := initial_state(batch)))):
            return ArrayState(initial_state, axis, batch)
        elif any(map(is_from_jax, reachable(state))):
            size = compiled_batch_size(self._task.observation_space)
        form = PytreeState(initial_state, axis, size)
        form.manual_seed(self._seed)
        return form

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """Turns gradients off, if torch is in use; a policy can still ask for `torch.enable_grad`.
        An error about its state gets its name."""
        try:
            with sys.modules["torch"].no_grad() if "torch" in sys.modules else nullcontext():
                yield
        except BadState as error:
            raise self._error(str(error)) from None

    def _checked_action(self, action: np.ndarray, batch: int) -> np.ndarray:
        """The policy's actions in the runner's form. Raises for a wrong shape or type."""
        actions = self._task.actions
        shape = (batch, *(actions.space.shape or ()))
        dtype_kinds, noun = (
            ("iub", "whole-number actions") if actions.counts else ("iuf", "actions")
        )
        if action.shape != shape or action.dtype.kind not in dtype_kinds:
            raise self._error(
                f"should give {noun} of shape {shape} for {actions.space}, but gave "
                f"{action.dtype} of shape {action.shape}"
            )
        return actions.from_env(action)

    def _logits_and_value(
        self, batch: int, extras: Any = None
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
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
            if values.size != batch * width:
                wanted = (batch, width)
                raise self._error(f"should give {key} of shape {wanted}, not {values.shape}")
            return values.reshape(batch, width).astype(float)

        actions = self._task.actions
        logits = checked_array("logits", actions.size) if actions.single else None
        value = checked_array("value", 1)
        return logits, None if value is None else value[:, 0]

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


def _is_batched_array(leaf: Any) -> bool:
    return (isinstance(leaf, np.ndarray) or is_tensor(leaf)) and leaf.ndim > 0
