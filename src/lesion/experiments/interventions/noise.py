"""`do: noise`"""

import numpy as np

from lesion import chance
from lesion.experiments.bench import Bench
from lesion.experiments.intervention import Intervention, Trial
from lesion.rollout.hooks import Hook, Visit
from lesion.study.fields import NonNegative

__all__ = ["Noise"]


class Noise(Intervention):
    """Adds Gaussian noise to every unit."""

    sigma: NonNegative
    scaled: bool = False
    """Measure sigma in each unit's standard deviation over all validation steps."""

    def edit(self, trial: Trial) -> Visit:
        sigma = self.sigma * (spread(trial.lab.validation, self.site) if self.scaled else 1)

        def visit(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            return values + sigma * chance.normal(trial.keys(values, episodes, step))

        return visit


def spread(bench: Bench, site: str) -> np.ndarray:
    count, total, squares = 0, np.zeros(()), np.zeros(())

    def add(values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        nonlocal count, total, squares
        count += len(values)
        total = total + values.sum(axis=0, dtype=float)
        squares = squares + np.square(values, dtype=float).sum(axis=0)

    bench.observe([Hook(site, lambda now: now.active, add)])
    return np.sqrt(np.maximum(0, squares / count - (total / count) ** 2))
