"""Steps of an agent's own play, with what probes for variables are fitted and scored on."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, prod
from typing import Self

import numpy as np
from gymnasium import spaces

from lesion.errors import Unavailable
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.lab import Lab
from lesion.experiments.offline.recording import (
    Recorded,
    Steps,
    donor_rows,
    first_episodes,
    stride_for,
)
from lesion.experiments.offline.variables import Coding, VariableLog
from lesion.tasks.parts import Part
from lesion.tasks.spaces import Flattener, parts_of

_MOST_EPISODES, _ROWS, _FEWEST_ROWS, _MOST_NUMBERS = 400, 3000, 600, 4_000_000
_MOST_UNITS, _MOST_SEEN = 32_768, 1024


@dataclass(frozen=True)
class Samples:
    """Every array has a row for each of the recording's sampled steps."""

    split: EpisodeSet
    recorded: Recorded
    log: VariableLog

    @classmethod
    def of(cls, lab: Lab, split: EpisodeSet, site: str) -> Self:
        """Plays the first episodes of one of the lab's splits."""
        split = first_episodes(split, _MOST_EPISODES)
        if len(split.schedule) < 2:
            raise Unavailable("a probe needs two episodes or more in each split.")
        size = len(lab.test.state_columns.get(site, ()))
        size = size or prod(split.runner.submodules.shapes.get(site, ()))
        if size > _MOST_UNITS:
            raise Unavailable(f"{site} has {size:,} numbers; a probe takes up to {_MOST_UNITS:,}.")
        rows = np.clip(_MOST_NUMBERS / max(1, size), _FEWEST_ROWS, _ROWS)
        stride = stride_for(split, lab.test.control, rows)
        log = VariableLog(
            split, Recorded(split.runner, len(split.schedule), None, stride).is_sampled
        )
        return cls(split, Recorded.of(split, site, stride, [log.hook]), log)

    @property
    def at(self) -> Steps:
        return self.recorded.sampled

    @cached_property
    def site(self) -> np.ndarray:
        """[row, number]"""
        return numbers_of(self.recorded, self.at)

    @cached_property
    def seen(self) -> np.ndarray:
        """[row, number]: the current observation."""
        return self.part(Part(), self.at, _MOST_SEEN)

    @cached_property
    def donors(self) -> tuple[np.ndarray, np.ndarray]:
        """See `donor_rows`."""
        return donor_rows(self.at)

    def codings(self) -> dict[str, Coding]:
        """Of the variables that are not constant here."""
        names = [name for name in self.log.values if name not in self.log.constant()]
        return {name: Coding(self.log.column(name, *self.at)) for name in names}

    def targets(self, codings: dict[str, Coding]) -> dict[str, np.ndarray]:
        return {name: one.encode(self.log.column(name, *self.at)) for name, one in codings.items()}

    def part(self, part: Part, at: Steps, most: int) -> np.ndarray:
        """[row, number]: a part of the observations there, with a large image pooled."""
        columns = []
        for name, space in part.arrays(self.split.runner.task.observation_space).items():
            values = self.recorded.arrays[name].read(*at)
            if isinstance(space, spaces.Box):
                columns.append(_pooled(values[part.index], most))
                continue
            if isinstance(space, spaces.MultiDiscrete):
                counts, starts = (x[None][part.index][0] for x in (space.nvec, space.start))
                space = spaces.MultiDiscrete(np.ravel(counts), start=np.ravel(starts))
            flat = Flattener(parts_of(space)["observation"])(values[part.index])
            columns.append(flat[:, np.sort(np.argsort(-flat.std(axis=0), kind="stable")[:most])])
        return np.hstack(columns)


def numbers_of(recorded: Recorded, at: Steps) -> np.ndarray:
    """[row, number]: the recorded site. An agent may mark what it lacks by NaN or infinity."""
    values = recorded.site.read(*at).reshape(len(at.steps), -1).astype(float)
    return np.nan_to_num(values, posinf=0, neginf=0)


def _pooled(values: np.ndarray, most: int) -> np.ndarray:
    """Sums over blocks, which halve the longest axis until there are few enough."""
    sizes = list(values.shape[1:])
    while prod(sizes) > most:
        sizes[int(np.argmax(sizes))] = ceil(max(sizes) / 2)
    for axis, size in enumerate(sizes, 1):
        if size < values.shape[axis]:
            starts = np.arange(size) * values.shape[axis] // size
            values = np.add.reduceat(values, starts, axis, dtype=np.float32)
    return values.reshape(len(values), -1).astype(np.float32)
