"""A probe for amounts: the best of several regressions, chosen on held-out episodes."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from lesion import chance
from lesion.methods.probes import BaseProbe

Model = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""A fitted regression: (values [row, unit], their steps [row]) → targets [row, column]."""
Fitter = Callable[[np.ndarray, np.ndarray, np.ndarray], Model]
"""Fits a Model to (values, targets, steps)."""

# No further model is tried once less than this share of each target's variance is unexplained.
_GOOD_ERROR = 0.002
_MOST_KERNEL_ROWS = 1200
_MOST_TREE_COLUMNS = 12
_UNITS_PER_SPLIT = 48  # how many units a tree considers at each split
_FEWEST_ROWS_PER_STEP = 16


def ridge(values: np.ndarray, targets: np.ndarray, penalty: float) -> np.ndarray:
    """Ridge regression with no intercept: W = (XᵀX + λ n I)⁻¹ XᵀY, for n rows and the `penalty` λ.

    Takes `values` X [row, unit] and `targets` Y [row, column]. Returns W [unit, column].
    """
    from sklearn.linear_model import ridge_regression  # slow to import, and planning needs none

    weights = ridge_regression(values, targets, penalty * len(values), check_input=False)
    return weights.reshape(targets.shape[1], -1).T


def held_out(episodes: np.ndarray, folds: int = 3) -> np.ndarray:
    """Marks the rows of one in every `folds` episodes, given each row's episode. Both are [row].

    Whole episodes are held out, since the steps of one episode are not independent.
    """
    distinct = np.unique(episodes)
    order = np.argsort(chance.bits("held out", distinct))
    return np.isin(episodes, distinct[order[::folds]])


def _fit_mean(values: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> Model:
    return lambda new, _: np.tile(targets.mean(axis=0), (len(new), 1))


def _fit_linear(
    values: np.ndarray, targets: np.ndarray, steps: np.ndarray, penalty: float
) -> Model:
    centre, mean = values.mean(axis=0), targets.mean(axis=0)
    weights = ridge(values - centre, targets - mean, penalty)
    return lambda new, _: (new - centre) @ weights + mean


def _fit_per_step(values: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> Model:
    """Adds slopes for each step to a linear model, for a code that changes over time. A step gets
    no intercept of its own, which would hand the probe a clock."""
    pooled = _fit_linear(values, targets, steps, penalty=1)
    residuals = targets - pooled(values, steps)
    slopes = {}
    for step in np.flatnonzero(np.bincount(steps) >= _FEWEST_ROWS_PER_STEP):
        x, y = values[steps == step], residuals[steps == step]
        slopes[step] = x.mean(axis=0), ridge(x - x.mean(axis=0), y - y.mean(axis=0), 0.01)

    def predict(new: np.ndarray, new_steps: np.ndarray) -> np.ndarray:
        predictions = pooled(new, new_steps)
        for step, (centre, weights) in slopes.items():
            predictions[new_steps == step] += (new[new_steps == step] - centre) @ weights
        return predictions

    return predict


def _fit_quadratic(values: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> Model:
    from sklearn.kernel_ridge import KernelRidge

    rows = chance.generator("kernel").permutation(len(values))[:_MOST_KERNEL_ROWS]
    model = KernelRidge(0.1, kernel="poly", degree=2).fit(values[rows], targets[rows])
    return lambda new, _: model.predict(new).reshape(len(new), -1)


def _fit_trees(values: np.ndarray, targets: np.ndarray, steps: np.ndarray) -> Model:
    from sklearn.ensemble import ExtraTreesRegressor

    if targets.shape[1] > _MOST_TREE_COLUMNS:  # too slow
        return _fit_mean(values, targets, steps)
    units = min(_UNITS_PER_SPLIT, values.shape[1])
    model = ExtraTreesRegressor(16, min_samples_leaf=3, max_features=units, random_state=0)
    model.fit(values, targets if targets.shape[1] > 1 else targets[:, 0])
    return lambda new, _: model.predict(new).reshape(len(new), -1)


LINEAR_MODELS: list[Fitter] = [
    _fit_mean,
    *(partial(_fit_linear, penalty=penalty) for penalty in (1e-2, 1e-5, 1)),
]
FAST_MODELS: list[Fitter] = [*LINEAR_MODELS, _fit_per_step, _fit_quadratic]
ALL_MODELS: list[Fitter] = [*FAST_MODELS, _fit_trees]


class RegressionProbe(BaseProbe):
    """Regresses `targets` [row, column], of variance about 1, on `values` [row, unit].

    `episodes` and `steps` [row] say where each row was taken, also for a later `fit`. There must be
    two episodes or more. Each column gets the one of the `candidates` that does best on held-out
    episodes. They are tried in order, until all columns are read well.
    """

    def __init__(
        self,
        values: np.ndarray,
        targets: np.ndarray,
        episodes: np.ndarray,
        steps: np.ndarray,
        candidates: Sequence[Fitter] = tuple(ALL_MODELS),
    ) -> None:
        self._episodes, self._steps, self._candidates = episodes, steps, candidates
        super().__init__(values, targets)

    def predict(self, values: np.ndarray, steps: np.ndarray | None = None) -> np.ndarray:
        """Returns targets [row, column], within the range of those that it was fitted on.

        Without the rows' `steps` [row], it uses only what holds at every step.
        """
        if steps is None:
            steps = np.full(len(values), -1)
        inputs = self._standardise(values)[:, self._varies]
        predictions = {index: model(inputs, steps) for index, model in self._models.items()}
        columns = [predictions[index][:, column] for column, index in enumerate(self._chosen)]
        return np.clip(np.stack(columns, axis=1), *self._range)

    def _fit_standardised(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        """Picks each column's best candidate on held-out episodes, and refits it on all rows."""
        inputs, steps = inputs[:, self._varies], self._steps
        candidates = self._candidates if self._varies.any() else [_fit_mean]
        self._range = targets.min(axis=0), targets.max(axis=0)
        test = held_out(self._episodes)
        errors = []  # [candidate, column]
        for fitter in candidates:
            model = fitter(inputs[~test], targets[~test], steps[~test])
            predictions = np.clip(model(inputs[test], steps[test]), *self._range)
            errors.append(np.square(predictions - targets[test]).mean(axis=0))
            if np.min(errors, axis=0).max() < _GOOD_ERROR:
                break
        self._chosen = np.argmin(errors, axis=0).tolist()
        self._models = {i: candidates[i](inputs, targets, steps) for i in set(self._chosen)}
