"""Swaps one part of one recorded observation for another episode's, and follows the effect.

A lag counts the steps since the swap, and a window is the steps over which one swap is followed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from gymnasium import spaces

from lesion import chance
from lesion.agents.hooks import FLATTENED, Hook
from lesion.errors import Unavailable
from lesion.experiments.offline.recording import Recording, Steps
from lesion.experiments.offline.rerun import OfflineRunner, Windows, at_start
from lesion.methods import lags
from lesion.methods.donors import step_donors
from lesion.tasks.parts import Part
from lesion.tasks.spaces import Observation, flat_size, values_of, with_arrays
from lesion.tasks.trees import leaves, to_numpy

_NUMBERS_AT_ONCE = 5_000_000
_FINITE_DIFFERENCE = 0.01  # of the way to the donor's observation


@dataclass(frozen=True)
class Swaps:
    """Swap i shows, at the step `at[i]`, the part `parts[part_index[i]]` of `donors[i]`."""

    recording: Recording
    parts: Sequence[Part]
    at: Steps
    donors: Steps
    part_index: np.ndarray

    @classmethod
    def of(cls, recording: Recording, parts: Sequence[Part]) -> Self:
        """Returns a swap for each sampled step, and each part in which its donor differs."""
        every_step, at = recording.every_step, recording.sampled
        row_of_step = np.cumsum(recording.played).reshape(recording.played.shape) - 1
        donor_rows, _ = step_donors(*every_step)
        donors = every_step.take(donor_rows[row_of_step[at]])
        part_index, rows = np.nonzero(parts_differ(recording, parts, at, donors))
        return cls(recording, parts, at.take(rows), donors.take(rows), part_index)

    def take(self, rows: np.ndarray) -> Self:
        at, donors = self.at.take(rows), self.donors.take(rows)
        return replace(self, at=at, donors=donors, part_index=self.part_index[rows])

    def edit(self, observation: Observation, rows: np.ndarray, share: float = 1) -> Observation:
        """Returns the observations of these swaps, moved by `share` of the way to their donors'."""
        space = self.recording.runner.task.observation_space
        arrays = values_of(space, observation)
        edited: dict[str, np.ndarray] = {}
        for index in np.unique(self.part_index[rows]):
            part = self.parts[index]
            of_part = np.flatnonzero(self.part_index[rows] == index)
            donors = self.donors.take(rows[of_part])
            for name in part.arrays(space):
                if name not in edited:
                    fits = share == 1 or arrays[name].dtype.kind == "f"
                    edited[name] = arrays[name].copy() if fits else arrays[name].astype(np.float32)
                values = edited[name][of_part]
                donor = self.recording.seen[name].read(*donors)[part.index]
                before = values[part.index]
                values[part.index] = donor if share == 1 else before + share * (donor - before)
                edited[name][of_part] = values
        return with_arrays(observation, edited)


