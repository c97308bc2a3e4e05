"""The effect of swaps at each lag, estimated from as many as a budget allows."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from gymnasium import spaces

from lesion import chance
from lesion.agents.base import to_numpy
from lesion.agents.hooks import FLATTENED, Hook
from lesion.errors import Unavailable
from lesion.experiments.offline.recording import Recorded
from lesion.experiments.offline.rerun import Offline, Windows, at_start
from lesion.experiments.offline.swaps import Swaps
from lesion.tasks.parts import Part
from lesion.tasks.trees import leaves

_DENSE = 8  # beyond this lag, each doubling follows half as many swaps
_NUDGE = 0.01


@dataclass(frozen=True)
class LagSums:
    """For one part, each episode's sum over its steps [episode, lag]."""

    changes: np.ndarray
    between: np.ndarray
    doubt: np.ndarray
    """[lag]: what a change that the sample missed would add, so that 0 has an interval too."""

    def shares(self) -> np.ndarray:
        """[lag]: the effect over all steps, of which few may have a long lag."""
        return self.changes.sum(axis=0) / self.between[:, 0].sum()


@dataclass(frozen=True)
class _Sample:
    """The swaps that a budget of steps allows. Each is followed to a lag with a known chance, by
    which its change is divided (Horvitz and Thompson, 1952)."""

    every: Swaps
    rates: np.ndarray
    """[swap]: the chance of following it to the lag `_DENSE`, before it is capped at 1."""
    rows: np.ndarray
    windows: Windows
    lags: int

    @classmethod
    def of(cls, offline: Offline, swaps: Swaps, lags: int, budget: float) -> "_Sample":
        whole = offline.windows(swaps.at, lags + 1).lengths
        draws = chance.uniform("profile", swaps.part, *swaps.at)
        # What an episode begins with is often what is remembered longest.
        rates = np.where(swaps.at.steps, 1, max(1, offline.recorded.lengths.mean() / 4))
        rates, lengths, found = rates.astype(float), whole.copy(), np.unique(swaps.part)
        for own in (swaps.part == number for number in found):
            # Bisects on the logarithm of a factor on the rates, until the windows fit the budget.
            low, high, odds = -30.0, 10.0, rates[own] / draws[own]
            for _ in range(14):
                middle = (low + high) / 2
                fits = _followed(odds * 2**middle, whole[own]).sum() <= budget / len(found)
                low, high = (middle, high) if fits else (low, middle)
            rates[own], lengths[own] = rates[own] * 2**low, _followed(odds * 2**low, whole[own])
        windows = offline.to_last_choice(Windows(swaps.at, lengths))
        rows = np.flatnonzero(windows.lengths)
        return cls(swaps, rates, rows, windows.take(rows), lags)

    @property
    def swaps(self) -> Swaps:
        return self.every.take(self.rows)

    def sums(self, offline: Offline, distances: np.ndarray) -> dict[int, LagSums]:
        """By part, from the `distances` [window, lag]."""
        recorded, at, typical = offline.recorded, self.every.at, offline.typical
        later = np.cumsum(offline.between[:, ::-1], axis=1)[:, ::-1][:, : self.lags + 1]
        lags = np.arange(later.shape[1])
        thinning = _DENSE / 2 ** np.ceil(np.log2(np.maximum(lags, _DENSE)))
        strides = np.where(at.steps, recorded.stride, 1)
        found = {}
        for number in np.unique(self.every.part).tolist():
            own, changes = self.every.part == number, np.zeros(later.shape)
            rows, seen = self.rows[own[self.rows]], distances[own[self.rows]]
            chances = np.minimum(1, self.rates[rows, None] * thinning[: seen.shape[1]])
            weighted = seen * strides[rows, None] / chances
            np.add.at(changes[:, : seen.shape[1]], at.episodes[rows], weighted)
            heaviest = strides[own].max() / np.minimum(1, self.rates[own].min() * thinning)
            # A missed change is as large as any seen at half the lag or more, if there was one.
            largest = np.pad(seen.max(axis=0, initial=0), (0, len(lags)))
            largest = np.maximum.accumulate(largest[::-1])[::-1][lags // 2]
            sizes = np.where(largest, np.minimum(largest, typical), typical)
            found[number] = LagSums(changes, later, sizes * heaviest)
        return found


def _followed(odds: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The length of each window, for a rate that is `odds` times its draw."""
    doublings = np.frexp(np.clip(odds, 1, 2**10))[1] - 1  # ⌊log₂⌋
    return np.minimum(whole, 1 + (_DENSE << doublings)) * (odds > 1)


def effects(offline: Offline, swaps: Swaps, lags: int, budget: float) -> dict[int, LagSums]:
    """By part, for about a `budget` of the agent's steps."""
    sample = _Sample.of(offline, swaps, lags, budget)
    return sample.sums(offline, offline.distances(sample.windows, edit=sample.swaps.edit))


def gradients(swaps: Swaps, lags: int, budget: float) -> dict[int, LagSums]:
    """The same to first order. A finite difference needs only outputs that are numbers."""
    recorded, agent = swaps.recorded, swaps.recorded.runner.agent
    first = recorded.sampled.take(np.arange(1))
    if recorded.runner.task.actions.counts and recorded.output(first).logits is None:
        return {}
    flattens = agent.flattened(recorded.observation(first)) is not None
    movable = [n for n, part in enumerate(swaps.parts) if flattens or _is_real(recorded, part)]
    offline = Offline(recorded, smooth=True)
    sample = _Sample.of(offline, swaps.take(np.isin(swaps.part, movable)), lags, budget)
    own = sample.swaps

    def nudge(values: np.ndarray, rows: np.ndarray, lag: int) -> np.ndarray:
        swapped = agent.flattened(own.edit(recorded.observation(own.at.take(rows)), rows))
        return values + _NUDGE * (swapped - values)

    with suppress(Unavailable):  # it takes no pixels as floats, or its outputs never vary
        if flattens:
            changes = offline.distances(sample.windows, [Hook(FLATTENED, at_start, nudge)])
        else:
            changes = offline.distances(sample.windows, edit=partial(own.edit, share=_NUDGE))
        return sample.sums(offline, changes / _NUDGE)
    return {}


def _is_real(recorded: Recorded, part: Part) -> bool:
    """Whether it can be moved by a little. Pixels can, for a torch module that stores none."""
    rounds = any(to_numpy(leaf).dtype.kind != "f" for leaf in leaves(recorded.state_like))
    kinds = "f" if rounds or recorded.runner.agent.module is None else "fu"
    arrays = part.arrays(recorded.runner.task.observation_space).values()
    return all(isinstance(one, spaces.Box) and np.dtype(one.dtype).kind in kinds for one in arrays)
