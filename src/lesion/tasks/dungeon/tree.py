"""A random spanning tree over a square of rooms."""

import numpy as np

from lesion import chance
from lesion.tasks.dungeon.layout import Layout
from lesion.tasks.dungeon.room import NOTHING, OFFSETS, opposite


def grow_tree(layout: Layout, seeds: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Prim's algorithm on random weights, from a corner. Returns each room's parent and way in."""
    count, rooms, rows = len(seeds), size * size, np.arange(len(seeds))
    parents, ways = np.zeros((2, count, rooms), np.int64)
    layout.places[:, 0] = (size - 1) * chance.integers(2, "corner", seeds[:, None], np.arange(2))
    numbers = np.full((count, size + 2, size + 2), NOTHING)  # by place, with a border
    free = np.tile(np.pad(np.ones((size, size), bool), 1), (count, 1, 1))
    weights = chance.uniform("passages", seeds[:, None], np.arange(rooms * 4)).reshape(
        count, rooms, 4
    )
    frontier = np.full((count, rooms, 4), np.inf)
    for number in range(rooms):
        if number:
            parents[:, number], ways[:, number] = np.divmod(
                frontier.reshape(count, -1).argmin(1), 4
            )
            layout.dig(rows, parents[:, number], ways[:, number], number)
        x, y = layout.places[:, number].T + 1
        numbers[rows, x, y], free[rows, x, y] = number, False
        for way, (dx, dy) in enumerate(OFFSETS):
            frontier[:, number, way] = np.where(
                free[rows, x + dx, y + dy], weights[:, number, way], np.inf
            )
            dug = numbers[rows, x + dx, y + dy] != NOTHING
            frontier[rows[dug], numbers[rows, x + dx, y + dy][dug], opposite(np.array(way))] = (
                np.inf
            )
    return parents, ways
