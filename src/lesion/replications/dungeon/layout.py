"""A dungeon's hidden truth (rooms, passages, locks and keys), and walking through it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lesion import chance
from lesion.replications.dungeon import room
from lesion.replications.dungeon.room import NOTHING, OFFSETS, opposite

Numbers = np.ndarray | int


@dataclass
class Layout:
    """A batch of dungeons. Key i opens lock i; NOTHING marks a wall, or no lock or key."""

    neighbours: np.ndarray
    """[dungeon, room, direction]: the room that a passage leads to."""
    locks: np.ndarray
    """[dungeon, room, direction]: the lock on that passage, the same from both sides."""
    keys: np.ndarray
    """[dungeon, room]: the key that lies there."""
    decor: np.ndarray
    """[dungeon, room, 3]: the floor, the walls and the sound."""
    places: np.ndarray
    """[dungeon, room, (x, y)], for drawing."""
    start: np.ndarray
    exit: np.ndarray

    @classmethod
    def unconnected(cls, seeds: np.ndarray, rooms: int) -> Self:
        """Returns a dungeon for each seed, whose rooms have their décor but no passages yet."""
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
        """In each of `rows`, puts room `new` beside room `old`, in the direction `way`."""
        self.neighbours[rows, old, way] = new
        self.neighbours[rows, new, room.opposite(np.asarray(way))] = old
        self.places[rows, new] = self.places[rows, old] + room.OFFSETS[way]

    def lock(self, rows: np.ndarray, place: np.ndarray, way: np.ndarray, number: int) -> None:
        """In each of `rows`, locks the passage that leaves room `place` in the direction `way`."""
        self.locks[rows, place, way] = number
        self.locks[rows, self.neighbours[rows, place, way], room.opposite(way)] = number


def grow_tree(layout: Layout, seeds: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Joins a square of rooms into a tree, by Prim's algorithm on random weights from a corner.

    Returns each room's parent, and the direction in which it lies from that [dungeon, room].
    """
    count, rooms = len(seeds), size * size
    rows = np.arange(count)
    parents, ways = np.zeros((2, count, rooms), np.int64)
    layout.places[:, 0] = (size - 1) * chance.integers(2, "corner", seeds[:, None], np.arange(2))
    numbers = np.full((count, size + 2, size + 2), NOTHING)  # by place, with a border
    free = np.tile(np.pad(np.ones((size, size), bool), 1), (count, 1, 1))
    weights = chance.uniform("passages", seeds[:, None, None], np.arange(rooms * 4).reshape(-1, 4))
    frontier = np.full((count, rooms, 4), np.inf)
    for number in range(rooms):
        if number:
            lightest = frontier.reshape(count, -1).argmin(1)
            parents[:, number], ways[:, number] = np.divmod(lightest, 4)
            layout.dig(rows, parents[:, number], ways[:, number], number)
        x, y = layout.places[:, number].T + 1
        numbers[rows, x, y] = number
        free[rows, x, y] = False
        for way, (dx, dy) in enumerate(OFFSETS):
            beyond, is_free = numbers[rows, x + dx, y + dy], free[rows, x + dx, y + dy]
            frontier[:, number, way] = np.where(is_free, weights[:, number, way], np.inf)
            dug = beyond != NOTHING
            frontier[rows[dug], beyond[dug], opposite(np.array(way))] = np.inf
    return parents, ways


class Walk:
    """An agent's place and keys in each dungeon of a layout."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._rows = np.arange(len(layout.start))
        self.place = layout.start.copy()
        self.last_move = np.full(len(self._rows), NOTHING)
        self.held = np.zeros(len(self._rows), np.int64)
        """A bit for each key in hand."""
        self.opened = np.zeros_like(self.held)
        """A bit for each lock that is open."""
        self.found_key = np.zeros(len(self._rows), bool)
        """Whether the last move picked up a key."""

    def room(self) -> room.Room:
        """Returns all that can be perceived. It is the only way from a layout to an observation."""
        shut = _bits(self.layout.locks[self._rows, self.place]) & ~self.opened[:, None]
        return room.Room(
            passages=self.layout.neighbours[self._rows, self.place] != NOTHING,
            last_move=self.last_move,
            decor=self.layout.decor[self._rows, self.place],
            locked=shut != 0,
            unlockable=(shut & self.held[:, None]) != 0,
            key=self.found_key,
            holds_key=self.held != 0,
            exit=self.place == self.layout.exit,
        )

    def move(self, actions: np.ndarray, active: np.ndarray) -> None:
        """Moves the `active` agents. An action that is no possible move wastes the step."""
        way = actions % len(room.DIRECTIONS)
        beyond = self.layout.neighbours[self._rows, self.place, way]
        lock = _bits(self.layout.locks[self._rows, self.place, way])
        barred = (beyond == NOTHING) | ((lock & ~(self.held | self.opened)) != 0)
        moving = active & (way == actions) & ~barred
        self.opened = self.opened | np.where(moving, lock, 0)
        self.place = np.where(moving, beyond, self.place)
        self.last_move = np.where(active, np.where(moving, way, NOTHING), self.last_move)
        new = _bits(self.layout.keys[self._rows, self.place]) & ~(self.held | self.opened)
        self.found_key = np.where(active, new != 0, self.found_key)
        self.held = (self.held | new) & ~self.opened


def _bits(numbers: np.ndarray) -> np.ndarray:
    """Returns the bit of each lock or key, and 0 for NOTHING."""
    return np.where(numbers == NOTHING, 0, 1 << np.maximum(numbers, 0))
