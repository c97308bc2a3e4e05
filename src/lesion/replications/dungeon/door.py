"""The door task: find the way back to a locked door with its key."""

from collections.abc import Sequence

import numpy as np

from lesion import NO_ANSWER, Batch, Counts, Cue, Frame, Outcome, chance
from lesion.replications.dungeon import room
from lesion.replications.dungeon.drawing import Map
from lesion.replications.dungeon.layout import Layout, Walk
from lesion.replications.dungeon.room import DIRECTIONS, EAST, NORTH
from lesion.replications.dungeon.task import DungeonEnv, DungeonTask, true_map

# Room numbers. Arm d is the rooms _NEAR + d and _FAR + d.
_HUB, _NEAR, _FAR, _EXIT, _DETOUR = 0, 1, 5, 9, 10
_ARM_LENGTH = 2


class Door(DungeonTask):
    """The agent starts at a locked door, at the end of one of a hub's four arms.

    It is led to the hub, along a detour to the key, and back to the hub, where it must pick the
    door's arm. The detour leaves the north arm's first room whichever arm has the door, and the
    door shows only from the arm's last room.

    Observation: the dungeon's 58 room flags.
    Actions: the dungeon's. Every move but the choice is forced, and taken whatever the action.
    Reward: 1 for arriving at the door, else 0.
    Ending: the end of the chosen arm.
    """

    detour: Counts = [4]
    """Rooms from the north arm to the key; of a list, each seed draws one."""

    @property
    def cues(self) -> Sequence[Cue]:
        return DIRECTIONS

    @property
    def cue_distance(self) -> int:
        return 2 * (max(self.detour) + 1)

    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> "Errands":
        lengths = chance.choice(self.detour, "detour", seeds)
        turns = chance.integers(2, "turns", seeds[:, None], np.arange(max(self.detour)))
        detours = np.array([EAST, NORTH])[turns]
        detours[:, 0] = EAST  # away from the north arm, and never south into the east one
        return Errands(seeds, self.assign_cues(seeds, cues), detours, lengths)


class Errands(Batch):
    """Episodes of `Door`, each with its door in one of the `arms`. `detours` [episode, move] has
    the directions that lead to the key, of which the first `lengths` count."""

    def __init__(
        self, seeds: np.ndarray, arms: np.ndarray, detours: np.ndarray, lengths: np.ndarray
    ) -> None:
        self.cues = [DIRECTIONS[arm] for arm in arms]
        self._arms, self._rows = arms, np.arange(len(seeds))
        self.walk = Walk(_layout(seeds, arms, detours, lengths))
        self._time = np.zeros(len(seeds), np.int64)
        self._lengths = lengths
        self._outward = np.column_stack([np.full(len(seeds), NORTH), detours])
        self._choice_time = _ARM_LENGTH + 2 * (lengths + 1)

    def observe(self) -> Frame:
        here, deciding = self.walk.room(), self._time == self._choice_time
        forced = self._forced_move()[:, None] == np.arange(len(room.ACTIONS))
        # Until the hub is left, the last move points away from the door.
        shown = (self._time <= _ARM_LENGTH) | self._arrived()
        return Frame(
            room.encode(here),
            np.where(deciding[:, None], room.possible_actions(here), forced),
            cue_visible=shown,
            decision=deciding,
            answer=np.where(deciding, self._arms, NO_ANSWER),
        )

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        self.walk.move(
            np.where(self._time == self._choice_time, actions, self._forced_move()), active
        )
        self._time = self._time + active
        made_no_move = (self._time > self._choice_time) & (self.walk.place == _HUB)
        ended = self._arrived() | made_no_move
        success = ended & (self.walk.place == _FAR + self._arms)
        return Outcome(success.astype(float), ended, np.zeros_like(ended), success)

    def _arrived(self) -> np.ndarray:
        """Marks the episodes that have had the time to reach the end of the chosen arm."""
        return self._time >= self._choice_time + _ARM_LENGTH

    def _forced_move(self) -> np.ndarray:
        """Returns each next move: to the hub, out to the key, back, and down the chosen arm."""
        out = self._time - _ARM_LENGTH  # moves since the hub was first reached
        back = self._choice_time - 1 - self._time  # moves left after this one until the choice
        outward = self._outward[self._rows, np.clip(np.minimum(out, back), 0, self._lengths)]
        moves = [room.opposite(self._arms), outward, room.opposite(outward)]
        return np.select([out < 0, out <= self._lengths, back >= 0], moves, self.walk.last_move)


def _layout(
    seeds: np.ndarray, arms: np.ndarray, detours: np.ndarray, lengths: np.ndarray
) -> Layout:
    """Builds the hub and its arms, the locked door in one of `arms`, and the way to the key."""
    layout = Layout.unconnected(seeds, _DETOUR + detours.shape[1])
    rows = np.arange(len(seeds))
    for arm in range(len(DIRECTIONS)):
        layout.dig(rows, _HUB, arm, _NEAR + arm)
        layout.dig(rows, _NEAR + arm, arm, _FAR + arm)
    layout.start, layout.exit = _FAR + arms, np.full(len(seeds), _EXIT)
    layout.dig(rows, layout.start, arms, layout.exit)
    layout.lock(rows, layout.start, arms, 0)
    for step in range(detours.shape[1]):
        long_enough = rows[lengths > step]
        before = _DETOUR + step - 1 if step else _NEAR + NORTH
        layout.dig(long_enough, before, detours[long_enough, step], _DETOUR + step)
    layout.keys[rows, _DETOUR + lengths - 1] = 0
    return layout


class DoorEnv(DungeonEnv[Errands]):
    """The Gymnasium form of `lesion/Door-v0`."""

    rules = Door

    def world(self) -> Map:
        return true_map(self.batch.walk)
