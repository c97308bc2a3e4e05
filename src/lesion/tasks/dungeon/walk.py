"""Walking through a batch of dungeons. A key is taken on entering, and spent on its lock."""

import numpy as np

from lesion.tasks.dungeon import room
from lesion.tasks.dungeon.layout import Layout
from lesion.tasks.dungeon.room import NOTHING


class Walk:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._rows = np.arange(len(layout.start))
        self.place = layout.start.copy()
        self.last_move = np.full(len(self._rows), NOTHING)
        self.held = np.zeros(len(self._rows), np.int64)
        """A bit for each key in hand."""
        self.opened = np.zeros_like(self.held)
        self.found_key = np.zeros(len(self._rows), bool)
        """Whether the last move picked one up."""

    def room(self) -> room.Room:
        """All that can be perceived, and the only way from the layout to an observation."""
        shut = _bits(self.layout.locks[self._rows, self.place]) & ~self.opened[:, None]
        return room.Room(
            passages=self.layout.neighbours[self._rows, self.place] != NOTHING,
            last_move=self.last_move,
            decor=self.layout.decor[self._rows, self.place],
            locked=shut != 0,
            unlockable=shut & self.held[:, None] != 0,
            key=self.found_key,
            holds_key=self.held != 0,
            exit=self.place == self.layout.exit,
        )

    def move(self, actions: np.ndarray, active: np.ndarray) -> None:
        """An action that is no possible move wastes the step."""
        way = actions % len(room.DIRECTIONS)
        beyond = self.layout.neighbours[self._rows, self.place, way]
        lock = _bits(self.layout.locks[self._rows, self.place, way])
        barred = (beyond == NOTHING) | (lock & ~(self.held | self.opened) != 0)
        moving = active & (way == actions) & ~barred
        self.opened = self.opened | lock * moving
        self.place = np.where(moving, beyond, self.place)
        self.last_move = np.where(active, np.where(moving, way, NOTHING), self.last_move)
        new = _bits(self.layout.keys[self._rows, self.place]) & ~(self.held | self.opened)
        self.found_key = np.where(active, new != 0, self.found_key)
        self.held = (self.held | new) & ~self.opened


def _bits(numbers: np.ndarray) -> np.ndarray:
    return np.where(numbers == NOTHING, 0, 1 << np.maximum(numbers, 0))
