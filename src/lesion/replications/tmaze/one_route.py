"""A scripted T-maze policy whose mean success hides that it ignores the cue. It is the case that
motivates the replicated study."""

from typing import Any

import numpy as np

from lesion.replications.tmaze.task import FORWARD, LEFT, WALL


class OneRoute:
    """An adapter that walks on until it faces a wall, and then always turns left."""

    def initial_state(self, batch: int) -> None:
        return None

    def step(self, observation: Any, state: None, mask: None) -> tuple[np.ndarray, None]:
        image = observation["image"]  # [episode, column, row, code], the agent at the bottom centre
        ahead = image[:, image.shape[1] // 2, -2, 0]
        return np.where(ahead == WALL, LEFT, FORWARD), None
