"""Turns states into a few prototypes, and finds what tells the steps between them apart."""

import warnings
from typing import NamedTuple

import numpy as np

_MOST_THRESHOLDS = 16  # that are tried for one feature


def k_means(states: np.ndarray, scale: np.ndarray, count: int) -> np.ndarray:
    """Returns up to `count` prototypes [prototype, unit] of `states` [row, unit], by k-means
    (Lloyd, 1982) with each unit divided by its `scale` [unit]. Each is the mean of its rows."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning
    from threadpoolctl import threadpool_limits

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # too few distinct
        clusters = KMeans(min(count, len(states)), n_init=1, max_iter=30, random_state=0)
        with threadpool_limits(1):  # sums that are split over threads round differently
            labels = clusters.fit_predict(states / scale)
    return np.array([states[labels == label].mean(axis=0) for label in np.unique(labels)])


def nearest(states: np.ndarray, prototypes: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Returns, for each of `states` [row, unit], the index of the prototype p with the least
    ‖(state − p) / scale‖."""
    centre = prototypes.mean(axis=0)  # so that the squares below lose no digits
    points, scaled = (states - centre) / scale, (prototypes - centre) / scale
    return (np.square(scaled).sum(axis=1) - 2 * points @ scaled.T).argmin(axis=1)


def fit_reader(points: np.ndarray, is_class: np.ndarray) -> np.ndarray:
    """Returns the weights and then the intercept [class, unit + 1] of a ridge regression of
    `is_class` [row, class] on `points` [row, unit]."""
    from sklearn.linear_model import Ridge
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        fitted = Ridge().fit(points.astype(np.float64), is_class)
    return np.column_stack([fitted.coef_, fitted.intercept_])


def read_class(points: np.ndarray, reader: np.ndarray) -> np.ndarray:
    """Returns, for each of `points` [row, unit], the class that the `reader` scores highest."""
    return (points @ reader[:, :-1].T + reader[:, -1]).argmax(axis=1)


class Threshold(NamedTuple):
    """The rule that a `feature` lies above a `value`, or with `above` false below it."""

    feature: int
    above: bool
    value: float
    f1: float
    """How well the rule picks out the marked rows: 2 × hits / (picked + marked)."""


def best_threshold(features: np.ndarray, marked: np.ndarray) -> Threshold | None:
    """Returns the rule on one of `features` [row, feature] that best picks out the `marked` rows
    [row]; None if no feature varies."""
    rules = []
    for feature in np.flatnonzero(np.ptp(features, axis=0) > 0).tolist():
        column = features[:, feature]
        for value in _cuts(column, marked):
            for above in (True, False):
                picked = (column > value) == above
                f1 = 2 * (picked & marked).sum() / (picked.sum() + marked.sum())
                rules.append(Threshold(feature, above, float(value), float(f1)))
    return max(rules, key=lambda rule: rule.f1, default=None)


def _cuts(column: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Returns thresholds midway between neighbouring values: all, or if they are many, those beside
    the quantiles of the marked rows."""
    values = np.unique(column)
    cuts = (values[1:] + values[:-1]) / 2
    if len(cuts) <= _MOST_THRESHOLDS:
        return cuts
    quantiles = np.quantile(column[marked], np.linspace(0, 1, _MOST_THRESHOLDS // 2))
    places = np.searchsorted(cuts, quantiles)
    return cuts[np.unique(np.clip([places - 1, places], 0, len(cuts) - 1))]
