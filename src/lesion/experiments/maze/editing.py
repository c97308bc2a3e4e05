"""The base of the maze's causal edits: each adds a vector, and has a random one as its control."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Literal

import numpy as np

from lesion.experiments.intervention import Intervention, Trial
from lesion.rollout.hooks import Visit

Shift = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""(a site's values, their episodes) → what to add to them."""


class MazeEdit(Intervention):
    site: str
    along: Literal["cheese", "random"] = "cheese"
    """`random` is the control: a vector of the same norm, fixed for the episode."""

    @abstractmethod
    def shift(self, trial: Trial) -> Shift: ...

    def edit(self, trial: Trial) -> Visit:
        shift = self.shift(trial)

        def visit(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            move = np.broadcast_to(shift(values, episodes), values.shape)
            return values + (
                trial.random_like(move, episodes, 0) if self.along == "random" else move
            )

        return visit
