"""Suites of tasks whose scores have known distributions, and how often intervals hold the truth."""

import numpy as np

from lesion.stats import aggregates

TASKS, ERROR = 4, 0.01
DOUBT = np.full(TASKS, 1.96 * ERROR)
CENTRES = np.linspace(0.3, 0.8, TASKS)
SUITES = {
    "normal": lambda rng, n: rng.normal(CENTRES, 0.1, (n, TASKS)),
    "one noisy task": lambda rng, n: rng.normal(CENTRES, [0.01, 0.2, 0.01, 0.01], (n, TASKS)),
    "skewed": lambda rng, n: 1 - rng.exponential(1 - CENTRES, (n, TASKS)),
    "a fifth collapse": lambda rng, n: (
        rng.normal(CENTRES + 0.15, 0.03, (n, TASKS)) * (rng.random((n, TASKS)) > 0.2)
    ),
}
STATISTICS = {"iqm": aggregates.iqm, "mean": aggregates.mean, "median": aggregates.median}


def coverage(suite, measure, runs, repeats):
    """All runs and tasks share an error from the test episodes. The rival scores 0.1 less."""
    rng, draw = np.random.default_rng(0), SUITES[suite]
    everyone = draw(rng, 200_000)
    if measure == "improvement":
        truth = (everyone > draw(rng, 200_000) - 0.1).mean()
    elif measure == "profile":
        truth = (everyone > 0.5).mean()
    else:
        truth = STATISTICS[measure](everyone)

    def interval():
        scores = draw(rng, runs) + rng.normal(0, ERROR)
        if measure == "improvement":
            return aggregates.improvement(scores, draw(rng, runs) - 0.1, DOUBT)
        if measure == "profile":
            return aggregates.share_above(scores, 0.5, DOUBT)
        return aggregates.aggregate(STATISTICS[measure], scores, DOUBT)

    _, low, high = np.array([interval() for _ in range(repeats)]).T
    return np.mean((low <= truth) & (truth <= high))
