"""The T-maze's options and geometry, which its MiniGrid and batched forms share."""

from typing import Annotated

import numpy as np
from pydantic import Field, model_validator

from lesion import chance
from lesion.study.fields import ONE_OR_MORE, Count, KeyMistake, Settings

CUES = ("key", "ball")
MISSION = "turn left at the junction after a key, and right after a ball"
HEIGHT, AXIS = 5, 2  # the corridor runs east along row AXIS
START, CUE_COLUMN = 1, 3
ARM_ROWS = (AXIS - 1, AXIS + 1)  # the key's arm, then the ball's
EAST = 0
LEFT, RIGHT, FORWARD = range(3)
COLOURS = 6
PROGRESS_REWARD = 0.02


class TMazeOptions(Settings):
    length: Annotated[list[Count], Field(min_length=1), ONE_OR_MORE] = Field(
        default=[4, 5, 6, 7, 8]
    )
    """Cells from the cue to the junction; of a list, each seed draws one."""
    view: Annotated[Count, Field(ge=3, le=7)] = 3
    """The side of the square that the agent sees."""
    time_limit: Count = 32

    @model_validator(mode="after")
    def _playable(self) -> "TMazeOptions":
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
        return (
            CUE_COLUMN + np.array(self.length)[chance.integers(len(self.length), "length", seeds)]
        )

    def wall_colours(self, seeds: np.ndarray) -> np.ndarray:
        """[episode, column]: one colour for both sides keeps the maze mirror-symmetric."""
        return chance.integers(COLOURS, "walls", seeds[:, None], np.arange(self.width))
