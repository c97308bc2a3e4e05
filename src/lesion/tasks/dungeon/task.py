"""The spaces that all dungeon tasks share."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from lesion.tasks.base import BatchedTask
from lesion.tasks.dungeon import room


class DungeonTask(BatchedTask):
    @property
    def observation_space(self) -> spaces.Box:
        return spaces.Box(0, 1, (len(room.CHANNELS),), np.float32)

    @property
    def action_count(self) -> int:
        return len(room.ACTIONS)

    @property
    def channels(self) -> Sequence[str]:
        return room.CHANNELS
