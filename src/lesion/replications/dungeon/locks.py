"""The locks task: seeded tree-shaped dungeons, with locks on the one path from start to exit."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import model_validator

from lesion import Batch, Count, Cue, Frame, Index, KeyMistake, LesionError, Outcome, chance
from lesion.replications.dungeon import room
from lesion.replications.dungeon.drawing import Map
from lesion.replications.dungeon.layout import Layout, Walk, grow_tree
from lesion.replications.dungeon.room import NOTHING
from lesion.replications.dungeon.task import DungeonEnv, DungeonTask, true_map

KEY_REWARD, ROOM_REWARD = 0.1, 0.05
LARGEST = 16  # rooms along a side


class Locks(DungeonTask):
    """Escape from an unseen tree of rooms. Each lock lies on the way out, and its key before it.

    Observation: the dungeon's 58 room flags; the last move's are 0 without `last_move`.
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
    last_move: bool = True
    """Whether the observation shows the last move. That is enough memory to follow a wall."""
    answers: bool = False
    """Give a wall-follower's move as each step's answer, to imitate. Unlike a shortest solution,
    it follows from what the agent has seen."""

    @model_validator(mode="after")
    def _check_options(self) -> Self:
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
        return Escapes(generate(seeds, self.size, self.locks), limit, self.last_move, self.answers)


class Escapes(Batch):
    """Episodes of `Locks`, and in `solutions` a shortest list of moves for each."""

    def __init__(
        self, layout: Layout, time_limit: int, last_move: bool = True, answers: bool = False
    ) -> None:
        """Raises Unsolvable for a layout whose exit cannot be reached."""
        self._rows = np.arange(len(layout.start))
        self.cues = [None] * len(self._rows)
        self.solutions = [shortest_solution(layout, row) for row in self._rows.tolist()]
        self._shortest = np.array([len(moves) for moves in self.solutions])
        self.walk, self._limit = Walk(layout), time_limit
        self._shows_move, self._answers = last_move, answers
        self._visited = np.arange(layout.keys.shape[1]) == layout.start[:, None]
        self._steps = np.zeros(len(self._rows), np.int64)

    def observe(self) -> Frame:
        here = self.walk.room()
        possible = room.possible_actions(here)
        answer = _wall_followers_move(possible, here.last_move) if self._answers else None
        if not self._shows_move:
            here = replace(here, last_move=np.full_like(here.last_move, NOTHING))
        return Frame(room.encode(here), possible, answer=answer)

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        self.walk.move(actions, active)
        self._steps = self._steps + active
        place = self.walk.place
        escaped = place == self.walk.layout.exit
        new = ~self._visited[self._rows, place]
        self._visited[self._rows, place] = True
        reward = escaped + KEY_REWARD * self.walk.found_key + ROOM_REWARD * new
        efficiency = escaped * self._shortest / np.maximum(self._steps, 1)
        cut = ~escaped & (self._steps >= self._limit)
        return Outcome(reward, escaped, cut, escaped, {"efficiency": efficiency})


def _wall_followers_move(possible: np.ndarray, heading: np.ndarray) -> np.ndarray:
    """Returns the first possible move out of right, ahead, left and back."""
    ways = (heading[:, None] + 1 - np.arange(4)) % 4
    return ways[np.arange(len(ways)), np.take_along_axis(possible, ways, 1).argmax(axis=1)]


class LocksEnv(DungeonEnv[Escapes]):
    """The Gymnasium form of `lesion/Locks-v0`."""

    rules = Locks

    def world(self) -> Map:
        return true_map(self.batch.walk)


def most_locks(size: int) -> int:
    """Returns how many locks fit into every dungeon of that size.

    From a corner, the farthest room is at least 2 (size − 1) passages away. The first passage
    stays open, so that the first key has a room besides the start.
    """
    return 2 * (size - 1) - 1


def generate(seeds: np.ndarray, size: int, locks: int) -> Layout:
    """Returns a dungeon for each seed, with the exit in its deepest room.

    Rooms are numbered in the order in which they were dug, so each comes after its parent.
    """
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
    guarded = np.sort(_shuffled_rooms("locks", seeds, on_path & (depths > 1))[:, :locks], axis=1)
    for lock, number in enumerate(guarded.T):
        layout.lock(rows, parents[rows, number], ways[rows, number], lock)
    behind = np.zeros_like(parents)  # how many locks lie between the start and each room
    for number in range(1, size * size):
        behind[:, number] = behind[rows, parents[:, number]] + (guarded == number).any(axis=1)
    for lock in range(locks):
        free = (behind <= lock) & (depths > 0) & (layout.keys == NOTHING)
        aside = free & ~on_path  # a key that needs a detour, if there is room for one
        choices = np.where(aside.any(axis=1, keepdims=True), aside, free)
        layout.keys[rows, _shuffled_rooms(f"key {lock}", seeds, choices)[:, 0]] = lock
    return layout


def _shuffled_rooms(name: str, seeds: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Returns the rooms [dungeon, room] in a random order, the allowed ones first."""
    draws = chance.uniform(name, seeds[:, None], np.arange(allowed.shape[1]))
    return (draws + ~allowed).argsort(axis=1)


class Unsolvable(LesionError):
    """No sequence of moves reaches the exit."""


def shortest_solution(layout: Layout, row: int) -> list[int]:
    """Returns the fewest moves that lead to the exit of the dungeon `row`, or raises Unsolvable. It
    searches breadth-first over (room, keys held, locks opened); the last two are bit sets."""
    neighbours, locks, keys = (
        a[row].tolist() for a in (layout.neighbours, layout.locks, layout.keys)
    )
    goal = int(layout.exit[row])

    def state_on_entering(place: int, held: int, opened: int) -> tuple[int, int, int]:
        found = 0 if keys[place] == NOTHING else 1 << keys[place]
        return place, (held | found) & ~opened, opened

    start = state_on_entering(int(layout.start[row]), 0, 0)
    queue: deque[tuple[tuple[int, int, int], list[int]]] = deque([(start, [])])
    seen = {start}
    while queue:
        (place, held, opened), moves = queue.popleft()
        if place == goal:
            return moves
        for way, (beyond, lock) in enumerate(zip(neighbours[place], locks[place], strict=True)):
            needed = 0 if lock == NOTHING else 1 << lock
            if beyond != NOTHING and not needed & ~(held | opened):
                state = state_on_entering(beyond, held, opened | needed)
                if state not in seen:
                    seen.add(state)
                    queue.append((state, [*moves, way]))
    raise Unsolvable("the dungeon's exit cannot be reached: a key lies behind its own lock.")
