import numpy as np
import pytest
from scipy import stats
from scipy.stats import ttest_ind
from statsmodels.stats.proportion import confint_proportions_2indep

from lesion.stats import estimate as estimates
from lesion.stats.estimate import unpaired_change
from lesion.stats.intervals import clopper_pearson, tango


def test_constant_data_gives_no_zero_width():
    assert estimates.rate(np.ones(1), 100).interval() == pytest.approx((0.963, 1), abs=5e-4)
    assert estimates.rate(np.ones(3), 100).interval() == pytest.approx((0.963, 1), abs=5e-4)
    ones = np.ones((3, 100))
    assert estimates.paired_change(ones, ones).interval() == pytest.approx(
        (-0.037, 0.037), abs=5e-4
    )


def test_three_runs_of_three():
    assert clopper_pearson(3, 3) == pytest.approx((0.292, 1), abs=5e-4)


@pytest.mark.parametrize(
    ("failed", "published"),
    [(57, (-0.66, -0.48)), (2, (-0.05, 0)), (14, (-0.21, -0.08)), (33, (-0.42, -0.24))],
)
def test_the_paired_interval_agrees_with_a_published_bootstrap(failed, published):
    treatment = (np.arange(100) >= failed)[None].astype(float)
    change = estimates.paired_change(treatment, np.ones((1, 100)))
    assert change.value == pytest.approx(-failed / 100)
    assert change.interval() == pytest.approx(published, abs=0.03)


@pytest.mark.parametrize(("gained", "lost", "count"), [(12, 3, 50), (0, 7, 20), (30, 31, 200)])
def test_tangos_interval_touches_zero_at_mcnemars_p(gained, lost, count):
    p = stats.chi2.sf((gained - lost) ** 2 / (gained + lost), 1)
    assert min(map(abs, tango(gained / count, lost / count, count, p))) < 1e-8


def test_with_endless_episodes_p_is_the_t_tests():
    runs = np.array([0.3, 0.9, 0.5, 1.4])
    estimate = estimates.mean_of_summaries(runs, spread=1, episodes=1e14)
    expected = stats.ttest_1samp(runs, 0.1, alternative="greater").pvalue
    assert estimate.p_value(0.1, above=True) == pytest.approx(expected, rel=1e-4)
    assert estimate.p_value(0.1, above=False) == 1


def test_missing_pairs_count_nowhere():
    treatment, control = np.array([[0, 1, np.nan, 0]]), np.array([[1, 1, 0, np.nan]])
    change = estimates.paired_change(treatment, control)
    assert (change.value, change.episodes) == (-0.5, 2)


def runs_of(origin, *values):
    seeds = tuple(range(len(values)))
    return estimates.Estimate(np.array(values), 100, lambda _: (0, 0), seeds=seeds, origin=origin)


@pytest.mark.parametrize("others", [(0.0, 4, 8), (3.0, 3.5, 2, 4, 3)])
def test_runs_of_two_origins_get_welchs_interval(others):
    gap = estimates.difference(runs_of("a", 1.0, 5, 9), runs_of("b", *others))
    welch = ttest_ind([1, 5, 9], others, equal_var=False).confidence_interval()
    assert gap.interval() == pytest.approx(tuple(welch))


def test_a_difference_of_gaps_pairs_each_agent_with_itself():
    first = estimates.difference(runs_of("a", 1.0, 5, 9), runs_of("b", 7.0, 0, 2))
    second = estimates.difference(runs_of("a", 0.0, 4, 8), runs_of("b", 9.0, 2, 4))
    assert estimates.difference(first, second).interval() == pytest.approx((3, 3))


def test_a_few_failures_near_the_ceiling_do_not_blow_the_interval_up():
    assert estimates.rate(np.array([1, 1, 0.998]), 1000).interval()[0] > 0.98
    assert estimates.rate(np.array([1, 1, 0.99]), 1000).interval()[0] > 0.9


def test_a_count_of_runs_gets_the_exact_interval():
    assert estimates.share_of_runs(np.array([1, 1, 1, 0, 0, 0.0])).interval() == pytest.approx(
        clopper_pearson(3, 6)
    )


def test_an_unpaired_change_of_a_rate_has_newcombes_interval():
    after, before = ((np.arange(80) < hits)[None] * 1.0 for hits in (64, 48))
    expected = confint_proportions_2indep(64, 80, 48, 80, method="newcomb")
    assert unpaired_change(after, before, binary=True).interval() == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("episodes", [20, 200])
@pytest.mark.parametrize(
    ("draw", "after", "before"),
    [
        *(
            (lambda rng, p, n: 1.0 * (rng.random(n) < p), *rates)
            for rates in [(0.5, 0.5), (0.9, 0.99)]
        ),
        (lambda rng, mean, n: rng.normal(mean, mean, n), 1, 5),
        (lambda rng, mean, n: rng.exponential(mean, n), 1, 2),
    ],
)
def test_unpaired_intervals_of_one_run_keep_their_coverage(episodes, draw, after, before):
    rng, covered = np.random.default_rng(0), []
    for _ in range(2000):
        sides = np.array([draw(rng, mean, episodes)[None] for mean in (after, before)])
        low, high = unpaired_change(*sides, binary=after < 1).interval()
        covered.append(low <= after - before <= high)
    assert np.mean(covered) >= 0.93
