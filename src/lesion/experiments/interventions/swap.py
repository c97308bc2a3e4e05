"""`do: swap`"""

from functools import partial

from lesion.experiments.donors import DonorKind, Donors
from lesion.experiments.intervention import Trial
from lesion.experiments.sight import SightEdit
from lesion.rollout.hooks import Visit
from lesion.tasks.spaces import OBSERVATION

__all__ = ["Swap"]


class Swap(SightEdit):
    """Shows a donor's part of the observation: a value that does occur, but tells nothing true."""

    donor: DonorKind = "any"

    invents_values = False

    @property
    def needs_cues(self) -> bool:
        return self.donor != "any"

    def edit(self, trial: Trial, site: str = OBSERVATION) -> Visit:
        donors = Donors(trial.lab.test, self.donor, site, trial.timing, self.index)
        trial.keep_only(donors.usable)
        return partial(donors.values, loop=True)
