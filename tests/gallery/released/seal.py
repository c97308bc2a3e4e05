"""The seal task's rules, for a batch of episodes."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from lesion import chance
from lesion.study.fields import ONE_OR_MORE, Count
from lesion.tasks.base import NO_ANSWER, Batch, Cue, Frame, Outcome
from lesion.tasks.dungeon import room
from lesion.tasks.dungeon.room import EAST, NORTH, NOTHING, SOUTH
from lesion.tasks.dungeon.task import DungeonTask

# Never west and never straight back, so that the corridor cannot cross itself.
_HEADINGS = np.array([NORTH, EAST, SOUTH])
_FIRST_INVOCATION = len(room.DIRECTIONS)


class Seal(DungeonTask):
    """A seal shows at decision 0 only. `delay` decisions later the agent must invoke it.

    Observation: the dungeon's 58 room flags. Corridor and décor follow from the seed, and
    are the same for both seals.
    Actions: north, east, south, west, invoke raven, invoke moon. In the corridor the mask
    leaves only the way forward, which is taken whatever the action; at the altar it leaves
    the two invocations.
    Reward: 1 for invoking the seal that was shown, else 0.
    Ending: the action at the altar, so an episode has `delay` + 1 steps.
    """

    delay: Annotated[list[Count], Field(min_length=1), ONE_OR_MORE] = Field(default=[33])
    """Decisions from the seal to the altar; of a list, each seed draws one."""

    @property
    def cues(self) -> Sequence[Cue]:
        return room.SEALS

    @property
    def cue_distance(self) -> int:
        return max(self.delay)

    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> "Corridors":
        delays = np.array(self.delay)[chance.integers(len(self.delay), "delay", seeds)]
        return Corridors(seeds, self.assign_cues(seeds, cues), delays)


class Corridors(Batch):
    def __init__(self, seeds: np.ndarray, seals: np.ndarray, delays: np.ndarray) -> None:
        self.cues = [room.SEALS[seal] for seal in seals]
        self.seals, self.delays = seals, delays
        self._turns, self._decor = chance.bits("turns", seeds), chance.bits("decor", seeds)
        self.position = np.zeros(len(seeds), np.int64)
        self._last_move = np.full(len(seeds), NOTHING)
        self._heading = self.heading(self.position, self._last_move)

    def heading(self, position: np.ndarray, last_move: np.ndarray) -> np.ndarray:
        """The way out of the room at `position`, which was entered by `last_move`."""
        drawn = _HEADINGS[chance.integers(len(_HEADINGS), self._turns, position)]
        return np.where(drawn == room.opposite(last_move), EAST, drawn)

    def observe(self) -> Frame:
        first, last = self.position == 0, self.position == self.delays
        directions = np.arange(len(room.DIRECTIONS))
        forward = (self._heading[:, None] == directions) & ~last[:, None]
        back = (room.opposite(self._last_move)[:, None] == directions) & ~first[:, None]
        here = room.Room(
            passages=forward | back,
            last_move=self._last_move,
            decor=room.draw_decor(chance.bits(self._decor, self.position)),
            altar=last,
            seal=np.where(first, self.seals, NOTHING),
        )
        mask = np.column_stack([forward, last, last])
        answer = np.where(last, _FIRST_INVOCATION + self.seals, NO_ANSWER)
        return Frame(room.encode(here), mask, cue_visible=first, decision=last, answer=answer)

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        ended = active & (self.position == self.delays)
        success = ended & (actions == _FIRST_INVOCATION + self.seals)
        moving = active & ~ended
        self.position = self.position + moving
        self._last_move = np.where(moving, self._heading, self._last_move)
        self._heading = self.heading(self.position, self._last_move)
        return Outcome(success.astype(float), ended, np.zeros_like(ended), success)
