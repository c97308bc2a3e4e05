import numpy as np
import pytest
from scipy.stats import mannwhitneyu
from suites import SUITES, coverage

from lesion.stats import aggregates

# Four runs on three tasks. In order: 0 0 .1 | .2 .3 .4 .5 .6 1 | 1 1 9.
SCORES = np.array([[0, 0.3, 1], [0, 0.4, 1], [0.1, 0.5, 1], [0.2, 0.6, 9]])
SURE = np.zeros(3)


def test_worked_numbers_where_mean_median_and_iqm_differ():
    assert aggregates.iqm(SCORES) == pytest.approx(3 / 6)
    assert aggregates.median(SCORES) == pytest.approx(0.45)  # of 0.075, 0.45 and 3
    assert aggregates.mean(SCORES) == pytest.approx(14.1 / 12)
    assert aggregates.optimality_gap(SCORES) == pytest.approx(1 - 6.1 / 12)
    profile = [aggregates.share_above(SCORES, at, SURE).estimate for at in (-1, 0, 0.5, 1)]
    assert profile == pytest.approx([1, 10 / 12, 5 / 12, 1 / 12])


def test_improvement_is_mann_whitney_within_each_task():
    others = np.array([[0, 0.9, 1], [0.15, 0.45, 0]])
    found = aggregates.improvement(SCORES, others, SURE).estimate
    assert found == pytest.approx((4 / 8 + 2 / 8 + 6.5 / 8) / 3)
    assert found == pytest.approx(mannwhitneyu(SCORES, others).statistic.mean() / 8)
    assert aggregates.improvement(SCORES * [1, 50, 1], others * [1, 50, 1], SURE).estimate == found


def test_runs_are_resampled_within_their_task():
    alike = np.tile([0.0, 0.5, 1], (5, 1))
    assert aggregates.aggregate(aggregates.mean, alike, SURE) == (0.5, 0.5, 0.5)


def test_the_luck_of_shared_test_episodes_does_not_average_out():
    lucky, doubt = np.full((5, 4), 0.525), np.full(4, 0.1)
    assert aggregates.aggregate(aggregates.mean, lucky, doubt) == pytest.approx(
        (0.525, 0.425, 0.625)
    )
    assert aggregates.improvement(lucky, 1 - lucky, doubt) == (1, 0, 1)
    assert aggregates.share_above(lucky, 0.5, doubt).low == 0


def test_rounding_errors_break_no_tie():
    scores = np.full((2, 3), np.full(80, 0.001).mean() / 0.001)
    assert scores.min() > 1 and aggregates.share_above(scores, 1, SURE).estimate == 0
    assert aggregates.improvement(scores, np.ones((2, 3)), SURE).estimate == 0.5


def test_a_few_runs_that_all_agree_prove_no_certainty():
    def low(*shape):
        return aggregates.improvement(np.ones(shape), np.zeros(shape), np.zeros(shape[1])).low

    assert max(low(3, 1), low(1, 4)) < 0.5 < low(3, 4) < 0.8


@pytest.mark.slow
@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("measure", ["iqm", "improvement", "profile"])
def test_intervals_of_five_runs_hold_the_truth(suite, measure):
    assert coverage(suite, measure, runs=5, repeats=150) >= 0.9
