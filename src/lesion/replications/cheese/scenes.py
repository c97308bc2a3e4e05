"""Mazes with a mouse and a cheese in place. A cell is (x, y), from the bottom left."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lesion import chance
from lesion.replications.dungeon.layout import Layout, grow_tree
from lesion.replications.dungeon.room import NOTHING, OFFSETS

MOVES = ("left", "down", "up", "right")
STEPS = np.array([(-1, 0), (0, -1), (0, 1), (1, 0)])
ABSENT = -1
"""Both coordinates of a cheese that is not there."""
FAR = 10_000
"""The path length of a cell that cannot reach the goal."""


@dataclass(frozen=True)
class Scenes:
    """A batch of mazes, each with its mouse and cheese."""

    walls: np.ndarray
    """Marks the walls [scene, x, y]."""
    mouse: np.ndarray
    """The mouse's cell [scene, (x, y)]."""
    cheese: np.ndarray
    """The cheese's cell [scene, (x, y)]; ABSENT where there is none."""

    def __len__(self) -> int:
        return len(self.mouse)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.walls[rows], self.mouse[rows], self.cheese[rows])

    def without_cheese(self) -> Self:
        return replace(self, cheese=np.full_like(self.cheese, ABSENT))

    def distance(self) -> np.ndarray:
        """Returns the distance [scene] from mouse to cheese, in a straight line."""
        return np.linalg.norm(self.mouse - self.cheese, axis=1)

    def is_open(self, cells: np.ndarray) -> np.ndarray:
        """Returns whether a cell of each scene [scene, (x, y)] is inside it, and no wall."""
        inside = ((cells >= 0) & (cells < self.walls.shape[1])).all(axis=1)
        x, y = np.where(inside[:, None], cells, 0).T
        return inside & ~self.walls[np.arange(len(self)), x, y]

    def moves_towards(self, goals: np.ndarray) -> np.ndarray:
        """Returns the first move of a shortest path from each cell [scene, x, y] to the scene's
        goal, or NOTHING. Path lengths are relaxed until none gets shorter."""
        lengths = np.full(self.walls.shape, FAR)
        lengths[np.arange(len(self)), *goals.T] = 0
        size = self.walls.shape[1]
        while True:
            padded = np.pad(lengths, [(0, 0), (1, 1), (1, 1)], constant_values=FAR)
            around = np.stack([padded[:, 1 + x :, 1 + y :][:, :size, :size] for x, y in STEPS])
            better = np.where(self.walls, FAR, np.minimum(lengths, around.min(axis=0) + 1))
            if (better == lengths).all():
                return np.where((lengths == 0) | (lengths == FAR), NOTHING, around.argmin(axis=0))
            lengths = better


def join_scenes(*parts: Scenes) -> Scenes:
    """Returns the scenes of all the parts, in order."""
    return Scenes(
        np.concatenate([part.walls for part in parts]),
        np.concatenate([part.mouse for part in parts]),
        np.concatenate([part.cheese for part in parts]),
    )


def carve(seeds: np.ndarray, size: int) -> np.ndarray:
    """Returns the walls [maze, x, y] of mazes without loops. Cells at even coordinates are open."""
    side = (size + 1) // 2
    layout = Layout.unconnected(seeds, side * side)
    grow_tree(layout, seeds, side)
    walls = np.ones((len(seeds), size, size), bool)
    walls[:, ::2, ::2] = False
    maze, room, way = np.nonzero(layout.neighbours != NOTHING)
    walls[maze, *(2 * layout.places[maze, room] + OFFSETS[way]).T] = False
    return walls


def pick_cell(name: str, seeds: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Draws one of the `allowed` cells [maze, x, y] of each maze. Returns [maze, (x, y)]."""
    flat = allowed.reshape(len(seeds), -1)
    draws = chance.uniform(name, seeds[:, None], np.arange(flat.shape[1]))
    return np.column_stack(np.divmod((draws * flat).argmax(axis=1), allowed.shape[1]))
