"""Families of small tasks. What any network that solves one must remember follows from the task.

An episode is a generator. It yields what is seen and the action that pays 1 there, or None, and is
sent the action that was taken.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

Episode = Generator[tuple[list[float], int | None], int, None]
Rng = np.random.Generator
STEPS = 16


@dataclass(frozen=True)
class Family:
    """`script(rng, size)` makes an episode, and `sizes` are the values that networks meet in turn.

    `needed` are the channels whose past any solution needs, and `unneeded` those that tell nothing.
    `history` and `states` give, for a size, the fewest past steps and states that can solve it. A
    network has solved it if its mean return is at least `solved`, which no policy with less memory
    than that comes near.
    """

    script: Callable[[Rng, int], Episode]
    solved: float
    sizes: tuple[int, ...] = (0,)
    history: Callable[[int], int] = lambda size: 0
    states: Callable[[int], int] = lambda size: 1
    needed: tuple[int, ...] = ()
    unneeded: tuple[int, ...] = ()
    actions: int = 2
    held_out: bool = False
    """Whether it was written only after the method was frozen."""


def sign(rng: Rng) -> int:
    return 2 * int(rng.integers(2)) - 1


def echo(rng: Rng, lag: int) -> Episode:
    """Name the sign of `lag` steps ago. The other channel is noise."""
    signs = [sign(rng) for _ in range(STEPS)]
    for step, shown in enumerate(signs):
        yield [shown, rng.normal()], signs[step - lag] > 0 if step >= lag else None


def corridor(rng: Rng, lag: int, stays: bool = False) -> Episode:
    """A sign shows at some step, and `lag` steps later a flag asks for it."""
    start, side = rng.integers(5), sign(rng)
    for step in range(start + lag + 1):
        shown, asked = step == start or (stays and step > start), step == start + lag
        yield [side * shown, asked, rng.normal()], side > 0 if asked else None


def lit_corridor(rng: Rng, lag: int) -> Episode:
    """The same, but the sign stays in view."""
    return corridor(rng, lag, stays=True)


def code(rng: Rng, lag: int) -> Episode:
    """Two signs show at once, and both are asked for `lag` steps later: two bits."""
    start, first, second = rng.integers(5), sign(rng), sign(rng)
    for step in range(start + lag + 1):
        shown, asked = step == start, step == start + lag
        answer = 2 * (first > 0) + (second > 0)
        yield [first * shown, second * shown, asked], answer if asked else None


def shuttle(rng: Rng, speed_is_seen: int) -> Episode:
    """Tell which way a shuttle has just moved, from its position or also from its speed."""
    position = rng.uniform(-2, 2)
    yield [position, 0, rng.normal()], None
    for _ in range(STEPS - 1):
        move = sign(rng) * rng.uniform(0.5, 1)
        position += move
        yield [position, move * speed_is_seen, rng.normal()], move > 0


def noisy_sign(rng: Rng, size: int) -> Episode:
    """Name a hidden sign, from sightings whose noise is twice as large as it is.

    An ideal observer that averages its last n sightings is right with chance Φ(√n / 2). From 6 past
    steps on, it loses less than a tenth of the lead that all of them give.
    """
    side = sign(rng)
    for _ in range(STEPS):
        yield [side / 2 + rng.normal(), rng.normal()], side > 0


def calibration(rng: Rng, size: int) -> Episode:
    """Name a sign, from a gauge with a hidden offset that changes at one step in ten. The last
    step's true sign is shown, so that step's reading tells the offset."""
    offset, last = rng.normal(0, 2), 0
    for step in range(STEPS):
        side = sign(rng)
        yield [side + offset, last, rng.normal()], side > 0 if step else None
        last = side
        offset = rng.normal(0, 2) if rng.random() < 0.1 else offset


def homing(rng: Rng, size: int) -> Episode:
    """Walk to a goal, along the axis on which it is further, and stay. The way to it is in view."""
    way = rng.integers(-4, 5, 2) * np.array([1, 1.1])
    for _ in range(10):
        axis = int(np.abs(way).argmax())
        best = 4 if np.abs(way).max() < 0.6 else 2 * axis + int(way[axis] < 0)
        action = yield list(way), best
        way = way - [(1, 0), (-1, 0), (0, 1.1), (0, -1.1), (0, 0)][action]


def match(rng: Rng, lag: int) -> Episode:
    """Tell whether the sign is the same as that of `lag` steps ago."""
    signs = [sign(rng) for _ in range(STEPS)]
    for step, shown in enumerate(signs):
        yield [shown, rng.normal()], shown == signs[step - lag] if step >= lag else None


def majority(rng: Rng, count: int) -> Episode:
    """Name the sign that most of the last `count` steps had, the present among them."""
    signs = [sign(rng) for _ in range(STEPS)]
    for step, shown in enumerate(signs):
        recent = signs[step + 1 - count : step + 1] if step + 1 >= count else None
        yield [shown, rng.normal()], sum(recent) > 0 if recent else None


def flicker(rng: Rng, gap: int) -> Episode:
    """Name the last sign that was shown. After each, the screen is dark for up to `gap` steps."""
    dark = side = 0
    for _ in range(STEPS):
        is_lit = dark == 0
        side, dark = (sign(rng), rng.integers(gap + 1)) if is_lit else (side, dark - 1)
        yield [side * is_lit, rng.normal()], side > 0


def query(rng: Rng, lag: int) -> Episode:
    """Two signs show at once, and `lag` steps later one of them is asked for."""
    start, sides, which = rng.integers(4), (sign(rng), sign(rng)), rng.integers(2)
    for step in range(start + lag + 1):
        shown, asked = step == start, step == start + lag
        seen = [sides[0] * shown, sides[1] * shown, (2 * which - 1) * asked]
        yield seen, sides[which] > 0 if asked else None


FAMILIES = {
    "echo": Family(
        echo, 11, (1, 2, 3, 4), lambda lag: lag, lambda lag: 2**lag, needed=(0,), unneeded=(1,)
    ),
    "echo-now": Family(echo, 15, unneeded=(0, 1)),
    "corridor": Family(
        corridor, 0.9, (3, 6), lambda lag: lag, lambda _: 2, needed=(0,), unneeded=(2,)
    ),
    "lit-corridor": Family(lit_corridor, 0.9, (3, 6), unneeded=(0, 1, 2)),
    "code": Family(code, 0.9, (2, 5), lambda lag: lag, lambda _: 4, needed=(0, 1), actions=4),
    "shuttle": Family(shuttle, 14, (0,), lambda _: 1, lambda _: 3, needed=(0,), unneeded=(2,)),
    "seen-shuttle": Family(shuttle, 14, (1,), unneeded=(0, 1, 2)),
    "noisy-sign": Family(noisy_sign, 13, (0,), lambda _: 6, lambda _: 2, (0,), (1,)),
    "calibration": Family(calibration, 13.5, (0,), lambda _: 1, lambda _: 2, (0,), (2,)),
}
_HELD_OUT = {
    "homing": Family(homing, 9.3, unneeded=(0, 1), actions=5),
    "match": Family(match, 13, (1, 2), lambda lag: lag, lambda lag: 2**lag, (0,), (1,)),
    "majority": Family(majority, 11.5, (5,), lambda count: count - 1, lambda _: 3, (0,), (1,)),
    "flicker": Family(flicker, 15.3, (1, 3), lambda gap: gap, lambda _: 2, (0,), (1,)),
    "query": Family(query, 0.92, (2, 4), lambda lag: lag, lambda _: 4, needed=(0, 1)),
}
FAMILIES |= {name: replace(family, held_out=True) for name, family in _HELD_OUT.items()}


class Task(gymnasium.Env):
    """One family at one size. With `teaches`, `info` has the answers, for imitation."""

    def __init__(self, family: str, size: int, teaches: bool = False) -> None:
        self.script, self.size, self.teaches = FAMILIES[family].script, size, teaches
        seen, _ = next(self.script(np.random.default_rng(0), size))
        self.observation_space = spaces.Box(-np.inf, np.inf, (len(seen),), np.float32)
        self.action_space = spaces.Discrete(FAMILIES[family].actions)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.episode = self.script(self.np_random, self.size)
        self.seen, self.answer = next(self.episode)
        return self.observe()

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        reward, over = float(self.answer is not None and action == self.answer), False
        try:
            self.seen, self.answer = self.episode.send(int(action))
        except StopIteration:
            over = True
        seen, info = self.observe()
        return seen, reward, over, False, info

    def observe(self) -> tuple[np.ndarray, dict]:
        teaches = self.teaches and self.answer is not None
        return np.array(self.seen, np.float32), {"answer": int(self.answer)} if teaches else {}


def stacked(**options: Any) -> gymnasium.Env:
    """The same with its last 8 observations, for a network that has no state."""
    return gymnasium.wrappers.FrameStackObservation(Task(**options), 8)
