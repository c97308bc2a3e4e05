"""Aggregates over tasks and runs (Agarwal et al., 2021), with stratified bootstrap intervals.

Scores come in one shape: an array [run, task]. A resample draws each task's runs apart.
`error` [task] is the 95% half-width from test episodes. All runs and tasks share the test seeds, so
their errors may all lean one way, and are taken to.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit
from scipy.stats import trim_mean

from lesion import chance
from lesion.stats.intervals import Interval, clopper_pearson

RESAMPLES = 2000
_ALPHA = 0.05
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


def aggregate(statistic: Statistic, scores: np.ndarray, error: np.ndarray) -> Aggregate:
    """Returns the statistic with its interval. Each half-width is √(b² + w²): b comes from
    resampled runs, and w from test episodes.

    The percentile bootstrap is too narrow for few runs, so b is widened by √(n ÷ (n − 1)) t ÷ z, as
    for a mean (Hesterberg, 2015). t has the n − 1 degrees of one task, since one may carry all the
    variance.
    """
    runs, tasks = scores.shape
    value = statistic(scores)
    drawn = chance.generator("bootstrap").integers(runs, size=(RESAMPLES, runs, tasks))
    resampled = scores[drawn, np.arange(tasks)]
    over_runs = _widening(runs) * _half_widths(statistic(resampled), value)
    shifted = statistic(np.stack([scores - error, scores + error]))
    down, up = np.hypot(over_runs, _half_widths(shifted, value, alpha=0))
    return Aggregate(float(value), float(value - down), float(value + up))


def share_above(scores: np.ndarray, threshold: float, error: np.ndarray) -> Aggregate:
    """A point of the performance profile: the share of all runs that score above the threshold."""
    least, shares, most = (
        (_signs(shifted, threshold) > 0).mean(axis=0)
        for shifted in (scores - error, scores, scores + error)
    )
    runs, tasks = scores.shape
    resampled = chance.generator("bootstrap").binomial(runs, shares, (RESAMPLES, tasks)) / runs
    return _share(shares.mean(), resampled.mean(axis=1), scores.size, (least.mean(), most.mean()))


def improvement(scores: np.ndarray, others: np.ndarray, error: np.ndarray) -> Aggregate:
    """The probability that a run beats one of the others on a task, both drawn at random. Ties
    count half, as in Mann and Whitney's U. It needs no common scale. `error` is of a difference."""
    rng = chance.generator("bootstrap")

    def weights(runs: int) -> np.ndarray:
        return rng.multinomial(runs, np.full(runs, 1 / runs), RESAMPLES) / runs

    least, wins, most = (
        (1 + _signs((scores + side * error).T[:, :, None], others.T[:, None])) / 2
        for side in (-1, 0, 1)
    )
    resampled = [(weights(len(scores)) @ won * weights(len(others))).sum(axis=1) for won in wins]
    trials = min(scores.size, others.size)
    return _share(wins.mean(), np.mean(resampled, axis=0), trials, (least.mean(), most.mean()))


def _signs(scores: np.ndarray, others: np.ndarray | float) -> np.ndarray:
    """Returns the signs of `scores` − `others`, with 0 where they differ only by rounding."""
    return np.sign(scores - others) * ~np.isclose(scores, others, rtol=1e-9, atol=0)


def _share(value: float, resampled: np.ndarray, trials: int, shifted: Interval) -> Aggregate:
    """Returns a share with its interval. Where a few runs all agree, so do their resamples, so the
    interval is widened to hold Clopper and Pearson's for that many `trials`."""
    few = np.array(clopper_pearson(value * trials, trials, _ALPHA))
    over_runs = np.maximum(_half_widths(resampled, value), _half_widths(few, value, alpha=0))
    down, up = np.hypot(over_runs, _half_widths(np.array(shifted), value, alpha=0))
    return Aggregate(float(value), float(max(0, value - down)), float(min(1, value + up)))


def _half_widths(draws: np.ndarray, value: np.ndarray | float, alpha: float = _ALPHA) -> np.ndarray:
    """Returns how far the draws' quantiles lie below and above the value."""
    low, high = np.quantile(draws, [alpha / 2, 1 - alpha / 2])
    return np.maximum([value - low, high - value], 0)


def _widening(runs: int) -> float:
    """Returns √(n ÷ (n − 1)) t ÷ z for n runs, which widens a bootstrap interval; 0 for one run."""
    if runs == 1:
        return 0
    return np.sqrt(runs / (runs - 1)) * stdtrit(runs - 1, _ALPHA / 2) / ndtri(_ALPHA / 2)
