"""Aggregates over tasks and runs (Agarwal et al., 2021), with stratified bootstrap intervals.

Scores come in one shape: an array [run, task]. A resample draws each task's runs apart.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit
from scipy.stats import trim_mean

from lesion import chance
from lesion.stats.intervals import wilson

RESAMPLES, _ALPHA = 2000, 0.05
Statistic = Callable[[np.ndarray], np.ndarray]
"""[…, run, task] → […]"""


class Aggregate(NamedTuple):
    """A value with its 95% interval."""

    estimate: float
    low: float
    high: float


def iqm(scores: np.ndarray) -> np.ndarray:
    """The interquartile mean: that of the middle half of all runs on all tasks."""
    return trim_mean(scores.reshape(*scores.shape[:-2], -1), 0.25, axis=-1)


def mean(scores: np.ndarray) -> np.ndarray:
    """The mean of the tasks' means."""
    return scores.mean((-2, -1))


def median(scores: np.ndarray) -> np.ndarray:
    """The median of the tasks' means."""
    return np.median(scores.mean(-2), axis=-1)


def optimality_gap(scores: np.ndarray) -> np.ndarray:
    """How far runs fall short of 1, on average."""
    return 1 - mean(np.minimum(scores, 1))


def aggregate(statistic: Statistic, scores: np.ndarray, errors: np.ndarray) -> Aggregate:
    """`errors` [task] are the standard errors from test episodes, which a task's runs share.

    Each half-width is √(b² + w²): b from resampled runs, and w from those errors. The percentile
    bootstrap is too narrow for few runs, so b is widened by √(n ÷ (n − 1)) t ÷ z, as for a mean
    (Hesterberg, 2015). t has the n − 1 degrees of one task, since one may carry all the variance.
    """
    rng, (runs, tasks), value = chance.generator("bootstrap"), scores.shape, statistic(scores)
    resampled = scores[rng.integers(runs, size=(RESAMPLES, runs, tasks)), np.arange(tasks)]
    shifted = scores + errors * rng.standard_normal((RESAMPLES, 1, tasks))
    over_runs, over_episodes = (_half_widths(statistic(x), value) for x in (resampled, shifted))
    down, up = np.hypot(_widening(runs) * over_runs, over_episodes)
    return Aggregate(float(value), float(value - down), float(value + up))


def share_above(scores: np.ndarray, threshold: float) -> Aggregate:
    """A point of the performance profile: the share of all runs that score above the threshold."""
    shares, (runs, tasks) = (scores > threshold).mean(axis=0), scores.shape
    resampled = chance.generator("bootstrap").binomial(runs, shares, (RESAMPLES, tasks)) / runs
    return _share(shares.mean(), resampled.mean(axis=1), scores.size)


def improvement(scores: np.ndarray, others: np.ndarray) -> Aggregate:
    """The probability that a run beats one of the others on a task, both drawn at random. Ties
    count half, as in Mann and Whitney's U. It needs no common scale."""
    rng = chance.generator("bootstrap")

    def weights(runs: int) -> np.ndarray:
        return rng.multinomial(runs, np.full(runs, 1 / runs), RESAMPLES) / runs

    wins = [(1 + np.sign(x[:, None] - y)) / 2 for x, y in zip(scores.T, others.T, strict=True)]
    resampled = [(weights(len(scores)) @ won * weights(len(others))).sum(axis=1) for won in wins]
    return _share(float(np.mean(wins)), np.mean(resampled, axis=0), min(scores.size, others.size))


def _share(value: float, resampled: np.ndarray, trials: int) -> Aggregate:
    """Where few runs all agree, so do their resamples. So it holds Wilson's interval too."""
    (down, up), (low, high) = _half_widths(resampled, value), wilson(value, trials, _ALPHA)
    return Aggregate(float(value), min(low, value - down), max(high, value + up))


def _half_widths(resampled: np.ndarray, value: np.ndarray | float) -> np.ndarray:
    low, high = np.quantile(resampled, [_ALPHA / 2, 1 - _ALPHA / 2])
    return np.maximum([value - low, high - value], 0)


def _widening(runs: int) -> float:
    if runs == 1:
        return 0
    return np.sqrt(runs / (runs - 1)) * stdtrit(runs - 1, _ALPHA / 2) / ndtri(_ALPHA / 2)
