"""Donors: other episodes whose values are patched into a fork."""

from collections import defaultdict
from typing import Any, Literal

import numpy as np

from lesion import chance
from lesion.agents.hooks import Hook
from lesion.experiments.abilities import Unavailable
from lesion.experiments.episodes import Activations, EpisodeSet
from lesion.experiments.timing import RECALL, Timing

DonorKind = Literal["twin", "same", "other", "any"]
_MOST_BYTES = 1_000_000_000


class Donors:
    """A donor for each episode of `split`. It plays its own episode, and is aligned by event.

    Where the timing repeats, a fork's k-th edit takes the donor's value at its own k-th.
    `part` is the index of what to keep of the site, batch first.
    """

    def __init__(
        self, split: EpisodeSet, kind: DonorKind, site: str, timing: Timing, part: Any = ...
    ) -> None:
        if kind == "twin":
            self._split, usable = split.twins, split.true_twins()
            self._rows = np.arange(len(usable))
        else:
            moment = RECALL if timing.at is None else timing
            labels = split.labels_at(moment.first(split.control))
            labels = np.zeros_like(labels) if kind == "any" else labels
            self._split, self._rows = split, partners(labels, split.schedule.seeds, kind != "other")
            usable = self._rows >= 0
        self._taken, self._given = np.zeros((2, len(usable)), np.int64)
        self._readings = self._read(site, timing, part)
        self.usable = usable & (timing.first(self._split.control)[self._rows] >= 0)
        """Which episodes have a donor with the right cue that reaches the event."""

    def choices(self) -> np.ndarray:
        return self._split.control.choices()[self._rows]

    def values(
        self, own: np.ndarray, episodes: np.ndarray, step: int, loop: bool = False
    ) -> np.ndarray:
        """The donors' next values, for one fork.

        An episode that outlasts its donor keeps its `own`, or with `loop` starts the donor over.
        """
        result, rows, turns = own.copy(), self._rows[episodes], self._given[episodes]
        if loop:
            turns = turns % np.maximum(self._taken[rows], 1)
        for turn in self._readings.keys() & set(turns):
            found = (turns == turn) & self._readings[turn].found[rows]
            result[found] = self._readings[turn].values[rows[found]]
        self._given[episodes] += 1
        return result

    def _read(self, site: str, timing: Timing, part: Any) -> dict[int, Activations]:
        if timing.at is not None and part is ...:
            (reading,) = self._split.read(site, [timing])
            self._taken += reading.found
            return {0: reading}
        readings: dict[int, Activations] = defaultdict(lambda: Activations(len(self._rows)))

        def keep(values: np.ndarray, episodes: np.ndarray, step: int) -> None:
            values, turns = values[part], self._taken[episodes]
            for turn in np.unique(turns):
                readings[turn].keep(values[turns == turn], episodes[turns == turn], step)
            self._taken[episodes] += 1
            if self._taken.sum() * values[:1].nbytes > _MOST_BYTES:
                raise Unavailable("the donors' values would fill over 1 GB; use fewer episodes.")

        self._split.observe([Hook(site, timing.firing(timing.first(self._split.control)), keep)])
        return readings


def partners(labels: np.ndarray, seeds: np.ndarray, same: bool) -> np.ndarray:
    """For each episode, the row of another with the same or another label, or −1."""
    partners = np.full(len(labels), -1)
    for label in np.unique(labels):
        own = np.flatnonzero(labels == label)
        others = np.flatnonzero(labels != label)
        if same and len(own) > 1:
            shift = 1 + chance.integers(len(own) - 1, "donor", seeds[own])
            partners[own] = own[(np.arange(len(own)) + shift) % len(own)]
        elif not same and len(others):
            partners[own] = others[chance.integers(len(others), "donor", seeds[own])]
    return partners
