"""Shares the effect of patching a whole site out among its units, on recorded observations.

A unit's share is its Shapley value: what patching it adds, on average over the sets of other units
that are patched with it. So units that stand in for one another, or act only together, count too.
It is estimated by Owen's (1972) sampling: each trial patches every unit with one chance q, and

    share of unit j = E[(y − E[y | q]) (z_j − q) / (q (1 − q))],

where z_j is 1 if j was patched, and y is the trial's effect as a share of the whole site's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lesion import chance
from lesion.agents.hooks import Hook
from lesion.experiments.offline.rerun import Offline, Windows, at_start
from lesion.experiments.units import by_unit

_CHANCES = np.arange(0.05, 1, 0.1)
_MOST_DRAWS, _LARGEST_RATIO = 30_000_000, 4
_SUBSPACE_UNITS, _MOST_TARGETS = 512, 512


def step_budget(row_size: int, singly: bool) -> float:
    """How many of the agent's steps a ranking may take, if so many numbers go into each."""
    return float(np.clip(1e8 / row_size, 20_000, 160_000)) / (8 if singly else 1)


@dataclass(frozen=True)
class Patches:
    """Windows at whose start a site's `own` value [window, …] can be replaced with a `donor`'s."""

    offline: Offline
    site: str
    windows: Windows
    own: np.ndarray
    donor: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        own, donor = self.own[rows], self.donor[rows]
        return type(self)(self.offline, self.site, self.windows.take(rows), own, donor)

    @cached_property
    def differs(self) -> np.ndarray:
        """[window, unit]"""
        return (np.nan_to_num(by_unit(self.donor - self.own)) != 0).any(axis=2)

    @cached_property
    def whole(self) -> np.ndarray:
        """[window, lag]: the change of action when all units are replaced."""
        return self.distances(lambda values, rows: self.donor[rows])

    def distances(self, edit: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """The same for any edit of (values, their windows)."""
        hook = Hook(self.site, at_start, lambda values, rows, _: edit(values, rows))
        return self.offline.distances(self.windows, [hook])

    def with_effect(self) -> Self:
        """The windows in which replacing all changes an action, each cut once that is over."""
        sums = self.whole.cumsum(axis=1)
        lengths = 1 + (sums >= 0.95 * sums[:, -1:]).argmax(axis=1)
        cut = type(self)(
            self.offline, self.site, Windows(self.windows.start, lengths), self.own, self.donor
        )
        return cut.take(np.flatnonzero(sums[:, -1]))


def patched(values: np.ndarray, donor: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """`values` [row, …] with the donor's in the units that are `chosen` [row, unit]."""
    return np.where(chosen[..., None], by_unit(donor), by_unit(values)).reshape(values.shape)


class Attribution:
    """Spends a `budget` of the agent's steps on trials, in `patches` that all have an effect."""

    def __init__(self, patches: Patches, budget: float) -> None:
        self._patches, offline = patches, patches.offline
        whole, units = patches.whole.sum(axis=1, dtype=float) + 1e-12, patches.differs.shape[1]
        odds, draws = whole / whole.sum(), chance.generator("attribution", patches.site)
        count = int(np.clip(budget / (odds @ patches.windows.lengths), 100, _MOST_DRAWS // units))
        self._of = draws.choice(len(whole), count, p=odds)
        classes = np.arange(count) % len(_CHANCES)
        q = _CHANCES[classes]
        self._chosen = draws.random((count, units), np.float32) < q[:, None]

        def hook_fn(values: np.ndarray, rows: np.ndarray, lag: int) -> np.ndarray:
            return patched(values, patches.donor[self._of[rows]], self._chosen[rows])

        windows, ratios = patches.windows.take(self._of), np.zeros(count)
        self._changes: list[tuple[np.ndarray, np.ndarray]] = []
        for rows, change in offline.changes(windows, [Hook(patches.site, at_start, hook_fn)]):
            ratios[rows] = offline.distance(change).sum(axis=1) / whole[self._of[rows]]
            self._changes.append((rows, change.reshape(len(rows), -1)[:, :_MOST_TARGETS]))
        ratios = np.minimum(ratios, _LARGEST_RATIO)
        self._surplus = ratios - (np.bincount(classes, ratios) / np.bincount(classes))[classes]
        # A unit that the donor has alike adds nothing, and would add only noise.
        lean = (self._chosen - q[:, None].astype(np.float32)) * patches.differs[self._of]
        self.shares: np.ndarray = (self._surplus / (q * (1 - q))).astype(np.float32) @ lean / count
        """[unit]"""
        self.order = np.lexsort((~patches.differs.any(axis=0), -self.shares.round(9)))
        """The units, from the largest share."""

    def subspaces(self) -> "Candidates":
        """Three guesses at the directions that actions depend on: those along which they change,
        those along which a move has much effect, and those of most variance."""
        patches = self._patches
        change = np.nan_to_num(patches.donor - patches.own).reshape(len(patches.own), -1)
        size = change.shape[1] // len(self.order)
        columns = (self.order[:, None] * size + np.arange(size)).ravel()
        columns = columns[change[:, columns].any(axis=0)][:_SUBSPACE_UNITS]
        spread = np.sqrt(np.square(change[:, columns], dtype=float).mean(axis=0))
        change = change[:, columns] / spread
        moves = change[self._of] * self._chosen[:, columns // size]
        width = max(one.shape[1] for _, one in self._changes)
        pull = sum(
            np.pad(moves[rows].T @ one, [(0, 0), (0, width - one.shape[1])])
            for rows, one in self._changes
        )
        slopes = np.linalg.solve(moves.T @ moves + 1e-3 * len(moves) * np.eye(len(columns)), pull)
        tables = slopes @ slopes.T, (moves.T * self._surplus) @ moves, change.T @ change
        return Candidates(columns, spread, [np.linalg.eigh(x)[1][:, ::-1] for x in tables])


@dataclass(frozen=True)
class Candidates:
    """Orthonormal `bases` [column, rank] of some `columns` of a flat site, scaled by `spread`."""

    columns: np.ndarray
    spread: np.ndarray
    bases: list[np.ndarray]

    def patched(self, values: np.ndarray, donor: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """`values` [row, …] with the donor's in the span of `basis`."""
        flat = values.reshape(len(values), -1).astype(float)
        change = (donor.reshape(flat.shape) - flat)[:, self.columns] / self.spread
        flat[:, self.columns] += np.nan_to_num(change) @ basis @ basis.T * self.spread
        return flat.reshape(values.shape)

    def best(self, patches: Patches, rank: int) -> np.ndarray:
        """The basis of that rank whose patching changes the actions most."""

        def effect(basis: np.ndarray) -> float:
            changes = patches.distances(lambda x, rows: self.patched(x, patches.donor[rows], basis))
            return float(changes.sum())

        return max((basis[:, :rank] for basis in self.bases), key=effect)
