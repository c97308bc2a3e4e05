"""When in an episode something happens."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lesion.rollout.hooks import Now
from lesion.rollout.trace import NEVER, Trace


@dataclass(frozen=True)
class Timing:
    """Exactly one field is set. `at: 8` means the state that enters decision 8, counted from 0."""

    at: int | str | None = None
    every: int | None = None
    during: str | None = None

    def first(self, trace: Trace) -> np.ndarray:
        """The first step at which it fires in each episode, or NEVER."""
        if "decision" in (self.at, self.during):
            return trace.decision
        if self.at == "recall":
            return trace.recall
        if isinstance(self.at, str):
            steps = np.floor(trace.length * float(self.at.rstrip("%")) / 100).astype(np.int64)
            return np.minimum(steps, trace.length - 1)
        step = self.at or self.every or 0
        return np.where(step < trace.length, step, NEVER)

    def firing(self, first: np.ndarray) -> Callable[[Now], np.ndarray]:
        """A hook's `when`, for episodes that start firing at `first`."""

        def when(now: Now) -> np.ndarray:
            start = first[now.episodes]
            if self.at is not None:
                return start == now.step
            started = (start != NEVER) & (start <= now.step)
            if self.during == "decision":
                return started & (False if now.frame.decision is None else now.frame.decision)
            return started & (now.step % (self.every or 1) == 0)

        return when


DECISION = Timing(at="decision")
RECALL = Timing(at="recall")
"""See `Trace.recall`. It is the verdicts' own: a study cannot name it."""
