"""Ratios, searches and sampled sums, on numbers that can be worked by hand."""

import numpy as np
import pytest

from lesion.methods import lags
from lesion.methods.estimators import doublings, ratio_of_sums, smallest_count, sum_by_episode
from lesion.methods.scales import range_unit


def test_the_ratio_of_sums_and_its_error():
    above, below = np.array([1.0, 3]), np.array([4.0, 4])
    # The residuals are −1 and 1, so SE² = (2 × 2 + e²) / 8².
    assert ratio_of_sums(above, below) == pytest.approx((0.5, 2 / 8 * 2**0.5))
    assert ratio_of_sums(above, below, 5**0.5) == pytest.approx((0.5, 3 / 8 * 2**0.5))


def test_sums_by_episode():
    assert sum_by_episode(np.array([1, 2, 4]), np.array([7, 3, 7])).tolist() == [2, 5]


def test_the_smallest_count_is_exact_up_to_16_and_then_within_an_eighth():
    assert doublings(5) == [1, 2, 4, 5] and doublings(1) == [1]
    for true in range(1, 101):
        found = smallest_count(lambda count, true=true: count >= true, 100)
        assert found == true if true <= 16 else true <= found <= 1.125 * true


def test_windows_double_with_the_odds():
    assert lags.thinning(np.array([0, 8, 9, 16, 17])).tolist() == [1, 1, 0.5, 0.5, 0.25]
    odds, longest = np.array([0.9, 1.5, 2.5, 5]), np.array([99, 99, 99, 20])
    assert lags.window_lengths(odds, longest).tolist() == [0, 9, 17, 20]


def test_sampled_sums_fit_the_budget_and_are_unbiased_at_every_lag():
    count = 20_000
    odds, longest = 1 / np.random.default_rng(0).random(count), np.full(count, 33)
    rate = lags.scale_to_budget(odds, longest, budget=100_000)
    lengths = lags.window_lengths(odds * rate, longest)
    assert 99_000 < lengths.sum() <= 100_000
    seen = np.arange(33) < lengths[:, None]  # every swap has an effect of 1 at every lag
    sums = lags.episode_sums(seen, np.full(count, rate), np.zeros(count, int), (1, 33))
    assert sums[0] == pytest.approx(count, rel=0.07)


def test_a_missed_effect_is_as_large_as_any_seen_at_half_its_lag():
    seen = np.array([[5, 0.2, 0]])
    assert lags.missed_effect(seen, typical=1, lag_count=5).tolist() == [1, 1, 0.2, 0.2, 1]


def test_a_range_counts_as_at_least_the_usual_change():
    drops = np.array([0, 0, 0, 1, -3, 2, np.nan])
    assert [range_unit(0.1, drops), range_unit(5, drops), range_unit(0.1, 0 * drops)] == [2, 5, 0.1]
