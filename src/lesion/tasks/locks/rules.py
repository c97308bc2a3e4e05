"""The locks task's rules, for a batch of episodes."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import model_validator

from lesion.study.fields import Count, Index, KeyMistake
from lesion.tasks.base import Batch, Cue, Frame, Outcome
from lesion.tasks.dungeon import room
from lesion.tasks.dungeon.certificate import certify
from lesion.tasks.dungeon.layout import Layout
from lesion.tasks.dungeon.task import DungeonTask
from lesion.tasks.dungeon.walk import Walk
from lesion.tasks.locks.generator import generate, most_locks

KEY_REWARD, ROOM_REWARD = 0.1, 0.05
LARGEST = 16


class Locks(DungeonTask):
    """Escape from an unseen tree of rooms. Each lock lies on the way out, and its key before it.

    Observation: the dungeon's 58 room flags, with the last move among them.
    Actions: the dungeon's; the mask leaves the open passages and those whose key is in hand.
    Rewards: 1 for the exit, 0.1 for a key, 0.05 for a new room.
    Endings: the exit, or the time limit.
    Metric: `efficiency`, the shortest solution's length over the steps taken; 0 for a failure.
    """

    size: Count = 4
    """Rooms along a side."""
    locks: Index = 1
    time_limit: Count | None = None
    """By default 2 × rooms × (locks + 1), which lets a wall-follower finish."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if not 2 <= self.size <= LARGEST:
            raise KeyMistake(("size",), f"should be from 2 to {LARGEST}, but is {self.size}.")
        if self.locks > most_locks(self.size):
            raise KeyMistake(
                ("locks",),
                f"a dungeon of size {self.size} takes 0 to {most_locks(self.size)} locks; "
                f"{self.locks} need size {self.locks // 2 + 2}, and the largest is {LARGEST}.",
            )
        return self

    @property
    def metrics(self) -> Sequence[str]:
        return ("efficiency",)

    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> "Escapes":
        limit = self.time_limit or 2 * self.size**2 * (self.locks + 1)
        return Escapes(generate(seeds, self.size, self.locks), limit)


class Escapes(Batch):
    def __init__(self, layout: Layout, time_limit: int) -> None:
        """Raises Unsolvable for a layout that has no certificate."""
        self._rows = np.arange(len(layout.start))
        self.cues = [None] * len(self._rows)
        self.certificates = [certify(layout, row) for row in self._rows.tolist()]
        self._shortest = np.array([len(moves) for moves in self.certificates])
        self.walk, self._limit = Walk(layout), time_limit
        self._visited = np.arange(layout.keys.shape[1]) == layout.start[:, None]
        self._steps = np.zeros(len(self._rows), np.int64)

    def observe(self) -> Frame:
        here = self.walk.room()
        return Frame(room.encode(here), room.possible_actions(here))

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        self.walk.move(actions, active)
        self._steps = self._steps + active
        place = self.walk.place
        escaped, new = place == self.walk.layout.exit, ~self._visited[self._rows, place]
        self._visited[self._rows, place] = True
        reward = escaped + KEY_REWARD * self.walk.found_key + ROOM_REWARD * new
        efficiency = escaped * self._shortest / np.maximum(self._steps, 1)
        cut = ~escaped & (self._steps >= self._limit)
        return Outcome(reward, escaped, cut, escaped, {"efficiency": efficiency})
