"""The seal task: see one of two symbols (seals), walk a corridor, and name it at the altar."""

from collections.abc import Sequence

import numpy as np

from lesion import NO_ANSWER, Batch, Counts, Cue, Frame, Outcome, chance
from lesion.replications.dungeon import room
from lesion.replications.dungeon.drawing import Map, beside
from lesion.replications.dungeon.room import EAST, NORTH, NOTHING, SOUTH
from lesion.replications.dungeon.task import DungeonEnv, DungeonTask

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

    delay: Counts = [33]
    """Decisions from the seal to the altar; of a list, each seed draws one."""

    @property
    def cues(self) -> Sequence[Cue]:
        return room.SEALS

    @property
    def cue_distance(self) -> int:
        return max(self.delay)

    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> "Corridors":
        delays = chance.choice(self.delay, "delay", seeds)
        return Corridors(seeds, self.assign_cues(seeds, cues), delays)


class Corridors(Batch):
    """Episodes of `Seal`. A corridor is drawn from the seed room by room, and never stored."""

    def __init__(self, seeds: np.ndarray, seals: np.ndarray, delays: np.ndarray) -> None:
        self.cues = [room.SEALS[seal] for seal in seals]
        self.seals, self.delays = seals, delays
        self._turns, self._decor = chance.bits("turns", seeds), chance.bits("decor", seeds)
        self.position = np.zeros(len(seeds), np.int64)
        self._last_move = np.full(len(seeds), NOTHING)
        self._heading = self.heading(self.position, self._last_move)

    def heading(self, position: np.ndarray, last_move: np.ndarray) -> np.ndarray:
        """Returns the way out of the room at `position`, which was entered by `last_move`."""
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


class SealEnv(DungeonEnv[Corridors]):
    """The Gymnasium form of `lesion/Seal-v0`."""

    rules = Seal

    def world(self) -> Map:
        """Returns a map of the whole corridor, with the agent's place."""
        place, move = (0, 0), np.array([room.NOTHING])
        chart = Map(rooms={place: set()}, marks={place: "seal"})
        for position in range(self.batch.delays[0]):
            move = self.batch.heading(np.array([position]), move)
            chart.rooms[place].add(int(move[0]))
            place = beside(place, move[0])
            chart.rooms[place] = {int(room.opposite(move)[0])}
        chart.marks[place] = "altar"
        chart.agent = list(chart.rooms)[self.batch.position[0]]
        return chart
