"""Gives a fork the values of donors: other episodes, which the same agent plays untouched."""

from typing import Any, Literal

import numpy as np

from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.timing import RECALL, Timing
from lesion.methods.donors import NO_DONOR, draw_donors, redraw_donors
from lesion.rollout.store import Playback, StepStore
from lesion.rollout.trace import NEVER

DonorKind = Literal["twin", "same", "other", "any"]
"""The episode's twin, or another seed's episode: with the same cue, another cue, or any."""
Rule = Literal["same", "other"]


class Donors:
    """A donor for each episode of `split`, with its values of `site` whenever `timing` fires."""

    def __init__(self, split: EpisodeSet, kind: DonorKind, site: str, timing: Timing) -> None:
        self._kind = kind
        if kind == "twin":
            self._split = split.twins
            self._rows = np.arange(len(split.schedule))
            has_donor = split.true_twins()
        else:
            moment = RECALL if timing.at is None else timing
            cues = split.labels_at(moment.first(split.control))
            self._groups = np.zeros_like(cues) if kind == "any" else cues
            self._rule: Rule = "other" if kind == "other" else "same"
            self._split = split
            self._rows = draw_donors(self._groups, [split.schedule.seeds], self._rule)
            has_donor = self._rows != NO_DONOR
        self._store = self._split.record(site, timing)
        self.usable = has_donor & (timing.first(self._split.control)[self._rows] != NEVER)
        """Marks the episodes whose donor has the right cue and reaches the timing [episode]."""

    def choices(self) -> np.ndarray:
        """Returns each donor's action at its first decision [episode], or NEVER."""
        return self._split.control.choices()[self._rows]

    def playback(self, loop: bool = False, part: Any = ...) -> Playback:
        """Returns a hook's function for one fork, whose k-th edit takes the donor's k-th value.

        A donor that has ended is replaced, as `lasting_playback` says. A twin cannot be, so from
        then on its episode keeps its own values, or with `loop` gets the twin's from the start.
        `part` is a NumPy index of what to take of the site, batch first.
        """
        if self._kind == "twin":
            return self._store.playback(self._rows, loop, part)
        seeds = self._split.schedule.seeds
        return lasting_playback(
            self._store, self._rows, self._groups, seeds, self._rule, loop, part
        )


def lasting_playback(
    store: StepStore,
    donors: np.ndarray,
    groups: np.ndarray,
    seeds: np.ndarray,
    rule: Rule,
    loop: bool = False,
    part: Any = ...,
) -> Playback:
    """Returns a hook's function for one fork, whose k-th edit takes a donor's k-th stored value.

    If an episode went back to its own values when its donor ended, all that happens late would go
    untested. So it gets a new donor that is still running, by the same `groups` and `rule`. When
    none is left it keeps its donor's last value, or with `loop` gets its values from the start.
    """
    donors, edits = donors.copy(), np.zeros(len(donors), np.int64)

    def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        index = edits[episodes]
        edits[episodes] += 1
        ended = (donors[episodes] != NO_DONOR) & (store.counts[donors[episodes]] <= index)
        for k in np.unique(index[ended]):
            rows = episodes[ended & (index == k)]
            new = redraw_donors(rows, store.counts > k, groups, seeds, rule)
            donors[rows] = np.where(new == NO_DONOR, donors[rows], new)
        counts = np.maximum(store.counts[donors[episodes]], 1)
        index = index % counts if loop else np.minimum(index, counts - 1)
        return store.overlay(values, donors[episodes], index, part)

    return hook_fn
