"""The T-maze for a batch of episodes. A test holds it equal to the MiniGrid form, step for step."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from gymnasium import spaces
from pydantic import Field, model_validator

import lesion
from lesion import NO_ANSWER, Count, Counts, Cue, Frame, KeyMistake, Outcome, chance

CUES = ("key", "ball")
MISSION = "turn left at the junction after a key, and right after a ball"
HEIGHT, AXIS = 5, 2  # the corridor runs east along row AXIS
START, CUE_COLUMN = 1, 3
ARM_ROWS = (AXIS - 1, AXIS + 1)  # the key's arm, then the ball's
EAST = 0
LEFT, RIGHT, FORWARD = range(3)
COLOURS = 6
PROGRESS_REWARD = 0.02
# MiniGrid's codes, and its directions as steps (x, y).
_EMPTY, WALL, _KEY, _BALL, _GOAL = 1, 2, 5, 6, 8
_GREEN, _GREY = 1, 5
_AHEAD = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])


class TMazeOptions(lesion.Settings):
    """What the batched and the MiniGrid form share."""

    length: Counts = [4, 5, 6, 7, 8]
    """Cells from the cue to the junction; of a list, each seed draws one."""
    view: Annotated[Count, Field(ge=3, le=7)] = 3
    """The side of the square that the agent sees."""
    time_limit: Count = 32
    commit: bool = False
    """Whether a turn at the junction is final: the next step enters that arm, whatever the action.
    Otherwise an agent can learn to turn right by three turns to the left."""

    @model_validator(mode="after")
    def _check_options(self) -> "TMazeOptions":
        if self.view % 2 == 0:
            raise KeyMistake(("view",), "should be 3, 5 or 7.")
        needed = CUE_COLUMN - START + max(self.length) + 2
        if self.time_limit < needed:
            cause = f"a corridor of {max(self.length)} takes {needed} steps; raise time_limit."
            raise KeyMistake(("length",), cause)
        return self

    @property
    def width(self) -> int:
        return CUE_COLUMN + max(self.length) + 2

    def junctions(self, seeds: np.ndarray) -> np.ndarray:
        """Returns the column of each seed's junction."""
        return CUE_COLUMN + chance.choice(self.length, "length", seeds)

    def wall_colours(self, seeds: np.ndarray) -> np.ndarray:
        """Draws colours [episode, column]. One for both walls keeps the maze mirror-symmetric."""
        return chance.integers(COLOURS, "walls", seeds[:, None], np.arange(self.width))


class TMaze(TMazeOptions, lesion.BatchedTask):
    """A key or a ball in a corridor says which way to turn at its end: left after a key. `TMazeEnv`
    has the full rules."""

    @property
    def in_standard_units(self) -> bool:
        return True

    @property
    def observation_space(self) -> spaces.Dict:
        # Each cell is an object (of 11), a colour (of 6) and a state (of 3).
        counts = np.tile([11, 6, 3], (self.view, self.view, 1))
        image = spaces.MultiDiscrete(counts, np.uint8)
        parts = {"image": image, "direction": spaces.Discrete(4)}
        return spaces.Dict({**parts, "mission": spaces.Text(len(MISSION))})

    @property
    def action_count(self) -> int:
        return 3

    @property
    def cues(self) -> Sequence[Cue]:
        return CUES

    @property
    def cue_distance(self) -> int:
        return max(self.length) + 1

    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> "Mazes":
        return Mazes(self, seeds, self.assign_cues(seeds, cues))


