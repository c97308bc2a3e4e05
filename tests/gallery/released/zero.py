"""`do: zero`"""

import numpy as np

from lesion.experiments.intervention import Intervention, Trial
from lesion.rollout.hooks import Visit
from lesion.study.fields import Share

__all__ = ["Zero"]


class Zero(Intervention):
    """Sets a share of the units to zero, chosen anew for each episode and step."""

    fraction: Share

    def edit(self, trial: Trial) -> Visit:
        def visit(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            flat = values.reshape(len(values), -1).copy()
            order = trial.keys(flat, episodes, step).argsort(axis=1)
            np.put_along_axis(flat, order[:, : round(self.fraction * flat.shape[1])], 0, axis=1)
            return flat.reshape(values.shape)

        return visit
