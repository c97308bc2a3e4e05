"""`do: patch`"""

import numpy as np

from lesion.experiments.donors import DonorKind, Donors
from lesion.experiments.intervention import Intervention, Trial
from lesion.rollout.hooks import Visit
from lesion.rollout.trace import NEVER, Trace

__all__ = ["Patch"]


class Patch(Intervention):
    """Replaces the site with a donor's."""

    donor: DonorKind
    """The twin, or another seed's episode with the same or an other cue."""

    metrics = ("as_donor",)

    @property
    def needs_cues(self) -> bool:
        return True

    def edit(self, trial: Trial) -> Visit:
        donors = Donors(trial.lab.test, self.donor, self.site, trial.timing)
        trial.keep_only(donors.usable)

        def as_donor(fork: Trace) -> np.ndarray:
            return (fork.choices() == donors.choices()) & (fork.choices() != NEVER)

        if (donors.choices() != NEVER).any():
            trial.metrics["as_donor"] = as_donor
        return donors.values
