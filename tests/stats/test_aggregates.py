import numpy as np
import pytest
from scipy.stats import mannwhitneyu
from suites import SUITES, coverage

from lesion.stats import aggregates

# Four runs on three tasks. In order: 0 0 .1 | .2 .3 .4 .5 .6 1 | 1 1 9.
SCORES = np.array([[0, 0.3, 1], [0, 0.4, 1], [0.1, 0.5, 1], [0.2, 0.6, 9]])


def test_worked_numbers_where_mean_median_and_iqm_differ():
    assert aggregates.iqm(SCORES) == pytest.approx(3 / 6)
    assert aggregates.median(SCORES) == pytest.approx(0.45)  # of 0.075, 0.45 and 3
    assert aggregates.mean(SCORES) == pytest.approx(14.1 / 12)
    assert aggregates.optimality_gap(SCORES) == pytest.approx(1 - 6.1 / 12)
    profile = [aggregates.share_above(SCORES, at).estimate for at in (-1, 0, 0.5, 1)]
    assert profile == pytest.approx([1, 10 / 12, 5 / 12, 1 / 12])


def test_improvement_is_mann_whitney_within_each_task():
    others = np.array([[0, 0.9, 1], [0.15, 0.45, 0]])
    found = aggregates.improvement(SCORES, others).estimate
    assert found == pytest.approx((4 / 8 + 2 / 8 + 6.5 / 8) / 3)
    assert found == pytest.approx(mannwhitneyu(SCORES, others).statistic.mean() / 8)
    assert aggregates.improvement(SCORES * [1, 50, 1], others * [1, 50, 1]).estimate == found


def test_runs_are_resampled_within_their_task():
    alike = np.tile([0.0, 0.5, 1], (5, 1))
    assert aggregates.aggregate(aggregates.mean, alike, np.zeros(3)) == (0.5, 0.5, 0.5)
    _, low, high = aggregates.aggregate(aggregates.mean, alike, np.full(3, 0.03))
    assert (high - low) / 2 == pytest.approx(1.96 * 0.03 / 3**0.5, rel=0.08)


def test_a_few_runs_that_all_agree_prove_no_certainty():
    assert aggregates.improvement(np.ones((3, 1)), np.zeros((3, 1))).low < 0.5
    assert 0.5 < aggregates.improvement(np.ones((3, 4)), np.zeros((3, 4))).low < 0.8


@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.parametrize("measure", ["iqm", "improvement", "profile"])
def test_intervals_of_five_runs_hold_the_truth(suite, measure):
    assert coverage(suite, measure, runs=5, repeats=150) >= 0.9
