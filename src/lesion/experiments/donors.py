"""Donors: other episodes whose values are patched into a fork."""

from collections import defaultdict
from typing import Literal

import numpy as np

from lesion import chance
from lesion.experiments.abilities import Unavailable
from lesion.experiments.bench import Bench, Reading
from lesion.experiments.timing import Timing
from lesion.rollout.hooks import Hook
from lesion.rollout.schedule import Schedule

DonorKind = Literal["twin", "same", "other"]


class Donors:
    """A donor for each episode of `bench`. It plays its own episode, and is aligned by event."""

    def __init__(self, bench: Bench, kind: DonorKind, site: str, timing: Timing) -> None:
        self._by_step = timing.by_step
        if kind == "twin":
            self._bench, usable = _twins(bench)
            self._rows = np.arange(len(usable))
        else:
            self._bench, self._rows = bench, _partners(bench, same=kind == "same")
            usable = self._rows >= 0
        self._readings = self._read(site, timing)
        self.usable = usable & (timing.first(self._bench.control)[self._rows] >= 0)
        """Which episodes have a donor with the right cue that reaches the event."""

    def choices(self) -> np.ndarray:
        return self._bench.control.choices()[self._rows]

    def values(self, own: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        """The donors' values; an episode that outlives its donor keeps its `own`."""
        reading, rows = self._readings[step if self._by_step else 0], self._rows[episodes]
        result, found = own.copy(), reading.found[rows]
        if found.any():
            result[found] = reading.values[rows[found]]
        return result

    def _read(self, site: str, timing: Timing) -> dict[int, Reading]:
        readings: dict[int, Reading] = defaultdict(lambda: Reading(len(self._rows)))

        def keep(values: np.ndarray, episodes: np.ndarray, step: int) -> None:
            readings[step if self._by_step else 0].keep(values, episodes, step)

        when = (timing if self._by_step else Timing(at=0)).firing(timing.first(self._bench.control))
        self._bench.observe([Hook(site, when, keep)])
        return readings


def other_labels(seeds: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """For each episode, the index of a cue other than its own; always the same one."""
    return (labels + 1 + chance.integers(count - 1, "twin", seeds)) % count


def _twins(bench: Bench) -> tuple[Bench, np.ndarray]:
    cues, seeds = bench.player.task.cues, bench.schedule.seeds
    wanted = other_labels(seeds, bench.labels, len(cues))
    twins = Bench(bench.player, Schedule(seeds, [cues[label] for label in wanted]))
    honoured = twins.labels == wanted
    if not honoured.any():
        raise Unavailable("the task ignores reset(options={'cue': …}), so it has no twins.")
    return twins, honoured


def _partners(bench: Bench, same: bool) -> np.ndarray:
    """For each episode, the row of another with the same or another cue, or −1."""
    labels, seeds = bench.labels, bench.schedule.seeds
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
