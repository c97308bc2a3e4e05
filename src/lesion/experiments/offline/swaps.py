"""Swaps of one part of one recorded observation for another episode's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from lesion.experiments.offline.recording import Recorded, Steps, donor_rows
from lesion.experiments.offline.rerun import Offline
from lesion.tasks.parts import Part
from lesion.tasks.spaces import Observation, edited, flat_size, values_of

ALIKE = "this part is the same in every episode at each step."
_NUMBERS_AT_ONCE = 5_000_000


@dataclass(frozen=True)
class Swaps:
    """Row i shows, at `at[i]`, the part `parts[part[i]]` of the observation at `donors[i]`."""

    recorded: Recorded
    parts: Sequence[Part]
    at: Steps
    donors: Steps
    part: np.ndarray

    @classmethod
    def of(cls, offline: Offline, parts: Sequence[Part]) -> Self:
        """One for each sampled step and each part that its donor has otherwise."""
        recorded = offline.recorded
        every, at = Steps(*recorded.played.nonzero()), recorded.sampled
        places = np.cumsum(recorded.played).reshape(recorded.played.shape) - 1
        donors = every.take(donor_rows(every)[0][places[at]])
        part, rows = np.nonzero(differing(recorded, parts, at, donors))
        return cls(recorded, parts, at.take(rows), donors.take(rows), part)

    def take(self, rows: np.ndarray) -> Self:
        at, donors = self.at.take(rows), self.donors.take(rows)
        return type(self)(self.recorded, self.parts, at, donors, self.part[rows])

    def edit(self, observation: Observation, rows: np.ndarray, share: float = 1) -> Observation:
        """The observations of these swaps, moved by that `share` of the way to their donors'."""
        space = self.recorded.runner.task.observation_space
        arrays, new = values_of(space, observation), dict[str, np.ndarray]()
        for number in np.unique(self.part[rows]):
            part, own = self.parts[number], np.flatnonzero(self.part[rows] == number)
            for name in part.arrays(space):
                if name not in new:
                    whole = share == 1 or arrays[name].dtype.kind == "f"
                    new[name] = arrays[name].copy() if whole else arrays[name].astype(np.float32)
                values = new[name][own]
                donor = self.recorded.arrays[name].read(*self.donors.take(rows[own]))[part.index]
                before = values[part.index]
                values[part.index] = donor if share == 1 else before + share * (donor - before)
                new[name][own] = values
        return edited(observation, {name: lambda _, x=x: x for name, x in new.items()})


def differing(recorded: Recorded, parts: Sequence[Part], at: Steps, donors: Steps) -> np.ndarray:
    """[part, row]: whether the donor's observation has that part otherwise."""
    space, count = recorded.runner.task.observation_space, len(at.steps)
    found = np.zeros((len(parts), count), bool)
    for rows in np.array_split(np.arange(count), 1 + count * flat_size(space) // _NUMBERS_AT_ONCE):
        differs = {
            name: tape.read(*at.take(rows)) != tape.read(*donors.take(rows))
            for name, tape in recorded.arrays.items()
        }
        for own, part in zip(found, parts, strict=True):
            for name in part.arrays(space):
                own[rows] |= differs[name][part.index].reshape(len(rows), -1).any(axis=1)
    return found
