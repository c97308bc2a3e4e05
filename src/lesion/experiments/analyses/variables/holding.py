"""Measures what a site holds of a target, beyond what the current observation tells of it.

A gain is the share of a baseline probe's squared error that is removed by adding the site.
"""

from collections.abc import Iterator

import numpy as np

from lesion.experiments.analyses.variables import metrics
from lesion.experiments.analyses.variables.problem import ProbeInputs, Problem
from lesion.experiments.analysis import Measure
from lesion.rollout.trace import Trace
from lesion.study.conditions import Point
from lesion.study.metrics import Metric

_LEAST_ERROR = 0.1  # of the variance: an error of next to nothing cannot be reduced by much
_ROUNDING_ERROR = 1e-5  # of the variance: what a probe leaves of a target that it is given
_LEAST_MOVE = 0.25  # the least change of a probe's reading that counts, in standard deviations
_FEWEST_MOVED_EPISODES = 4
_WHOLE_EPISODE = "all"


def measure_holding(
    inputs: ProbeInputs, problem: Problem, levels: dict[str, Point], in_detail: bool
) -> Iterator[Measure]:
    """Yields the gains and R² of each target in `levels`, with their baselines.

    If `in_detail`, it also probes the site alone, and measures within each moment of an episode.
    """
    site, observation = inputs.site, inputs.observation
    residuals = {
        metrics.R2: problem.residuals(site, observation),
        metrics.R2_SEEN: problem.residuals(observation),
    }
    if in_detail:
        residuals[metrics.R2_SITE] = problem.residuals(site)
    residuals[metrics.SHUFFLED] = problem.residuals(inputs.shuffled, observation)
    if inputs.untrained:
        residuals[metrics.UNTRAINED] = problem.residuals(inputs.untrained, observation)
    # The positive control: a probe that is also given the target itself.
    planted = problem.residuals(site, observation, problem.targets, linear=True)
    periods = {_WHOLE_EPISODE: np.ones(len(planted), bool)}
    if in_detail:
        periods |= _moments(problem, inputs.test.trace)

    for name, level in levels.items():
        columns = problem.columns[name]
        with_site, without = residuals[metrics.R2], residuals[metrics.R2_SEEN]
        yield from _local_gain(problem, level, with_site[:, columns], without[:, columns])
        errors = {metric: problem.squared_error(name, r) for metric, r in residuals.items()}
        planted_error, variance = problem.squared_error(name, planted), problem.variance(name)
        for moment, rows in periods.items():
            if variance[rows].sum() < 1e-9 or problem.episode_count(rows) < 2:
                continue
            for metric, terms in _ratio_terms(errors, planted_error, variance, rows).items():
                if moment == _WHOLE_EPISODE:
                    yield problem.ratio(level, metric, *terms)
                elif metric in metrics.OVER_TIME:
                    at_moment = level | {"at": moment}
                    yield problem.ratio(at_moment, metrics.OVER_TIME[metric], *terms, rows)


def _ratio_terms(
    errors: dict[Metric, np.ndarray], planted: np.ndarray, variance: np.ndarray, rows: np.ndarray
) -> dict[Metric, tuple[np.ndarray, np.ndarray]]:
    """Returns each metric's numerators and denominators [row], to be summed over `rows`.

    R² is (variance − error) / variance. A gain is (baseline − error) / baseline, where the
    denominator is at least a tenth of the variance; for the fine gain, at least its rounding error.
    """

    def gain(
        error: np.ndarray, baseline: np.ndarray, least: float = _LEAST_ERROR
    ) -> tuple[np.ndarray, np.ndarray]:
        floor = least * variance
        return baseline - error, floor if floor[rows].sum() > baseline[rows].sum() else baseline

    return {
        metrics.GAIN: gain(errors[metrics.R2], errors[metrics.R2_SEEN]),
        metrics.FINE_GAIN: gain(errors[metrics.R2], errors[metrics.R2_SEEN], _ROUNDING_ERROR),
        metrics.OWN_GAIN: gain(errors[metrics.R2], errors[metrics.SHUFFLED]),
        metrics.PLANTED: gain(planted, errors[metrics.R2_SEEN]),
        **{metric: (variance - error, variance) for metric, error in errors.items()},
    }


def _local_gain(
    problem: Problem, level: Point, with_site: np.ndarray, without: np.ndarray
) -> Iterator[Measure]:
    """Yields the gain in just those rows and columns of the residuals where the site moves the
    reading. They are picked without the truth, so a probe that reads noise gains nothing there."""
    moved = np.abs(with_site - without) > _LEAST_MOVE
    rows = moved.any(axis=1)
    if problem.episode_count(rows) >= _FEWEST_MOVED_EPISODES:
        before = (np.square(without) * moved).sum(axis=1)
        after = (np.square(with_site) * moved).sum(axis=1)
        larger = max(before, after, key=np.sum)
        yield problem.ratio(level, metrics.LOCAL_GAIN, before - after, larger, rows)


def _moments(problem: Problem, trace: Trace) -> dict[str, np.ndarray]:
    """Marks the test rows of each quarter of an episode, and those of its decisions."""
    at = problem.test_steps
    *quarter_names, decision = metrics.MOMENTS
    quarters = np.ceil(4 * (at.steps + 1) / trace.length[at.episodes])
    moments = {name: quarters == number for number, name in enumerate(quarter_names, 1)}
    if trace.deciding is not None:
        moments[decision] = trace.deciding[at]
    return moments
