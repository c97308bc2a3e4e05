"""`do: noise`"""

import numpy as np

from lesion import chance
from lesion.agents.base import STATE
from lesion.agents.state import leaves, to_numpy
from lesion.experiments.abilities import Unavailable
from lesion.experiments.bench import Bench
from lesion.experiments.intervention import Intervention, Trial
from lesion.rollout.hooks import Hook, Visit
from lesion.study.fields import NonNegative

__all__ = ["Noise"]


class Noise(Intervention):
    """Adds Gaussian noise to every unit, but for the parts of a state that are whole numbers."""

    sigma: NonNegative
    scaled: bool = False
    """Measure sigma in each unit's standard deviation over all validation steps."""

    def edit(self, trial: Trial) -> Visit:
        sigma = self.sigma * (spread(trial.lab.validation, self.site) if self.scaled else 1)
        if self.site == STATE:
            sigma = sigma * _real_valued(trial.lab.test)

        def visit(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            return values + sigma * chance.normal(trial.keys(values, episodes, step))

        return visit


def _real_valued(bench: Bench) -> np.ndarray:
    parts = map(to_numpy, leaves(bench.player.agent.initial_state(1)))
    real = np.concatenate([np.full(part.size, part.dtype.kind == "f") for part in parts])
    if not real.any():
        raise Unavailable("the state holds only whole numbers, which noise does not suit.")
    return real


def spread(bench: Bench, site: str) -> np.ndarray:
    count, total, squares = 0, np.zeros(()), np.zeros(())

    def add(values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        nonlocal count, total, squares
        count += len(values)
        total = total + values.sum(axis=0, dtype=float)
        squares = squares + np.square(values, dtype=float).sum(axis=0)

    bench.observe([Hook(site, lambda now: now.active, add)])
    return np.sqrt(np.maximum(0, squares / count - (total / count) ** 2))
