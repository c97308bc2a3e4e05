"""Proof that a dungeon can be solved: its shortest solution."""

from collections import deque

from lesion.errors import LesionError
from lesion.tasks.dungeon.layout import Layout
from lesion.tasks.dungeon.room import NOTHING


class Unsolvable(LesionError):
    """No sequence of moves reaches the exit."""


def certify(layout: Layout, row: int) -> list[int]:
    """The moves, by breadth-first search over (position, inventory, opened locks)."""
    neighbours, locks, keys = (
        a[row].tolist() for a in (layout.neighbours, layout.locks, layout.keys)
    )
    goal = int(layout.exit[row])

    def entering(place: int, held: int, opened: int) -> tuple[int, int, int]:
        found = 0 if keys[place] == NOTHING else 1 << keys[place]
        return place, (held | found) & ~opened, opened

    start = entering(int(layout.start[row]), 0, 0)
    queue: deque[tuple[tuple[int, int, int], list[int]]] = deque([(start, [])])
    seen = {start}
    while queue:
        (place, held, opened), moves = queue.popleft()
        if place == goal:
            return moves
        for way, (beyond, lock) in enumerate(zip(neighbours[place], locks[place], strict=True)):
            needed = 0 if lock == NOTHING else 1 << lock
            if beyond != NOTHING and not needed & ~(held | opened):
                state = entering(beyond, held, opened | needed)
                if state not in seen:
                    seen.add(state)
                    queue.append((state, [*moves, way]))
    raise Unsolvable("the dungeon's exit cannot be reached: a key lies behind its own lock.")
