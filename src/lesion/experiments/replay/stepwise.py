"""For a replay: what each action of one episode owes to the past, and what probes read."""

from dataclasses import dataclass

import numpy as np

from lesion.agents.base import STATE
from lesion.agents.hooks import Hook, StepContext
from lesion.experiments.analyses.profile import remembered
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.lab import Lab
from lesion.experiments.offline.patches import step_budget
from lesion.experiments.offline.recording import Recorded, Steps
from lesion.experiments.offline.rerun import Offline
from lesion.experiments.offline.samples import Samples
from lesion.experiments.offline.swaps import Swaps, differing
from lesion.experiments.offline.variables import Coding, VariableLog, value_text
from lesion.experiments.regression import EVERY_KIND, Regression

_DONORS, _FEWEST_LAGS = 5, 4


@dataclass(frozen=True)
class StepProfile:
    """The effect of each swap in one episode, in percent of the distance between two episodes'
    actions where they differ."""

    parts: list[str]
    lags: int
    steps: tuple[int, int]
    """The first and the last step whose observation was swapped."""
    effects: list[dict[int, list[int]]]
    """By part, the step of the swap, and the lag. A part that no donor has otherwise is absent."""


def step_profile(lab: Lab, episode: int, most_lags: int, around: int) -> StepProfile:
    """Of a test episode's control. Of a long one, only the steps `around` that one are swapped."""
    test, parts = lab.test, remembered(lab.task)
    rows = (episode + np.arange(min(len(test.schedule), 1 + _DONORS))) % len(test.schedule)
    recorded = Recorded(test.runner, len(rows), STATE)
    test.runner.play(
        test.schedule.take(rows), recorded.hooks, test.control.forced_actions().take(rows)
    )
    offline, steps = Offline(recorded), np.arange(recorded.lengths[0])
    budget = step_budget(offline.row_size, test.runner.singly) / 2
    near = np.argsort(np.abs(steps - around), kind="stable")
    steps = np.sort(near[: max(1, int(budget / len(parts) / _FEWEST_LAGS))])
    own, donors = Steps(0 * steps, steps), np.zeros((len(parts), len(steps)), np.int64)
    for donor in range(len(rows) - 1, 0, -1):
        other = Steps(0 * steps + donor, steps % recorded.lengths[donor])
        donors[differing(recorded, list(parts.values()), own, other)] = donor
    part, places = donors.nonzero()
    theirs = Steps(donors[part, places], steps[places] % recorded.lengths[donors[part, places]])
    swaps = Swaps(recorded, list(parts.values()), own.take(places), theirs, part)
    lags = int(
        min(max(budget // max(1, len(part)), _FEWEST_LAGS), most_lags, recorded.lengths[0] - 1)
    )
    changes = offline.distances(offline.windows(swaps.at, lags + 1), edit=swaps.edit)
    effects: list[dict[int, list[int]]] = [{} for _ in parts]
    for number, step, row in zip(part, steps[places].tolist(), changes, strict=True):
        effects[number][step] = np.rint(100 * row / offline.typical).astype(int).tolist()
    return StepProfile(list(parts), lags, (int(steps[0]), int(steps[-1])), effects)


class Probes:
    """One for each variable, fitted to a site alone on validation episodes."""

    def __init__(self, lab: Lab, site: str) -> None:
        samples, self.site = Samples.of(lab, lab.validation, site), site
        self.fitted: dict[str, tuple[Coding, Regression]] = {}
        for name, coding in samples.codings().items():
            targets = samples.targets({name: coding})[name]
            rows = ~np.isnan(targets).any(axis=1)
            if len(np.unique((at := samples.at.take(rows)).episodes)) > 1:
                probe = Regression(samples.site[rows], targets[rows], at, EVERY_KIND)
                self.fitted[name] = coding, probe


class Readings:
    """Its `hooks` follow one episode of a play of the split."""

    def __init__(self, probes: Probes, split: EpisodeSet, episode: int) -> None:
        def its_row(context: StepContext) -> np.ndarray:
            return context.episodes == episode

        self._probes, self._episode, self._log = probes, episode, VariableLog(split, its_row)
        self._values: dict[int, np.ndarray] = {}
        self.hooks = [self._log.hook, Hook(probes.site, its_row, self._keep)]

    def texts(self) -> dict[str, dict[int, tuple[str, str]]]:
        """By variable and step: its value, and the probe's reading."""
        steps, values = np.array([*self._values]), np.array([*self._values.values()], float)
        found = {}
        for name, (coding, probe) in self._probes.fitted.items() if len(steps) else ():
            true = self._log.column(name, 0 * steps + self._episode, steps)
            read = coding.decode(probe.predict(np.nan_to_num(values, posinf=0, neginf=0), steps))
            pairs = zip(map(value_text, true), map(value_text, read), strict=True)
            found[name] = dict(zip(steps.tolist(), pairs, strict=True))
        return found

    def _keep(self, values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        self._values[step] = values[0].ravel().copy()
