"""Donors: other episodes whose values are patched into a fork."""

from typing import Any, Literal

import numpy as np

from lesion import chance
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.timing import RECALL, Timing

DonorKind = Literal["twin", "same", "other", "any"]


class Donors:
    """A donor for each episode of `split`. It plays its own episode, and is aligned by event.

    Where the timing repeats, a fork's k-th edit takes the donor's value at its own k-th.
    `part` is the index of what to take of the site, batch first.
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
        self._given, self._part = np.zeros(len(usable), np.int64), part
        self._tape, self._taken = self._split.record(site, timing)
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
        rows, turns = self._rows[episodes], self._given[episodes]
        if loop:
            turns = turns % np.maximum(self._taken[rows], 1)
        self._given[episodes] += 1
        return self._tape.replace(own, rows, turns, self._part)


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
