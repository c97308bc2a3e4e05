"""Finds a machine: a few prototypes, the nearest of which replaces the state at every step."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import pdist

from lesion.errors import Unavailable
from lesion.experiments.witnesses.search import Attempt, Search, after_the_start
from lesion.methods.prototypes import fit_reader, k_means, nearest, read_class
from lesion.results.witnesses import MOST_DRAWN
from lesion.rollout.trace import NEVER

_COUNTS = (2, 4, 8, 16, 32, 64)
_COUNTS_FOR_A_CHOICE, _MOST_CHOICES = (1, 2, 4, 8), 16
_MOST_UNITS = 16_384
_READER_ROUNDS, _CONTRAST = 12, 3
_COST = 3  # of a play, in steps of the agent: here it is the task that takes the time


@dataclass(frozen=True)
class Prototypes:
    """A machine's `states` [state, unit]. A distance divides each unit by its `scale` [unit].

    With a `reader` [state, unit + 1], the nearest state is the one that it scores highest."""

    states: np.ndarray
    scale: np.ndarray
    reader: np.ndarray | None = None

    def index_of(self, values: np.ndarray) -> np.ndarray:
        """Returns the number of the state that is nearest to each of `values` [row, unit]."""
        if self.reader is not None:
            return read_class(values / self.scale, self.reader)
        return nearest(values, self.states, self.scale)

    def snap(self, values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        """As a hook's function, returns the nearest state to each of `values` [row, unit]."""
        return self.states[self.index_of(values)]

    def only(self, kept: np.ndarray) -> Self:
        reader = None if self.reader is None else self.reader[kept]
        return replace(self, states=self.states[kept], reader=reader)


def find_machine(search: Search, effort: int) -> tuple[Prototypes, bool]:
    """Returns the fewest prototypes that were found to do as well, and true; or else the best that
    were tried, and false."""
    if search.state_size > _MOST_UNITS:
        raise Unavailable(
            f"a machine takes a state of up to {_MOST_UNITS:,} numbers, and this has "
            f"{search.state_size:,}."
        )
    ranges, largest = np.ptp(search.sample.states, axis=0), np.abs(search.sample.states).max(axis=0)
    scale = np.where(ranges > 1e-6 * largest, ranges, np.inf)
    prototypes, passed = _by_clustering(search, scale, search.plays + effort)
    if search.tells_decisions and not (passed and len(prototypes.states) <= MOST_DRAWN):
        for candidate in _with_readers(search, scale):
            if _attempt(search, candidate)[0].passed:
                return candidate, True
    return prototypes, passed


def _by_clustering(search: Search, scale: np.ndarray, stop: float) -> tuple[Prototypes, bool]:
    """The score is not monotone in the number of prototypes, so this takes enough to do as well,
    and then prunes them."""
    tried = []
    for prototypes in _candidates(search, scale):
        attempt, visits = _attempt(search, prototypes)
        if attempt.passed:
            return _pruned(search, prototypes, visits, stop), True
        tried.append((attempt.loss, prototypes))
    return min(tried, key=lambda pair: pair[0])[1], False


def _candidates(search: Search, scale: np.ndarray) -> Iterator[Prototypes]:
    """Yields sets of prototypes: the mean state; the means for each choice that the agent is about
    to make; and ever more by k-means, which alone would tell states apart by time and place."""
    states, choices = search.sample
    yield Prototypes(states.mean(axis=0, keepdims=True), scale)
    groups = np.unique(choices)
    for count in _COUNTS_FOR_A_CHOICE:
        if 1 < len(groups) <= min(_MOST_CHOICES, _COUNTS[-1] / count):
            means = [k_means(states[choices == choice], scale, count) for choice in groups]
            yield Prototypes(np.concatenate(means), scale)
    for count in _COUNTS:
        prototypes = k_means(states, scale, count)
        yield Prototypes(prototypes, scale)
        if len(prototypes) < count:  # the agent has no more states than these
            return


def _with_readers(search: Search, scale: np.ndarray) -> Iterator[Prototypes]:
    """Yields machines with a state for each choice, whose reader is refitted after each to the
    states that it met, as in DAgger.

    A state such as a Transformer's window keeps the cue in a place that moves. Its means then blur
    the cue, so they are pushed apart here, and plain distance is too blunt to read it."""
    states, choices = search.sample
    groups = np.setdiff1d(choices, NEVER)
    if not 1 < len(groups) <= MOST_DRAWN:
        return
    means = np.array([states[choices == choice].mean(axis=0) for choice in groups])
    centre = means.mean(axis=0)
    machine = Prototypes(centre + _CONTRAST * (means - centre), scale)
    for _ in range(_READER_ROUNDS):
        met = search.sample_under(machine.snap, 1 / _READER_ROUNDS)
        states, choices = np.concatenate([states, met.states]), np.append(choices, met.choices)
        known = np.isin(choices, groups)
        reader = fit_reader(states[known] / scale, choices[known, None] == groups)
        machine = replace(machine, reader=reader)
        yield machine


def _pruned(search: Search, prototypes: Prototypes, visits: np.ndarray, stop: float) -> Prototypes:
    """Makes the machine smaller for as long as it does as well. `visits` [state] counts the steps
    that began in each state."""
    while True:
        prototypes, visits = prototypes.only(visits > 0), visits[visits > 0]
        for smaller in _smaller(prototypes, visits):
            if search.plays > stop:
                return prototypes
            attempt, new_visits = _attempt(search, smaller)
            if attempt.passed:
                prototypes, visits = smaller, new_visits
                break
        else:
            return prototypes


def _smaller(prototypes: Prototypes, visits: np.ndarray) -> Iterator[Prototypes]:
    """Yields machines with fewer states: without a group of them, in groups that shrink to single
    ones and the least visited first; and then with two neighbours merged into their midpoint."""
    order, group = visits.argsort(kind="stable"), len(visits) // 2
    while group:
        for start in range(0, len(order), group):
            yield prototypes.only(np.sort(np.delete(order, slice(start, start + group))))
        group //= 2
    states = prototypes.states
    pairs = np.column_stack(np.triu_indices(len(states), 1))
    for pair in pairs[pdist(states / prototypes.scale).argsort(kind="stable")[: 2 * len(states)]]:
        merged = states[pair].mean(axis=0, keepdims=True)
        yield replace(prototypes, states=np.concatenate([np.delete(states, pair, axis=0), merged]))


def _attempt(search: Search, prototypes: Prototypes) -> tuple[Attempt, np.ndarray]:
    """Plays the machine, and returns how it did and how many steps began in each state."""
    visits = np.zeros(len(prototypes.states), np.int64)

    def snap(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        indices = prototypes.index_of(values)
        np.add.at(visits, indices, 1)
        return prototypes.states[indices]

    return search.attempt(lambda: [after_the_start(snap)], cost=_COST), visits
