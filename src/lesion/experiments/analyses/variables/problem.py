"""Fits probes for some targets on validation steps, and measures their errors on test steps."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lesion.errors import Unavailable
from lesion.experiments.analysis import Measure
from lesion.experiments.lab import Lab
from lesion.experiments.offline.probing import observation_features, record_for_probes
from lesion.experiments.offline.recording import Recording
from lesion.methods.estimators import sum_by_episode
from lesion.methods.regression import LINEAR_MODELS, Fitter, RegressionProbe
from lesion.methods.subspaces import column_slices
from lesion.study.conditions import Point
from lesion.study.metrics import Metric
from lesion.tasks.parts import Part

_MOST_OBSERVATION_COLUMNS = 1024


class Columns(NamedTuple):
    """The same columns [row, column] at the sampled steps of both splits."""

    validation: np.ndarray
    test: np.ndarray


class ProbeInputs:
    """Records both splits, and gives what a probe may read: the site, the current observation,
    and the two baselines that take the site's place."""

    def __init__(self, lab: Lab, site: str) -> None:
        self._lab = lab
        self.validation = record_for_probes(lab, lab.validation, site)
        self.test = record_for_probes(lab, lab.test, site)
        self.site = Columns(self.validation.activations, self.test.activations)
        self.observation = Columns(_observation(self.validation), _observation(self.test))
        self.shuffled = Columns(_donor_site(self.validation), _donor_site(self.test))
        """The site of another episode, at the same step."""

    @cached_property
    def untrained(self) -> Columns | None:
        """The site of the run's first checkpoint, which is made to take the same actions."""
        try:
            runner = self._lab.variant(checkpoint="initial").test.runner
            validation = self.validation.activations_of(runner)
            test = self.test.activations_of(runner)
        except Unavailable:  # an outside agent has no untrained form
            return None
        return None if validation is None or test is None else Columns(validation, test)


def _observation(recording: Recording) -> np.ndarray:
    return observation_features(recording, Part(), recording.sampled, _MOST_OBSERVATION_COLUMNS)


def _donor_site(recording: Recording) -> np.ndarray:
    donors, _ = recording.donors
    return recording.activations[donors]


class Problem:
    """Named targets that have a value in the same rows, and so are fitted together.

    A target is NaN where it has no value. Every result has a row for each test step with a value.
    """

    def __init__(
        self, inputs: ProbeInputs, targets: dict[str, Columns], candidates: Sequence[Fitter]
    ) -> None:
        self._candidates = candidates
        self.columns = column_slices({name: target.test for name, target in targets.items()})
        """Each target's columns of `targets`."""
        self.targets = _side_by_side(*targets.values())
        self._fit_rows = ~np.isnan(self.targets.validation[:, 0])
        self.test_rows = ~np.isnan(self.targets.test[:, 0])
        self._fit_steps = inputs.validation.sampled.take(self._fit_rows)
        self.test_steps = inputs.test.sampled.take(self.test_rows)

    def residuals(self, *inputs: Columns, linear: bool = False) -> np.ndarray:
        """Fits a probe to all these inputs. Returns its readings less the truth [row, column]."""
        probe = RegressionProbe(
            np.hstack([columns.validation[self._fit_rows] for columns in inputs]),
            self.targets.validation[self._fit_rows],
            *self._fit_steps,
            LINEAR_MODELS if linear else self._candidates,
        )
        test = np.hstack([columns.test[self.test_rows] for columns in inputs])
        return probe.predict(test, self.test_steps.steps) - self.targets.test[self.test_rows]

    def squared_error(self, name: str, residuals: np.ndarray) -> np.ndarray:
        """Returns one target's mean squared error [row], from the `residuals` of all."""
        return np.square(residuals[:, self.columns[name]]).mean(axis=1)

    def variance(self, name: str) -> np.ndarray:
        """Returns the squared error [row] of always reading the target's mean."""
        truth = self.targets.test[self.test_rows, self.columns[name]]
        return np.square(truth - truth.mean(axis=0)).mean(axis=1)

    def is_solvable(self, name: str) -> bool:
        """Whether the target varies, and has a value in two or more episodes of each split."""
        counts = [len(np.unique(steps.episodes)) for steps in (self._fit_steps, self.test_steps)]
        return min(counts) > 1 and self.variance(name).mean() > 1e-9

    def episode_count(self, rows: np.ndarray) -> int:
        """Counts the test episodes that have any of the marked rows."""
        return len(np.unique(self.test_steps.episodes[rows]))

    def ratio(
        self,
        level: Point,
        metric: Metric,
        numerators: np.ndarray,
        denominators: np.ndarray,
        rows: np.ndarray | slice = slice(None),
    ) -> Measure:
        """Measures a ratio of two sums over `rows`. They are summed by episode first, since only
        episodes are independent."""
        episodes = self.test_steps.episodes[rows]
        above = sum_by_episode(numerators[rows], episodes)
        below = sum_by_episode(denominators[rows], episodes)
        return Measure.ratio(level, metric.name, above, below)


def _side_by_side(*parts: Columns) -> Columns:
    validation = np.hstack([part.validation for part in parts])
    return Columns(validation, np.hstack([part.test for part in parts]))
