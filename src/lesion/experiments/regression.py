"""Probes for amounts: the best of several regressions, chosen on episodes held out of their fit."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from lesion import chance
from lesion.experiments.offline.recording import Steps
from lesion.experiments.probes import Standardised

Predict = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""(values [row, unit], their steps [row]) → targets [row, column]"""
Fit = Callable[[np.ndarray, np.ndarray, np.ndarray], Predict]
"""(values, targets, steps) → the fitted model"""
_GOOD_ENOUGH = 0.002  # of the targets' variance, left unexplained
_KERNEL_ROWS, _TREE_COLUMNS, _TREE_UNITS, _ROWS_A_STEP = 1200, 12, 48, 16


def ridge(values: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Weights [unit, column], with no intercept. The `penalty` is for each row."""
    from sklearn.linear_model import ridge_regression  # slow to import, and planning needs none

    weights = ridge_regression(values, targets, penalty * len(values), check_input=False)
    return weights.reshape(targets.shape[1], -1).T


def _mean(values: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> Predict:
    return lambda new, _: np.tile(targets.mean(axis=0), (len(new), 1))


def _linear(values: np.ndarray, targets: np.ndarray, steps: np.ndarray, penalty: float) -> Predict:
    centre, mean = values.mean(axis=0), targets.mean(axis=0)
    weights = ridge(values - centre, targets - mean, penalty)
    return lambda new, _: (new - centre) @ weights + mean


def _stepwise(values: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> Predict:
    """For a code that changes in time: each step has its own slopes. It has no intercept of its
    own, which would hand the probe a clock."""
    pooled = _linear(values, targets, steps, 1)
    left, slopes = targets - pooled(values, steps), {}
    for step in np.flatnonzero(np.bincount(steps) >= _ROWS_A_STEP):
        own, rest = values[steps == step], left[steps == step]
        slopes[step] = own.mean(axis=0), ridge(own - own.mean(axis=0), rest - rest.mean(0), 0.01)

    def predict(new: np.ndarray, at: np.ndarray) -> np.ndarray:
        found = pooled(new, at)
        for step, (centre, weights) in slopes.items():
            found[at == step] += (new[at == step] - centre) @ weights
        return found

    return predict


def _quadratic(values: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> Predict:
    from sklearn.kernel_ridge import KernelRidge

    rows = chance.generator("kernel").permutation(len(values))[:_KERNEL_ROWS]
    return _predictor(KernelRidge(0.1, kernel="poly", degree=2).fit(values[rows], targets[rows]))


def _trees(values: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> Predict:
    from sklearn.ensemble import ExtraTreesRegressor

    if targets.shape[1] > _TREE_COLUMNS:  # too slow
        return _mean(values, targets, steps)
    units = min(_TREE_UNITS, values.shape[1])
    model = ExtraTreesRegressor(16, min_samples_leaf=3, max_features=units, random_state=0)
    return _predictor(model.fit(values, targets if targets.shape[1] > 1 else targets[:, 0]))


def _predictor(model: Any) -> Predict:
    return lambda new, _: model.predict(new).reshape(len(new), -1)


LINEAR: list[Fit] = [_mean, *(partial(_linear, penalty=p) for p in (1e-2, 1e-5, 1))]
CHEAP: list[Fit] = [*LINEAR, _stepwise, _quadratic]
EVERY_KIND: list[Fit] = [*CHEAP, _trees]


def held_out(episodes: np.ndarray, parts: int = 3) -> np.ndarray:
    """[row]: whether it is among the one episode in so many `parts` that is not fitted on."""
    distinct = np.unique(episodes)
    order = np.argsort(chance.bits("held out", distinct))
    return np.isin(episodes, distinct[order[::parts]])


class Regression(Standardised):
    """From `values` [row, unit] to `targets` [row, column], which were taken `at` those steps of
    two or more episodes. Each column gets the one of `kinds` that suits it best."""

    def __init__(
        self, values: np.ndarray, targets: np.ndarray, at: Steps, kinds: Sequence[Fit]
    ) -> None:
        super().__init__(values)
        values, out, errors = self._inputs(values), held_out(at.episodes), []
        self._range = targets.min(axis=0), targets.max(axis=0)
        for kind in kinds if self._varies.any() else [_mean]:
            guess = kind(values[~out], targets[~out], at.steps[~out])(values[out], at.steps[out])
            squares = np.square(np.clip(guess, *self._range) - targets[out])
            errors.append(squares.mean(axis=0))
            if np.min(errors, axis=0).max() < _GOOD_ENOUGH:
                break
        self._best = np.argmin(errors, axis=0).tolist()
        self._models = {best: kinds[best](values, targets, at.steps) for best in set(self._best)}

    def predict(self, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """[row, unit] → [row, column], within the range that it was fitted on."""
        inputs = self._inputs(values)
        guesses = {best: model(inputs, steps) for best, model in self._models.items()}
        own = [guesses[best][:, column] for column, best in enumerate(self._best)]
        return np.clip(np.stack(own, axis=1), *self._range)

    def _inputs(self, values: np.ndarray) -> np.ndarray:
        return self._standard(values)[:, self._varies]
