"""Seeded tree-shaped dungeons, with locks on the one path from start to exit."""

import numpy as np

from lesion import chance
from lesion.tasks.dungeon.layout import Layout
from lesion.tasks.dungeon.room import NOTHING, OFFSETS, opposite


def most_locks(size: int) -> int:
    """From a corner, the farthest room is at least 2 (size − 1) passages away.

    The first passage stays open, so that the first key has a room besides the start.
    """
    return 2 * (size - 1) - 1


def generate(seeds: np.ndarray, size: int, locks: int) -> Layout:
    """Rooms are numbered in the order in which they were dug, so each comes after its parent."""
    layout, rows = Layout.unconnected(seeds, size * size), np.arange(len(seeds))
    parents, ways = _grow_tree(layout, seeds, size)
    depths = np.zeros_like(parents)
    for number in range(1, size * size):
        depths[:, number] = depths[rows, parents[:, number]] + 1
    layout.exit = depths.argmax(axis=1)
    on_path = np.arange(size * size) == layout.exit[:, None]
    for number in reversed(range(1, size * size)):
        on_path[rows, parents[:, number]] |= on_path[:, number]

    # Each lock guards the way into a room on the path; sorted, they come in the path's order.
    guarded = np.sort(_ranked("locks", seeds, on_path & (depths > 1))[:, :locks], axis=1)
    for lock, number in enumerate(guarded.T):
        layout.lock(rows, parents[rows, number], ways[rows, number], lock)
    behind = np.zeros_like(parents)  # how many locks lie between the start and each room
    for number in range(1, size * size):
        behind[:, number] = behind[rows, parents[:, number]] + (guarded == number).any(axis=1)
    for lock in range(locks):
        free = (behind <= lock) & (depths > 0) & (layout.keys == NOTHING)
        aside = free & ~on_path  # a key that needs a detour, if there is room for one
        choices = np.where(aside.any(axis=1, keepdims=True), aside, free)
        layout.keys[rows, _ranked(f"key {lock}", seeds, choices)[:, 0]] = lock
    return layout


def _grow_tree(layout: Layout, seeds: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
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


def _ranked(name: str, seeds: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The rooms in a random order, the allowed ones first."""
    draws = chance.uniform(name, seeds[:, None], np.arange(allowed.shape[1]))
    return (draws + ~allowed).argsort(axis=1)
