"""Which episodes to play: seeds, each with the cue to ask for."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from lesion.tasks.base import Cue, Task


@dataclass(frozen=True)
class Schedule:
    seeds: np.ndarray
    cues: list[Cue]

    @classmethod
    def balanced(cls, task: Task, seeds: Iterable[int]) -> Self:
        """Consecutive seeds take the cues in turn, so any range of them is balanced."""
        array = np.fromiter(seeds, np.int64)
        cues = task.cues or [None]
        return cls(array, [cues[seed % len(cues)] for seed in array])

    @classmethod
    def for_testing(cls, task: Task, seeds: Iterable[int]) -> Self:
        """Balanced, unless that would make the score another than the task's own odds give."""
        schedule = cls.balanced(task, seeds)
        return cls(schedule.seeds, [None] * len(schedule)) if task.uneven_cues else schedule

    def __len__(self) -> int:
        return len(self.seeds)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.seeds[rows], [self.cues[row] for row in rows])
