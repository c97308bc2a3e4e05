"""Shows an agent a set of inputs, and finds the units that correlate with a target over them.

Activations are handed on batch by batch: those of a large network do not fit in memory.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from lesion.agents.hooks import Hook, HookFn
from lesion.experiments.lab import Lab
from lesion.experiments.timing import Timing
from lesion.methods.units import CorrelationRanking
from lesion.rollout.runner import Schedule
from lesion.rollout.trace import NEVER
from lesion.tasks.base import Batch, Cue, Frame, Outcome, Task
from lesion.tasks.spaces import Observation

# Bounds the memory, as more sites take more passes. With many rows a pass is slow, so the bound
# then grows with them.
_NUMBERS_AT_ONCE, _UNITS_AT_ONCE = 60_000_000, 10_000
Observe = Callable[[np.ndarray], Observation]
"""Takes rows, and returns their observations as a batch."""


@dataclass(frozen=True)
class Stimuli:
    """A set of `count` inputs, or rows. `show(lab, {site: fn})` shows them to the lab's agent, and
    calls each `fn(values, rows, step)` with the site's values for a batch of them."""

    count: int
    show: Callable[[Lab, Mapping[str, HookFn]], None]

    @classmethod
    def of_observations(cls, count: int, observe: Observe) -> Self:
        """Makes stimuli of observations. Each is shown alone, as an episode of one step."""

        def show(lab: Lab, fns: Mapping[str, HookFn]) -> None:
            runner = replace(lab.test.runner, task=_ObservationTask(lab.task, observe))
            hooks = [Hook.always(site, fn) for site, fn in fns.items()]
            runner.play(Schedule(np.arange(count), [None] * count), hooks)

        return cls(count, show)

    @classmethod
    def of_episodes(cls, lab: Lab, splits: Sequence[str], timing: Timing) -> Self:
        """Makes stimuli of one moment of each episode that reaches it, in `validation`, `test` or
        both. Another checkpoint is held to this lab's actions, so that it sees the same."""
        controls = [getattr(lab, split).control for split in splits]
        steps = [timing.first(control) for control in controls]
        rows = np.cumsum(np.concatenate(steps) != NEVER) - 1

        def show(other: Lab, fns: Mapping[str, HookFn]) -> None:
            start = 0
            for split, control, first in zip(splits, controls, steps, strict=True):
                split_rows = rows[start : start + len(first)]
                start += len(first)
                hooks = [
                    Hook(site, timing.firing(first), partial(_with_rows, fn, split_rows))
                    for site, fn in fns.items()
                ]
                episodes = getattr(other, split)
                episodes.runner.replay(control, episodes.schedule, hooks)

        return cls(int(rows[-1]) + 1, show)

    def rank_units(
        self, lab: Lab, sites: list[str], targets: Sequence[np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Returns each site's units [target, unit], from the most correlated with that target.

        A target is [row], or [column, row] for one with several columns, such as one-hot classes.
        """
        rankings = {site: CorrelationRanking(targets) for site in sites}
        self.show(lab, {site: ranking.add for site, ranking in rankings.items()})
        return {site: ranking.ranks() for site, ranking in rankings.items()}

    def gather_units(
        self, lab: Lab, units: dict[str, np.ndarray]
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yields each site with the values [row, target, unit] of its `units` [target, unit]."""
        widest = max(chosen.size for chosen in units.values())
        sites_per_pass = max(1, max(_NUMBERS_AT_ONCE // self.count, _UNITS_AT_ONCE) // widest)
        sites = list(units)
        gathered: dict[str, np.ndarray] = {}

        def keep(site: str, values: np.ndarray, rows: np.ndarray, step: int) -> None:
            gathered[site][rows] = values.reshape(len(rows), -1)[:, units[site]]

        for start in range(0, len(sites), sites_per_pass):
            group = sites[start : start + sites_per_pass]
            gathered |= {s: np.zeros((self.count, *units[s].shape), np.float32) for s in group}
            self.show(lab, {site: partial(keep, site) for site in group})
            yield from ((site, gathered.pop(site)) for site in group)


def _with_rows(
    fn: HookFn, rows: np.ndarray, values: np.ndarray, episodes: np.ndarray, step: int
) -> None:
    """Calls a hook's function with the episodes' rows among the stimuli."""
    fn(values, rows[episodes], step)


class _ObservationTask(Task):
    """Has a real task's spaces, and shows one observation an episode: the row of its seed."""

    def __init__(self, task: Task, observe: Observe) -> None:
        self._task, self._observe = task, observe
        self.actions = task.actions

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return self._task.observation_space

    @property
    def action_count(self) -> int:
        return self._task.action_count

    @property
    def batch_size(self) -> int:
        return self._task.batch_size

    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> Batch:
        return _OneStepBatch(self._observe(seeds), list(cues))


class _OneStepBatch(Batch):
    def __init__(self, observation: Observation, cues: list[Cue]) -> None:
        self._observation, self.cues = observation, cues

    def observe(self) -> Frame:
        return Frame(self._observation)

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        return Outcome(np.zeros(len(active)), active, ~active)
