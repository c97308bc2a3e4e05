"""`Timing`: the steps of an episode at which a hook fires. `CueSteps`: those that show the cue."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lesion.agents.hooks import Hook, StepContext
from lesion.rollout.trace import NEVER, Trace


@dataclass(frozen=True)
class Timing:
    """Exactly one field is set. `at: 8` means the state that enters decision 8, counted from 0."""

    at: int | str | None = None
    """Fires once: at a step, at a share of the episode like `50%`, at `decision` or `recall`."""
    every: int | None = None
    """Fires at each multiple of this many steps, but not at step 0."""
    during: str | None = None
    """Fires at `all` steps, or at each `decision`."""

    @property
    def waits_for_decision(self) -> bool:
        return "decision" in (self.at, self.during)

    def first(self, trace: Trace) -> np.ndarray:
        """Returns the first step at which it fires in each episode [episode], or NEVER."""
        if self.waits_for_decision:
            return trace.decision
        if self.at == "recall":
            return trace.recall
        if isinstance(self.at, str):
            steps = np.floor(trace.length * float(self.at.rstrip("%")) / 100).astype(np.int64)
            return np.minimum(steps, trace.length - 1)
        step = self.at or self.every or 0
        return np.where(step < trace.length, step, NEVER)

    def firing(self, first: np.ndarray) -> Callable[[StepContext], np.ndarray]:
        """Returns a hook's `when`, for episodes that start firing at the steps `first`."""

        def when(context: StepContext) -> np.ndarray:
            start = first[context.episodes]
            if self.at is not None:
                return start == context.step
            started = (start != NEVER) & (start <= context.step)
            if self.during == "decision":
                deciding = context.frame.decision
                return started & (False if deciding is None else deciding)
            return started & (context.step % (self.every or 1) == 0)

        return when


DECISION = Timing(at="decision")
RECALL = Timing(at="recall")
"""The first decision from memory, or else the last decision. Only the verdicts can name it."""


class CueSteps:
    """Notes which steps of a play show the cue. Put its `hook` before those that ask it."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._shown: dict[int, np.ndarray] = {}
        # A hook's `when` is shown the whole frame, so that does the work; it marks no row.
        self.hook = Hook("", self._note, lambda values, episodes, step: None)

    def in_window(self, episodes: np.ndarray, step: int, window: int) -> np.ndarray:
        """Marks which of the `window` steps before `step` showed it [episode, oldest first]."""
        blank = np.zeros(self._count, bool)
        slots = [self._shown.get(past, blank)[episodes] for past in range(step - window, step)]
        return np.stack(slots, axis=1)

    def _note(self, context: StepContext) -> np.ndarray:
        if context.frame.cue_visible is not None:
            shown = self._shown.setdefault(context.step, np.zeros(self._count, bool))
            shown[context.episodes] = context.frame.cue_visible
        return np.zeros_like(context.active)
