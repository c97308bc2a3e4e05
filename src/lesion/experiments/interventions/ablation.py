"""`do: reset`, `block`, `restore`, `zero` and `noise`: edits that need no other episode."""

from typing import ClassVar

import numpy as np

from lesion import chance
from lesion.agents.base import is_state
from lesion.agents.hooks import Hook, HookFn, StepContext
from lesion.errors import SettingError, Unavailable
from lesion.experiments.episodes import Activations, EpisodeSet
from lesion.experiments.intervention import Intervention, Trial
from lesion.experiments.timing import Timing
from lesion.rollout.trace import NEVER
from lesion.study.fields import Index, NonNegative, Share
from lesion.tasks.trees import leaves, to_numpy


class Reset(Intervention):
    """Puts the state, or a part of it, back to the initial one; any other site to zero."""

    invents_values = False
    methods_phrase: ClassVar[str | None] = "resetting the state"
    plain_label = "the {site} reset"

    def edit(self, trial: Trial) -> HookFn:
        test = trial.lab.test
        blank = test.initial_state[test.state_columns[self.site]] if is_state(self.site) else 0
        return lambda values, episodes, step: np.broadcast_to(blank, values.shape)


class Block(Reset):
    """Sets the retrieval to zero, so that the heads read the current features alone."""

    site: str = "retrieval"

    plain_label = "the {site} blocked"
    methods_phrase: ClassVar[str | None] = None


class Restore(Reset):
    """Saves the site, resets it, and puts the saved value back."""

    after: Index = 0
    """Steps between the reset and the restoring. With 0 the fork must equal its control."""

    plain_label = "the {site} reset and put back"
    methods_phrase: ClassVar[str | None] = None

    def check_timing(self, timing: Timing) -> None:
        if timing.at is None:
            raise SettingError((), "restore happens once, so it needs `at`.")

    def hooks(self, trial: Trial) -> list[Hook]:
        saved = Activations(len(trial.first))

        def later(context: StepContext) -> np.ndarray:
            first = trial.first[context.episodes]
            return (first != NEVER) & (first + self.after == context.step)

        return [
            Hook(self.site, trial.timing.firing(trial.first), saved.keep),
            *super().hooks(trial),
            Hook(self.site, later, lambda _, rows, step: saved.values[rows]),
        ]


class Zero(Intervention):
    """Sets a share of the units to zero, chosen anew for each episode and step."""

    fraction: Share

    methods_phrase = "zeroing units"
    plain_label = "units of the {site} zeroed"

    def edit(self, trial: Trial) -> HookFn:
        def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            flat = values.reshape(len(values), -1).copy()
            order = trial.keys(flat, episodes, step).argsort(axis=1)
            np.put_along_axis(flat, order[:, : round(self.fraction * flat.shape[1])], 0, axis=1)
            return flat.reshape(values.shape)

        return hook_fn


class Noise(Intervention):
    """Adds Gaussian noise to every unit, but for the parts of a state that are whole numbers."""

    sigma: NonNegative
    scaled: bool = False
    """Measure sigma in each unit's standard deviation over all validation steps."""

    methods_phrase = "adding Gaussian noise to the state"
    plain_label = "noise in the {site}"

    def edit(self, trial: Trial) -> HookFn:
        sigma = self.sigma * (
            _standard_deviation(trial.lab.validation, self.site) if self.scaled else 1
        )
        if is_state(self.site):
            sigma = sigma * _float_units(trial.lab.test, self.site)

        def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            return values + sigma * chance.normal(trial.keys(values, episodes, step))

        return hook_fn


def _float_units(split: EpisodeSet, site: str) -> np.ndarray:
    """Marks the units of a site of the state that hold floats [unit]."""
    arrays = map(to_numpy, leaves(split.runner.agent.initial_state(1)))
    in_state = np.concatenate([np.full(array.size, array.dtype.kind == "f") for array in arrays])
    in_site = in_state[split.state_columns[site]]
    if not in_site.any():
        raise Unavailable("the state holds only whole numbers, which noise does not suit.")
    return in_site


def _standard_deviation(split: EpisodeSet, site: str) -> np.ndarray:
    """Returns each unit's standard deviation over all steps of the split's control."""
    count = 0
    total = squares = np.zeros(())

    def add(values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        nonlocal count, total, squares
        count += len(values)
        total = total + values.sum(axis=0, dtype=float)
        squares = squares + np.square(values, dtype=float).sum(axis=0)

    split.observe([Hook.always(site, add)])
    return np.sqrt(np.maximum(0, squares / count - (total / count) ** 2))
