"""`do: patch`"""

import numpy as np

from lesion.agents.base import STATE
from lesion.experiments.donors import DonorKind, Donors
from lesion.experiments.intervention import Intervention, Trial
from lesion.rollout.hooks import Visit
from lesion.rollout.trace import NEVER, Trace, first_difference

__all__ = ["Patch"]


class Patch(Intervention):
    """Replaces the site with a donor's."""

    donor: DonorKind
    """The twin, or another seed's episode: with the same cue, an other, or any."""

    metrics = ("as_donor", "as_twin")
    invents_values = False

    @property
    def needs_cues(self) -> bool:
        return self.donor != "any"

    def edit(self, trial: Trial) -> Visit:
        donors = Donors(trial.lab.test, self.donor, self.site, trial.timing)
        trial.keep_only(donors.usable)

        def as_donor(fork: Trace) -> np.ndarray:
            return (fork.choices() == donors.choices()) & (fork.choices() != NEVER)

        if (donors.choices() != NEVER).any():
            trial.metrics["as_donor"] = as_donor
        if self.donor == "twin" and self.site == STATE:
            _add_wiring_check(trial)
        return donors.values


def _add_wiring_check(trial: Trial) -> None:
    """With the twin's whole state a fork must act as the twin, where nothing else tells them apart:
    they moved alike until the edit, and the cue does not show again."""
    own, twin = trial.lab.test.control, trial.lab.test.twins.control
    parted = first_difference(own.actions, twin.actions, NEVER)
    alike = (parted == NEVER) | (parted >= trial.first)
    applies = alike & (own.cue_seen != NEVER) & (trial.first > own.cue_seen)

    def as_twin(fork: Trace) -> np.ndarray:
        parted = first_difference(fork.actions, twin.actions, NEVER)
        same = (parted == NEVER) | ((twin.decision != NEVER) & (parted > twin.decision))
        return np.where(applies, same, np.nan)

    if applies.any():
        trial.metrics["as_twin"] = as_twin
