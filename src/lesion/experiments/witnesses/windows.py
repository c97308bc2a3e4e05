"""Finds the shortest window of its past with which an agent does as well, and the fewest parts of
the observation that this window has to hold."""

from collections.abc import Iterator, Sequence

import numpy as np

from lesion.agents.hooks import Hook, StepContext
from lesion.errors import Unavailable
from lesion.experiments.interventions.window import LONGEST_WINDOW, RecentPast
from lesion.experiments.witnesses.search import Attempt, Search
from lesion.results.witnesses import MOST_PART_SETS, WindowPick
from lesion.rollout.runner import Runner
from lesion.tasks.parts import joined_masks
from lesion.tasks.spaces import flat_size

SETTLED = WindowPick(k=0, settle=4)
# The ways to deny an agent its past, the cheapest first.
_NO_PAST = (
    WindowPick(k=0),
    WindowPick(k=0, from_mean=True),
    SETTLED,
    WindowPick(k=0, from_mean=True, settle=4),
    WindowPick(k=0, settle=16),
)
_SETTLES = (0, 4)
_PRECISION = 8  # the shortest window is found to within one part in so many
_MOST_KEPT_NUMBERS = 2**21  # of one episode's window, since a whole batch of them is in memory


def window_hooks(runner: Runner, window: WindowPick, mean_state: np.ndarray | None) -> list[Hook]:
    """Returns the hooks that leave the agent only that window, at every step of one play."""
    kept = None if window.parts is None else joined_masks(runner.task, window.parts)
    fresh = mean_state if window.from_mean else None
    past = RecentPast(runner, window.k, window.settle, fresh, kept)
    task = runner.task

    def matters(context: StepContext) -> np.ndarray:
        """A window's state is built anew at each step, so a forced move can do without it."""
        return task.actions.leaves_choice(context.legal) | (not task.enforces_mask)

    return past.hooks(matters)


class WindowSearch:
    """Picks windows. Each of its searches stops once it has cost `effort` plays."""

    def __init__(self, search: Search, effort: int) -> None:
        self._search, self._effort = search, effort
        self.mean_state = search.sample.states.mean(axis=0)
        self._failed_parts: list[list[str]] = []
        self._stop = 0.0
        """The search's count of plays at which the present search for parts has to end."""
        self.too_short = -1
        """The longest window so far with which the agent did clearly worse."""

    def no_past(self) -> WindowPick:
        """Returns the gentlest way of denying the agent its past."""
        return self._best(_NO_PAST)

    def shortest(self) -> WindowPick:
        """Returns the shortest window from 1 that does as well: it doubles k until one does, and
        then halves the gap. Raises Unavailable if the effort or the memory runs out first."""
        search = self._search
        stop = search.plays + self._effort
        whole = int(search.lengths.max()) - 1  # a window this long holds the whole episode
        longest = min(
            LONGEST_WINDOW, _MOST_KEPT_NUMBERS // flat_size(search.task.observation_space)
        )
        failed, best = 0, self._of_length(1)
        while not best.passed:
            failed, k = best.k, min(2 * best.k, whole, longest)
            if k <= failed or search.plays + self._cost(WindowPick(k=k)) > stop:
                raise Unavailable(
                    f"no window of up to {failed} steps did as well, and a longer one would take "
                    "more than witnesses.effort or the memory allows."
                )
            best = self._of_length(k)
        while best.k - failed > max(1, best.k // _PRECISION) and search.plays < stop:
            k = (failed + best.k) // 2
            settles = _SETTLES if k < _PRECISION else [best.settle]  # long windows are slow
            middle = self._of_length(k, settles)
            if middle.passed:
                best = middle
            else:
                failed = middle.k
        return best

    def fewest_parts(self, window: WindowPick, everything: list[str]) -> list[WindowPick]:
        """Returns the window with the fewest parts that does as well, and then any others, each of
        which does without one of those parts. It drops one part at a time, from the last."""
        if window.k == 0:
            return [window.model_copy(update={"parts": []})]
        self._stop = self._search.plays + self._effort
        fewest = self._thinned(window, everything, everything)
        sets = [fewest, *self._substitutes(window, fewest, everything)]
        return [window.model_copy(update={"parts": parts}) for parts in sets[:MOST_PART_SETS]]

    def _substitutes(
        self, window: WindowPick, fewest: list[str], everything: list[str]
    ) -> Iterator[list[str]]:
        """Yields, for each of the `fewest` parts that others can stand in for, a set without it."""
        dropped = [part for part in everything if part not in fewest]
        for part in fewest if dropped else ():
            others = [other for other in everything if other != part]
            if self._parts_pass(window, others):
                yield self._thinned(window, others, dropped)

    def _thinned(self, window: WindowPick, parts: list[str], droppable: list[str]) -> list[str]:
        for part in reversed(droppable):
            others = [other for other in parts if other != part]
            if self._parts_pass(window, others):
                parts = others
        return parts

    def _parts_pass(self, window: WindowPick, parts: list[str]) -> bool:
        if self._search.plays >= self._stop or parts in self._failed_parts:
            return False
        passed = self._attempt(window.model_copy(update={"parts": parts})).passed
        if not passed:
            self._failed_parts.append(parts)
        return passed

    def _of_length(self, k: int, settles: Sequence[int] = _SETTLES) -> WindowPick:
        return self._best([WindowPick(k=k, settle=settle) for settle in settles])

    def _best(self, windows: Sequence[WindowPick]) -> WindowPick:
        """Returns the first of these equally long windows that passes, or else the best."""
        attempts = []
        for window in windows:
            attempts.append(self._attempt(window))
            if attempts[-1].passed:
                return window
        if all(attempt.clearly_worse for attempt in attempts):
            self.too_short = max(self.too_short, windows[0].k)
        best = windows[int(np.argmin([attempt.loss for attempt in attempts]))]
        return best.model_copy(update={"passed": False})

    def _attempt(self, window: WindowPick) -> Attempt:
        return self._search.attempt(
            lambda: window_hooks(self._search.runner, window, self.mean_state),
            cost=self._cost(window),
        )

    def _cost(self, window: WindowPick) -> float:
        """Returns the mean number of the agent's steps that each step of an episode takes."""
        lengths = self._search.lengths
        again = np.maximum(lengths - window.k, 0) * (window.k + window.settle)
        if window.parts is not None:  # then a window that is not yet full is run again too
            again = again + np.minimum(lengths, window.k) ** 2 // 2
        return float(1 + again.sum() / lengths.sum())
