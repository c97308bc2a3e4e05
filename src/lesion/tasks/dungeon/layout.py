"""A dungeon's hidden truth: rooms, passages, locks and keys."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lesion import chance
from lesion.tasks.dungeon import room
from lesion.tasks.dungeon.room import NOTHING

Numbers = np.ndarray | int


@dataclass
class Layout:
    """A batch of dungeons. Key i opens lock i; NOTHING marks a wall, or no lock or key."""

    neighbours: np.ndarray
    """[dungeon, room, direction]: the room that a passage leads to."""
    locks: np.ndarray
    """[dungeon, room, direction]: the lock on that passage, the same from both sides."""
    keys: np.ndarray
    """[dungeon, room]"""
    decor: np.ndarray
    """[dungeon, room, 3]"""
    places: np.ndarray
    """[dungeon, room, (x, y)], for drawing."""
    start: np.ndarray
    exit: np.ndarray

    @classmethod
    def unconnected(cls, seeds: np.ndarray, rooms: int) -> Self:
        count = len(seeds)
        identities = chance.bits("decor", seeds[:, None], np.arange(rooms)).ravel()
        return cls(
            neighbours=np.full((count, rooms, 4), NOTHING),
            locks=np.full((count, rooms, 4), NOTHING),
            keys=np.full((count, rooms), NOTHING),
            decor=room.draw_decor(identities).reshape(count, rooms, -1),
            places=np.zeros((count, rooms, 2), np.int64),
            start=np.zeros(count, np.int64),
            exit=np.zeros(count, np.int64),
        )

    def dig(self, rows: np.ndarray, old: Numbers, way: Numbers, new: Numbers) -> None:
        """In each of `rows`, put room `new` beside room `old`, in the direction `way`."""
        self.neighbours[rows, old, way] = new
        self.neighbours[rows, new, room.opposite(np.asarray(way))] = old
        self.places[rows, new] = self.places[rows, old] + room.OFFSETS[way]

    def lock(self, rows: np.ndarray, place: np.ndarray, way: np.ndarray, number: int) -> None:
        self.locks[rows, place, way] = number
        self.locks[rows, self.neighbours[rows, place, way], room.opposite(way)] = number
