"""Hooks: the one way to read or edit what passes through an agent, at a named site."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from lesion.tasks.base import Frame

POLICY = "logits"
"""A site of every agent that gives logits."""
ARRIVAL = "arrival"
"""As the site `observation`, with its parts, but before a frame stack takes the observation in."""
REMEMBERED = "remembered"
"""As `arrival`, but only the next state takes an edit in: the action is of the true observation."""
FLATTENED = "flattened"
"""In the networks trained here: the observation as numbers, with categories made one-hot."""
TRANSITION = "transition"
"""The end of a step. Its value, which is only read, is the whole batch's `Transition`."""
HookFn = Callable[[np.ndarray, np.ndarray, int], np.ndarray | None]
"""(values [row, …], their episodes [row], the step) → new values, or None to leave them."""
Value = TypeVar("Value")


@dataclass(frozen=True)
class StepContext:
    """One step of a batch. Its arrays have a row for each of the batch's episodes."""

    step: int
    episodes: np.ndarray
    """Each row's place in the whole schedule."""
    active: np.ndarray
    frame: Frame
    legal: np.ndarray
    """The frame's mask, or else all true."""


@dataclass(frozen=True)
class Hook:
    """Calls `fn` on the value of `site`, in the rows of each step that `when` marks."""

    site: str
    when: Callable[[StepContext], np.ndarray]
    fn: HookFn

    @classmethod
    def always(cls, site: str, fn: Callable[[Any, np.ndarray, int], np.ndarray | None]) -> Self:
        """A hook that fires in every episode, at every step."""
        return cls(site, lambda context: context.active, fn)


class StepHooks:
    """The hooks that fire at one step. An agent passes each site's value through it."""

    def __init__(self, hooks: Sequence[Hook] = (), context: StepContext | None = None) -> None:
        self._context = context
        self.firing: dict[str, list[tuple[HookFn, np.ndarray]]] = {}
        """By site, each hook's function and rows, in their order."""
        for hook in hooks:
            assert context
            rows = hook.when(context) & context.active
            if rows.any():
                self.firing.setdefault(hook.site, []).append((hook.fn, rows))

    def __bool__(self) -> bool:
        return bool(self.firing)

    def __call__(self, site: str, value: Value) -> Value:
        """The value [batch, …], an array or a tensor, as the site's hooks leave it."""
        if site not in self.firing:
            return value
        if isinstance(value, np.ndarray):
            return self._run(self.firing[site], value)  # type: ignore[return-value]
        tensor: Any = value
        edited = self._run(self.firing[site], tensor.numpy(force=True).copy(order="K"))
        return sys.modules["torch"].as_tensor(edited, device=tensor.device)

    def of_rows(self, rows: np.ndarray) -> "StepHooks":
        """The hooks for those rows of the batch, which must include all the rows in which they
        fire."""
        assert self._context
        part = StepHooks(context=replace(self._context, episodes=self._context.episodes[rows]))
        part.firing = {
            site: [(fn, fired[rows]) for fn, fired in chain] for site, chain in self.firing.items()
        }
        return part

    def pop(self, site: str) -> Callable[[np.ndarray], np.ndarray]:
        """Removes a site's hooks, and returns a function that applies them. The runner does so for
        the sites outside the agent."""
        return partial(self._run, self.firing.pop(site))

    def _run(self, chain: list[tuple[HookFn, np.ndarray]], values: np.ndarray) -> np.ndarray:
        """Applies each hook of `chain` to its rows of `values`, in place, and returns `values`."""
        assert self._context
        for fn, rows in chain:
            new = fn(values[rows], self._context.episodes[rows], self._context.step)
            if new is not None:
                values[rows] = new
        return values


NO_HOOKS = StepHooks()
