"""95% intervals hold the true mean at least 93% of the time, where runs differ by 1 logit.

With 1,000 episodes the runs' spread dominates, which is the hardest case: Wilson's and
Tango's intervals lend no slack there.
"""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from lesion.stats.estimate import difference, paired_change, rate, unpaired_change

EPISODES = 1000
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(41)
pytestmark = [pytest.mark.slow, pytest.mark.parametrize("runs", [3, 6, 10])]


def true_rate(centre):
    return np.average(expit(centre + NODES), weights=WEIGHTS)


def coverage(draw, truth, repeats):
    intervals = np.array([draw().interval() for _ in range(repeats)])
    return np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))


@pytest.mark.parametrize("centre", [0, 2, 4, 6])
def test_rates(runs, centre):
    rng = np.random.default_rng(0)

    def draw():
        return rate(rng.binomial(EPISODES, expit(rng.normal(centre, 1, runs))) / EPISODES, EPISODES)

    assert coverage(draw, true_rate(centre), 2000) >= 0.93


@pytest.mark.parametrize(
    ("before", "after", "linked"), [(5, 0, False), (6, 4, False), (8, 3, True)]
)
def test_paired_changes(runs, before, after, linked):
    """`linked`: a weak run and a hard episode are so under both conditions."""
    rng = np.random.default_rng(0)

    def luck():
        return rng.normal(size=(runs, 1)) + rng.logistic(size=(runs, EPISODES))

    def draw():
        first = luck()
        return paired_change(
            1.0 * (after + (first if linked else luck()) > 0), 1.0 * (before + first > 0)
        )

    assert coverage(draw, true_rate(after) - true_rate(before), 1000) >= 0.93


@pytest.mark.parametrize(
    ("one", "other", "shared"), [(0, 0, 0), (4, 0, 0), (4, 9, 0), (4, 3, 0), (1, 0, 0.5)]
)
def test_gaps_between_agents(runs, one, other, shared):
    """`shared`: the correlation of two runs with one seed, which no interval relies on."""
    rng = np.random.default_rng(0)

    def draw():
        luck = rng.multivariate_normal([one, other], [[1, shared], [shared, 1]], runs).T
        rates = rng.binomial(EPISODES, expit(luck)) / EPISODES
        first, second = (rate(own, EPISODES) for own in rates)
        return difference(first, replace(second, origin="other"))

    assert coverage(draw, true_rate(one) - true_rate(other), 600) >= 0.93


@pytest.mark.parametrize("episodes", [30, 1000])
@pytest.mark.parametrize(("before", "after"), [(0, 0), (5, 0), (6, 4), (3, 3)])
def test_unpaired_changes_of_a_rate(runs, episodes, before, after):
    """The runs are the same on both sides, and the episodes are not."""
    rng = np.random.default_rng(0)

    def draw():
        skill = rng.normal(size=(runs, 1))
        sides = (
            1.0 * (x + skill + rng.logistic(size=(runs, episodes)) > 0) for x in (after, before)
        )
        return unpaired_change(*sides, binary=True)

    assert coverage(draw, true_rate(after) - true_rate(before), 500) >= 0.93
