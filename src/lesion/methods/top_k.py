"""Fits probes on the first k units of some activations, for several k and penalties.

Both functions take the fitting rows' `values` [row, unit] and `targets` [row, column], and return
for each of the `counts` what a probe on that many units predicts for the `test` rows [row, column].
The first column picks the penalty, by the last quarter of the fitting rows. The others, such as
shuffled targets, take the same one.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import numpy as np

from lesion.methods.probes import Probe, varying

_ROWS_AT_ONCE = 4096
Predictions = dict[int, np.ndarray]


def logistic_predictions(
    values: np.ndarray,
    targets: np.ndarray,
    test: np.ndarray,
    counts: Collection[int],
    penalties: Sequence[float],
) -> Predictions:
    """For targets that are classes, numbered from 0."""
    first, last = _split(len(values))

    def accuracy(k: int, penalty: float) -> float:
        probe = Probe(values[first, :k], targets[first, 0], logistic=True, penalty=penalty)
        return probe.score(values[last, :k], targets[last, 0]).value

    predictions = {}
    for k in counts:
        penalty = _best(penalties, partial(accuracy, k))
        probes = (Probe(values[:, :k], y, logistic=True, penalty=penalty) for y in targets.T)
        predictions[k] = np.column_stack([probe.predict(test[:, :k]) for probe in probes])
    return predictions


def ridge_predictions(
    values: np.ndarray,
    targets: np.ndarray,
    test: np.ndarray,
    counts: Collection[int],
    penalties: Sequence[float],
) -> Predictions:
    """For targets that are amounts."""
    first, last = _split(len(values))
    ridge = _Ridge(values[0], targets.shape[1])
    ridge.add(values[first], targets[first])

    def closeness(k: int, penalty: float) -> float:
        predicted = ridge.predict(values[last, :k], penalty)
        return -float(np.square(predicted - targets[last])[:, 0].sum())

    chosen = {k: _best(penalties, partial(closeness, k)) for k in counts}
    ridge.add(values[last], targets[last])
    return {k: ridge.predict(test[:, :k], penalty) for k, penalty in chosen.items()}


def _best(penalties: Sequence[float], score: Callable[[float], float]) -> float:
    """Returns the first penalty with the highest score. A single one is not tried."""
    return max(penalties, key=score) if len(penalties) > 1 else penalties[0]


def _split(rows: int) -> tuple[slice, slice]:
    return slice(rows * 3 // 4), slice(rows * 3 // 4, None)


class _Ridge:
    """The regression of `RidgeProbe`, from sums over the rows. With 10,000 units those take minutes
    to form, so all counts and penalties share them."""

    def __init__(self, origin: np.ndarray, columns: int) -> None:
        self._origin = origin.astype(float)  # one of the rows, so that a constant unit is all 0
        self._rows = 0
        self._x, self._y = np.zeros(len(origin)), np.zeros(columns)
        self._xx, self._xy = np.zeros((len(origin), len(origin))), np.zeros((len(origin), columns))

    def add(self, values: np.ndarray, targets: np.ndarray) -> None:
        for start in range(0, len(values), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            x, y = values[rows] - self._origin, targets[rows]
            self._rows += len(x)
            self._x += x.sum(axis=0)
            self._y += y.sum(axis=0)
            self._xx += x.T @ x
            self._xy += x.T @ y

    def predict(self, values: np.ndarray, penalty: float) -> np.ndarray:
        """Fits it on as many units as `values` [row, unit] has, and returns its predictions."""
        from scipy.linalg import cho_factor, cho_solve

        k = values.shape[1]
        mean = self._x[:k] / self._rows
        scatter = np.outer(-self._x[:k], mean)
        scatter += self._xx[:k, :k]
        spread = np.sqrt(scatter.diagonal() / self._rows)
        varies = varying(self._origin[:k] + mean, spread)
        # A penalty on standardised units is one in proportion to each unit's own variance.
        np.fill_diagonal(scatter, np.where(varies, (1 + penalty) * scatter.diagonal(), 1))
        products = (self._xy[:k] - np.outer(mean, self._y)) * varies[:, None]
        weights = cho_solve(cho_factor(scatter.T, overwrite_a=True), products)
        return (values - (self._origin[:k] + mean)) @ weights + self._y / self._rows