class Mazes(lesion.Batch):
    """Episodes of `TMaze`, on grids of MiniGrid's codes."""

    def __init__(self, task: TMaze, seeds: np.ndarray, cues: np.ndarray) -> None:
        self.cues = [CUES[cue] for cue in cues]
        self._task, self._cues, self._rows = task, cues, np.arange(len(seeds))
        self._junctions = task.junctions(seeds)
        self._margin = task.view  # beyond the grid MiniGrid shows grey wall
        self._cells = self._build(seeds)
        self._place = np.tile([START, AXIS], (len(seeds), 1))
        self._direction = np.full(len(seeds), EAST)
        self._furthest = self._place[:, 0]
        self._steps = np.zeros(len(seeds), np.int64)
        # For each direction, the offset of each cell in view [direction, column, row, (x, y)].
        sideways, forwards = np.indices((task.view, task.view))[..., None]
        ahead, right = (np.roll(_AHEAD, -turn, axis=0)[:, None, None] for turn in (0, 1))
        self._view = (task.view - 1 - forwards) * ahead + (sideways - task.view // 2) * right

    def observe(self) -> Frame:
        """Returns each agent's view as MiniGrid gives it, with the labels of the step."""
        x, y = np.moveaxis(self._place[:, None, None] + self._view[self._direction], -1, 0)
        image = self._cells[self._rows[:, None, None], x + self._margin, y + self._margin]
        image[:, self._task.view // 2, -1] = (_EMPTY, 0, 0)
        image *= _in_sight(image[..., 0] != WALL)[..., None]
        mission = np.full(len(image), MISSION, object)
        deciding = (self._place[:, 0] == self._junctions) & (self._place[:, 1] == AXIS)
        turn = np.array([LEFT, RIGHT])[self._cues]
        return Frame(
            {"direction": self._direction, "image": image, "mission": mission},
            cue_visible=((image[..., 0] == _KEY) | (image[..., 0] == _BALL)).any(axis=(1, 2)),
            decision=deciding,
            answer=np.where(deciding & (self._direction == EAST), turn, NO_ANSWER),
        )

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        """Turns or moves the active agents. The cue goes once it is stepped on. Either arm ends an
        episode; the correct one pays, as does each new column."""
        self._steps = self._steps + active
        if self._task.commit:
            faces_an_arm = (self._place[:, 0] == self._junctions) & (self._direction % 2 == 1)
            actions = np.where(faces_an_arm, FORWARD, actions)
        target = self._place + _AHEAD[self._direction]
        ahead = self._cells[self._rows, *(target + self._margin).T, 0]
        moving = active & (actions == FORWARD) & (ahead != WALL)
        self._place = np.where(moving[:, None], target, self._place)
        self._direction = (self._direction + active * np.array([-1, 1, 0])[actions]) % 4
        column, row = self._place.T
        self._cells[column == CUE_COLUMN, *self._cell_index(CUE_COLUMN, AXIS)] = (_EMPTY, 0, 0)
        success = row == np.array(ARM_ROWS)[self._cues]
        prize = 1 - 0.9 * (self._steps / self._task.time_limit)
        reward = np.where(success & moving, prize, 0) + PROGRESS_REWARD * (column > self._furthest)
        self._furthest = np.maximum(self._furthest, column)
        ended = moving & (ahead == _GOAL)
        return Outcome(reward, ended, self._steps >= self._task.time_limit, success)

    def _cell_index(self, column: np.ndarray | int, row: int) -> tuple[np.ndarray | int, int]:
        """Returns a grid cell's index in `_cells`, which has a margin."""
        return column + self._margin, row + self._margin

    def _build(self, seeds: np.ndarray) -> np.ndarray:
        """Returns the mazes with their margins, as [episode, x, y, (object, colour, state)]."""
        margin, width = self._margin, self._task.width
        cells = np.empty((len(seeds), width + 2 * margin, HEIGHT + 2 * margin, 3), np.uint8)
        cells[:] = (WALL, _GREY, 0)
        grid = cells[:, margin:-margin, margin:-margin]
        grid[:, :, ARM_ROWS, 1] = self._task.wall_colours(seeds)[..., None]
        columns = np.arange(width)
        corridor = (columns >= START) & (columns <= self._junctions[:, None])
        grid[:, :, AXIS][corridor] = (_EMPTY, 0, 0)
        for row in ARM_ROWS:
            grid[self._rows, self._junctions, row] = (_GOAL, _GREEN, 0)
        grid[:, CUE_COLUMN, AXIS, 0] = np.array([_KEY, _BALL])[self._cues]
        grid[:, CUE_COLUMN, AXIS, 1] = _GREEN
        return cells


def _in_sight(clear: np.ndarray) -> np.ndarray:
    """MiniGrid's occlusion, for views [episode, column, row] with the agent at the bottom centre.

    Row by row away from the agent, sight spreads sideways through clear cells, and from each of
    those to the three cells ahead of it.
    """
    size = clear.shape[1]
    seen = np.zeros_like(clear)
    seen[:, size // 2, -1] = True
    for row in reversed(range(size)):
        for _ in range(size - 1):
            seen[..., row] |= _widened(seen[..., row] & clear[..., row])
        if row:
            seen[..., row - 1] = _widened(seen[..., row] & clear[..., row])
    return seen


def _widened(cells: np.ndarray) -> np.ndarray:
    """Adds the left and right neighbours of the marked `cells` [episode, column]."""
    wide = cells.copy()
    wide[:, 1:] |= cells[:, :-1]
    wide[:, :-1] |= cells[:, 1:]
    return wide
