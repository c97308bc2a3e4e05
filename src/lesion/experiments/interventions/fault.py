"""`do: fault`: makes a sensor late, noisy or biased, or lets it drop out."""

from collections import deque
from collections.abc import Callable
from typing import Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import model_validator

from lesion import chance
from lesion.agents.hooks import ARRIVAL, Hook, HookFn, StepContext
from lesion.errors import Unavailable
from lesion.experiments.intervention import Trial
from lesion.experiments.interventions.observation import ObservationEdit, blank_of
from lesion.experiments.interventions.window import LONGEST_WINDOW
from lesion.experiments.timing import Timing
from lesion.study.fields import KeyMistake, Number
from lesion.study.witnesses import search_episodes
from lesion.tasks.spaces import OBSERVATION, Space, parts_of, values_of

When = Callable[[StepContext], np.ndarray]


class Fault(ObservationEdit):
    """A fault of the sensor behind a part of the observation, or with no part of every sensor. It
    acts before any frame stack takes the observation in."""

    kind: Literal["delay", "noise", "bias", "dropout"]
    dose: Number
    """For `delay` in steps; for `noise` and `bias` in each number's own standard deviations; for
    `dropout` the chance that the sensor reads 0 at a step."""
    into: Literal["both"] = "both"

    default_timing = Timing(during="all")
    categorical_options = ("part", "key", "channel", "slice", "kind")
    methods_phrase = "giving it faulty sensors"
    plain_label = "a faulty sensor"

    @model_validator(mode="after")
    def _check_dose(self) -> Self:
        if self.kind == "delay" and self.dose not in range(LONGEST_WINDOW + 1):
            raise KeyMistake(("dose",), f"a delay is a whole number, from 0 to {LONGEST_WINDOW:,}.")
        if self.kind == "dropout" and not 0 <= self.dose <= 1:
            raise KeyMistake(("dose",), "a dropout is a chance, from 0 to 1.")
        if self.kind == "noise" and self.dose < 0:
            raise KeyMistake(("dose",), "noise cannot be below 0.")
        return self

    def hooks(self, trial: Trial) -> list[Hook]:
        task = trial.lab.task
        part, when = self.picked(task), trial.timing.firing(trial.first)
        arrays = part.arrays(task.observation_space)
        if self.kind in ("noise", "bias"):
            arrays = {
                site: space for site, space in arrays.items() if isinstance(space, spaces.Box)
            }
            if not arrays:
                raise Unavailable(f"{self.kind} takes a Box, and this part has only categories.")
        hooks = []
        for site in arrays:
            arrival, fault = site.replace(OBSERVATION, ARRIVAL, 1), self.edit(trial, site)
            fires = fault.following(when) if isinstance(fault, _Delay) else when
            hooks.append(Hook(arrival, fires, _only_in(part.index, fault)))
        return hooks

    def edit(self, trial: Trial, site: str = OBSERVATION) -> HookFn:
        """Returns the function that makes all of the array `site` faulty."""
        space = parts_of(trial.lab.task.observation_space)[site]
        seeds = trial.lab.test.schedule.seeds
        # The draws leave out the condition's name, so that the stand-in meets the very same.
        keys = trial.lab.run, "fault"
        if self.kind == "delay":
            return _Delay(int(self.dose), trial.lab.task.observation_space, site)

        def drop_out(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            values[chance.uniform(*keys, seeds[episodes], step) < self.dose] = blank_of(space, 0)
            return values

        if self.kind == "dropout":
            return drop_out
        assert isinstance(space, spaces.Box)
        size = self.dose * _spread(trial, site)

        def shift(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            moved = values + size
            if self.kind == "noise":
                numbers = np.arange(size.size)
                noise = chance.normal(*keys, site, seeds[episodes, None], step, numbers)
                moved = values + size * noise.reshape(values.shape)
            moved = np.clip(moved, space.low, space.high) if self.dose else values
            return moved if values.dtype.kind == "f" else moved.round()

        return shift


def _only_in(index: tuple[object, ...], fault: HookFn) -> HookFn:
    """Returns the fault, confined to what that NumPy index picks."""

    def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        faulty = np.asarray(fault(values.copy(), episodes, step))
        values[index] = faulty[index]  # type: ignore[index]
        return values

    return hook_fn


class _Delay:
    """Gives the array `site` as it was so many `steps` ago; until then, the episode's first."""

    def __init__(self, steps: int, space: Space, site: str) -> None:
        self._space, self._site = space, site
        self._past: deque[StepContext] = deque(maxlen=steps + 1)

    def following(self, fires: When) -> When:
        """Returns the hook's `when`, which also keeps every step."""

        def when(context: StepContext) -> np.ndarray:
            if context.step == 0:  # a new batch
                self._past.clear()
            self._past.append(context)
            return fires(context)

        return when

    def __call__(self, values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        then = self._past[0]
        readings = values_of(self._space, then.frame.observation)[self._site]
        return readings[np.isin(then.episodes, episodes)]


def _spread(trial: Trial, site: str) -> np.ndarray:
    """Returns the standard deviation of each number of that array, over validation steps of the
    selected agent. So its stand-in gets the same dose."""
    base = trial.unvaried or trial.lab

    def measure() -> np.ndarray:
        count, sums, first = 0, 0.0, None

        def add(values: np.ndarray, episodes: np.ndarray, step: int) -> None:
            nonlocal count, sums, first
            first = values[0].astype(float) if first is None else first
            moved = values - first  # so that a large mean costs no digits
            count, sums = count + len(values), sums + np.stack([moved, moved**2]).sum(axis=1)

        episodes = base.validation.first_episodes(search_episodes(base.test.control.length.mean()))
        episodes.runner.play(episodes.schedule, [Hook.always(site, add)])
        mean, square = np.asarray(sums) / count
        return np.sqrt(np.maximum(square - mean**2, 0))

    return base.once(("spread of a sensor", site), measure)
