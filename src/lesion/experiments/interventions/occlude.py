"""`do: occlude`"""

from typing import Any

import numpy as np
from gymnasium import spaces

from lesion.experiments.abilities import Unavailable
from lesion.experiments.intervention import Trial
from lesion.experiments.sight import SightEdit
from lesion.rollout.hooks import Visit
from lesion.study.fields import Number
from lesion.tasks.spaces import OBSERVATION, Space, is_text, parts_of

__all__ = ["Occlude"]


class Occlude(SightEdit):
    """Hides part of the observation behind a constant."""

    value: Number = 0
    """The constant, or the nearest value that the space holds. Text becomes empty."""

    def edit(self, trial: Trial, site: str = OBSERVATION) -> Visit:
        space = parts_of(trial.lab.task.observation_space)[site]
        if is_text(space):
            return lambda values, episodes, step: np.full(len(values), "", object)
        blank = np.clip(np.full(space.shape or (), self.value), *_bounds(space))
        return lambda values, episodes, step: np.asarray(blank)[None][self.index]


def _bounds(space: Space) -> tuple[Any, Any]:
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return space.start, space.start + space.n - 1
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    if isinstance(space, spaces.MultiBinary):
        return 0, 1
    raise Unavailable(f"no constant can stand for a {type(space).__name__}; use swap.")
