"""For a replay: what each action of one episode owes to the past, and what probes read.

A swap shows the agent one part of a donor's observation at one step. Its effect is the change of
action some steps later, and that delay is the lag.
"""

from dataclasses import dataclass

import numpy as np

from lesion.agents.base import STATE
from lesion.agents.hooks import Hook, StepContext
from lesion.experiments.analyses.profile import profile_parts
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.lab import Lab
from lesion.experiments.offline.probing import encode_variables, fit_encoders, record_for_probes
from lesion.experiments.offline.recording import Recording, Steps, finite_rows
from lesion.experiments.offline.rerun import OfflineRunner
from lesion.experiments.offline.swaps import Swaps, parts_differ
from lesion.experiments.offline.variables import VariableLog
from lesion.methods.features import Value
from lesion.methods.regression import RegressionProbe
from lesion.tasks.parts import Part

_DONORS = 5
_FEWEST_LAGS = 4


@dataclass(frozen=True)
class StepProfile:
    """The effect of each swap in one episode, in percent of the distance between two episodes'
    actions where they differ."""

    parts: list[str]
    lags: int
    steps: tuple[int, int]
    """The first and the last step whose observation was swapped."""
    effects: list[dict[int, list[int]]]
    """By part, the step of the swap, and the lag. A step at which no donor differs is absent."""


def step_profile(lab: Lab, episode: int, most_lags: int, around: int) -> StepProfile:
    """Swaps each part of each observation in a test episode's control. In a long episode, only the
    steps near the step `around` are swapped."""
    test, parts = lab.test, profile_parts(lab.task)
    rows = (episode + np.arange(min(len(test.schedule), 1 + _DONORS))) % len(test.schedule)
    forced = test.control.forced_actions().take(rows)
    recording = Recording(test.as_played(rows), STATE, forced=forced)
    offline, length = OfflineRunner(recording), recording.lengths[0]
    budget = offline.budget / 2
    nearest_first = np.argsort(np.abs(np.arange(length) - around), kind="stable")
    steps = np.sort(nearest_first[: max(1, int(budget / len(parts) / _FEWEST_LAGS))])
    swaps = _swaps_in_first_episode(recording, list(parts.values()), steps)
    affordable_lags = max(budget // max(1, len(swaps.part_index)), _FEWEST_LAGS)
    lags = int(min(affordable_lags, most_lags, length - 1))
    changes = offline.distances(offline.windows(swaps.at, lags + 1), edit=swaps.edit)
    effects: list[dict[int, list[int]]] = [{} for _ in parts]
    for index, step, change in zip(swaps.part_index, swaps.at.steps.tolist(), changes, strict=True):
        effects[index][step] = np.rint(100 * change / offline.typical_distance).astype(int).tolist()
    return StepProfile(list(parts), lags, (int(steps[0]), int(steps[-1])), effects)


def _swaps_in_first_episode(recording: Recording, parts: list[Part], steps: np.ndarray) -> Swaps:
    """Swaps each part at these steps for that of the first other episode in which it differs.

    A drawn donor might be alike, and a single episode has no other swaps to make up for that.
    """

    def steps_of(episodes: np.ndarray, steps: np.ndarray) -> Steps:
        return Steps(episodes, steps % recording.lengths[episodes])  # a short donor starts over

    at = Steps(np.zeros_like(steps), steps)
    donors = np.zeros((len(parts), len(steps)), np.int64)  # 0 for none
    for donor in reversed(range(1, len(recording.lengths))):
        candidates = steps_of(np.full_like(steps, donor), steps)
        donors[parts_differ(recording, parts, at, candidates)] = donor
    part_index, rows = donors.nonzero()
    donor_steps = steps_of(donors[part_index, rows], steps[rows])
    return Swaps(recording, parts, at.take(rows), donor_steps, part_index)


class VariableProbes:
    """A probe for each variable, fitted to a site alone on validation episodes."""

    def __init__(self, lab: Lab, site: str) -> None:
        self.site = site
        recording = record_for_probes(lab, lab.validation, site)
        self.encoders = fit_encoders(recording)
        self.probes: dict[str, RegressionProbe] = {}
        for name, targets in encode_variables(recording, self.encoders).items():
            rows = ~np.isnan(targets).any(axis=1)
            at = recording.sampled.take(rows)
            if len(np.unique(at.episodes)) > 1:
                self.probes[name] = RegressionProbe(recording.activations[rows], targets[rows], *at)


class ProbeReadings:
    """Its `hooks` follow one episode in a play of the split, for the probes to read."""

    def __init__(self, probes: VariableProbes, split: EpisodeSet, episode: int) -> None:
        def in_episode(context: StepContext) -> np.ndarray:
            return context.episodes == episode

        self._probes, self._episode = probes, episode
        self._log = VariableLog(split, in_episode)
        self._site_by_step: dict[int, np.ndarray] = {}
        self.hooks = [self._log.hook, Hook(probes.site, in_episode, self._keep)]

    def texts(self) -> dict[str, dict[int, tuple[str, str]]]:
        """Returns, by variable and step, its true value and the probe's reading."""
        if not self._site_by_step:
            return {}
        steps = np.array(list(self._site_by_step))
        activations = finite_rows(np.array(list(self._site_by_step.values())))
        texts = {}
        for name, probe in self._probes.probes.items():
            truth = self._log.values_at(name, np.full_like(steps, self._episode), steps)
            readings = self._probes.encoders[name].decode(probe.predict(activations, steps))
            pairs = zip(map(_as_text, truth), map(_as_text, readings), strict=True)
            texts[name] = dict(zip(steps.tolist(), pairs, strict=True))
        return texts

    def _keep(self, values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        self._site_by_step[step] = values[0].copy()


def _as_text(value: Value) -> str:
    if not isinstance(value, np.ndarray):
        return value or ""
    return ", ".join(f"{x:.3g}" if isinstance(x, float) else str(x) for x in value.tolist())
