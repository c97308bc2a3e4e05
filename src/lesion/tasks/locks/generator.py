"""Seeded tree-shaped dungeons, with locks on the one path from start to exit."""

import numpy as np

from lesion import chance
from lesion.tasks.dungeon.layout import Layout
from lesion.tasks.dungeon.room import NOTHING
from lesion.tasks.dungeon.tree import grow_tree


def most_locks(size: int) -> int:
    """From a corner, the farthest room is at least 2 (size − 1) passages away.

    The first passage stays open, so that the first key has a room besides the start.
    """
    return 2 * (size - 1) - 1


def generate(seeds: np.ndarray, size: int, locks: int) -> Layout:
    """Rooms are numbered in the order in which they were dug, so each comes after its parent."""
    layout, rows = Layout.unconnected(seeds, size * size), np.arange(len(seeds))
    parents, ways = grow_tree(layout, seeds, size)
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


def _ranked(name: str, seeds: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The rooms in a random order, the allowed ones first."""
    draws = chance.uniform(name, seeds[:, None], np.arange(allowed.shape[1]))
    return (draws + ~allowed).argsort(axis=1)
