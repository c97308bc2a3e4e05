"""Gives a fork the values of donors: other episodes, which the same agent plays untouched."""

from typing import Any, Literal

import numpy as np

from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.store import Playback
from lesion.experiments.timing import RECALL, Timing
from lesion.methods.donors import NO_DONOR, draw_donors
from lesion.rollout.trace import NEVER

DonorKind = Literal["twin", "same", "other", "any"]
"""The episode's twin, or another seed's episode: with the same cue, another cue, or any."""


class Donors:
    """A donor for each episode of `split`, with its values of `site` whenever `timing` fires."""

    def __init__(self, split: EpisodeSet, kind: DonorKind, site: str, timing: Timing) -> None:
        if kind == "twin":
            self._split = split.twins
            self._rows = np.arange(len(split.schedule))
            has_donor = split.true_twins()
        else:
            moment = RECALL if timing.at is None else timing
            cues = split.labels_at(moment.first(split.control))
            groups = np.zeros_like(cues) if kind == "any" else cues
            self._split = split
            self._rows = draw_donors(
                groups, [split.schedule.seeds], "other" if kind == "other" else "same"
            )
            has_donor = self._rows != NO_DONOR
        self._store = self._split.record(site, timing)
        self.usable = has_donor & (timing.first(self._split.control)[self._rows] != NEVER)
        """Marks the episodes whose donor has the right cue and reaches the timing [episode]."""

    def choices(self) -> np.ndarray:
        """Returns each donor's action at its first decision [episode], or NEVER."""
        return self._split.control.choices()[self._rows]

    def playback(self, loop: bool = False, part: Any = ...) -> Playback:
        """Returns a hook's function for one fork, whose k-th edit takes the donor's k-th value.

        An episode that outlasts its donor keeps its own values, or with `loop` starts the donor's
        over. `part` is a NumPy index of what to take of the site, batch first.
        """
        return self._store.playback(self._rows, loop, part)
