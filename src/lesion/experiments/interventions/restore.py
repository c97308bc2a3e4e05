"""`do: restore`"""

import numpy as np

from lesion.errors import SettingError
from lesion.experiments.bench import Reading
from lesion.experiments.intervention import Trial
from lesion.experiments.interventions.reset import Reset
from lesion.experiments.timing import Timing
from lesion.rollout.hooks import Hook
from lesion.rollout.trace import NEVER
from lesion.study.fields import Index

__all__ = ["Restore"]


class Restore(Reset):
    """Saves the site, resets it, and puts the saved value back."""

    after: Index = 0
    """Steps between the reset and the restoring. With 0 the fork must equal its control."""

    def check_timing(self, timing: Timing) -> None:
        if timing.at is None:
            raise SettingError((), "restore happens once, so it needs `at`.")

    def hooks(self, trial: Trial) -> list[Hook]:
        saved = Reading(len(trial.first))
        later = np.where(trial.first == NEVER, NEVER, trial.first + self.after)
        return [
            Hook(self.site, trial.timing.firing(trial.first), saved.keep),
            *super().hooks(trial),
            Hook(self.site, trial.timing.firing(later), lambda _, rows, step: saved.values[rows]),
        ]
