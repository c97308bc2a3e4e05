"""`do: reset`"""

import numpy as np

from lesion.agents.base import STATE
from lesion.experiments.intervention import Intervention, Trial
from lesion.rollout.hooks import Visit

__all__ = ["Reset"]


class Reset(Intervention):
    """Puts the state back to the agent's initial one; any other site to zero."""

    invents_values = False

    def edit(self, trial: Trial) -> Visit:
        blank = trial.lab.test.initial_state if self.site == STATE else 0
        return lambda values, episodes, step: np.broadcast_to(blank, values.shape)