def parts_differ(
    recording: Recording, parts: Sequence[Part], at: Steps, donors: Steps
) -> np.ndarray:
    """Returns whether each part differs between the steps `at` and their `donors` [part, row]."""
    space, count = recording.runner.task.observation_space, len(at.steps)
    differs = np.zeros((len(parts), count), bool)
    for rows in np.array_split(np.arange(count), 1 + count * flat_size(space) // _NUMBERS_AT_ONCE):
        unequal = {
            name: store.read(*at.take(rows)) != store.read(*donors.take(rows))
            for name, store in recording.seen.items()
        }
        for index, part in enumerate(parts):
            for name in part.arrays(space):
                differs[index, rows] |= unequal[name][part.index].reshape(len(rows), -1).any(axis=1)
    return differs


@dataclass(frozen=True)
class LagSums:
    """The effect of swapping one part, at each lag."""

    changes: np.ndarray
    """The changes of action, summed over each episode's swaps [episode, lag]."""
    donor_distances: np.ndarray
    """The distances to another episode's actions, summed over the same steps [episode, lag]."""
    missed: np.ndarray
    """What a change that the sample missed would add [lag], so that 0 has an interval too."""

    def shares(self) -> np.ndarray:
        """Returns the effect [lag] relative to all steps, of which few may have a long lag."""
        return self.changes.sum(axis=0) / self.donor_distances[:, 0].sum()


def swap_effects(
    offline: OfflineRunner, swaps: Swaps, most_lag: int, budget: float
) -> dict[int, LagSums]:
    """Returns the effects by each part's index, from about a `budget` of the agent's steps."""
    sample = _Sample(offline, swaps, most_lag, budget)
    return sample.sums(offline.distances(sample.windows, edit=sample.swaps.edit))


def swap_gradients(swaps: Swaps, most_lag: int, budget: float) -> dict[int, LagSums]:
    """Returns the `swap_effects` to first order, for the parts that have a gradient.

    It takes a finite difference, for which the agent need only give logits or continuous actions.
    """
    recording, agent = swaps.recording, swaps.recording.runner.agent
    first_step = recording.sampled.take(np.arange(1))
    if recording.runner.task.actions.counts and recording.output(first_step).logits is None:
        return {}
    has_flattened_site = agent.flattened(recording.observation(first_step)) is not None
    movable = [
        index
        for index, part in enumerate(swaps.parts)
        if has_flattened_site or _is_continuous(recording, part)
    ]
    offline = OfflineRunner(recording, smooth=True)
    sample = _Sample(offline, swaps.take(np.isin(swaps.part_index, movable)), most_lag, budget)

    def nudge(values: np.ndarray, rows: np.ndarray, lag: int) -> np.ndarray:
        """Moves the flattened observation a little towards the swapped one."""
        observation = recording.observation(sample.swaps.at.take(rows))
        swapped = agent.flattened(sample.swaps.edit(observation, rows))
        return values + _FINITE_DIFFERENCE * (swapped - values)

    try:
        if has_flattened_site:
            changes = offline.distances(sample.windows, [Hook(FLATTENED, at_start, nudge)])
        else:
            edit = partial(sample.swaps.edit, share=_FINITE_DIFFERENCE)
            changes = offline.distances(sample.windows, edit=edit)
        return sample.sums(changes / _FINITE_DIFFERENCE)
    except Unavailable:  # the agent takes no pixels as floats, or its outputs never vary
        return {}


def _is_continuous(recording: Recording, part: Part) -> bool:
    """Whether the part can be moved by a little. Pixels can, for a torch module that stores no
    whole numbers in its state."""
    floats_only = all(to_numpy(leaf).dtype.kind == "f" for leaf in leaves(recording.example_state))
    kinds = "fu" if floats_only and recording.runner.agent.module is not None else "f"
    return all(
        isinstance(space, spaces.Box) and np.dtype(space.dtype).kind in kinds
        for space in part.arrays(recording.runner.task.observation_space).values()
    )


class _Sample:
    """The `swaps` that a budget of steps allows, and the `windows` over which they are followed.

    Each part gets an equal share of the budget. `lesion.methods.lags` describes the sampling.
    """

    def __init__(
        self, offline: OfflineRunner, all_swaps: Swaps, most_lag: int, budget: float
    ) -> None:
        self._offline, self._all_swaps, self._most_lag = offline, all_swaps, most_lag
        lengths = offline.windows(all_swaps.at, most_lag + 1).lengths
        draws = chance.uniform("profile", all_swaps.part_index, *all_swaps.at)
        # What an episode begins with is often what is remembered longest.
        first_step_rate = max(1, offline.recording.lengths.mean() / 4)
        self._rates = np.where(all_swaps.at.steps == 0, first_step_rate, 1.0)
        part_indices = np.unique(all_swaps.part_index)
        for index in part_indices:
            of_part = all_swaps.part_index == index
            odds = self._rates[of_part] / draws[of_part]
            factor = lags.scale_to_budget(odds, lengths[of_part], budget / len(part_indices))
            self._rates[of_part] *= factor
            lengths[of_part] = lags.window_lengths(odds * factor, lengths[of_part])
        windows = offline.cut_after_last_choice(Windows(all_swaps.at, lengths))
        self._rows = np.flatnonzero(windows.lengths)
        self.swaps, self.windows = all_swaps.take(self._rows), windows.take(self._rows)

    def sums(self, distances: np.ndarray) -> dict[int, LagSums]:
        """Returns the sums by each part's index, from the windows' `distances` [window, lag]."""
        offline, all_swaps = self._offline, self._all_swaps
        typical = offline.typical_distance
        from_each_step = np.cumsum(offline.donor_distances[:, ::-1], axis=1)[:, ::-1]
        totals = from_each_step[:, : self._most_lag + 1]
        thinning = lags.thinning(np.arange(totals.shape[1]))
        # The recording samples every first step, and one later step in each stride.
        strides = np.where(all_swaps.at.steps == 0, 1, offline.recording.stride)
        sums = {}
        for index in np.unique(all_swaps.part_index).tolist():
            of_part = all_swaps.part_index == index
            followed = of_part[self._rows]
            rows, effects = self._rows[followed], distances[followed]
            changes = lags.episode_sums(
                effects * strides[rows, None],
                self._rates[rows],
                all_swaps.at.episodes[rows],
                totals.shape,
            )
            lowest_chance = np.minimum(1, self._rates[of_part].min() * thinning)
            largest_weight = strides[of_part].max() / lowest_chance
            missed = lags.missed_effect(effects, typical, len(thinning)) * largest_weight
            sums[index] = LagSums(changes, totals, missed)
        return sums
