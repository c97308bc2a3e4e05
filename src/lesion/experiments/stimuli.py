"""Inputs to show an agent, and the units that follow a target over them.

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
from lesion.rollout.runner import Schedule
from lesion.rollout.trace import NEVER
from lesion.tasks.base import Batch, Cue, Frame, Outcome, Task
from lesion.tasks.spaces import Observation

_NUMBERS_AT_ONCE = 60_000_000  # bounds memory; more sites take more passes
Observe = Callable[[np.ndarray], Observation]
"""rows → their observations, batch first."""


@dataclass(frozen=True)
class Stimuli:
    """`count` inputs. `show(lab, {site: fn})` calls each `fn(values, rows, step)` as the lab's
    agent meets them, with the site's values for those rows."""

    count: int
    show: Callable[[Lab, Mapping[str, HookFn]], None]

    @classmethod
    def of_observations(cls, count: int, observe: Observe) -> Self:
        """Each is shown alone, as an episode of one step."""

        def show(lab: Lab, fns: Mapping[str, HookFn]) -> None:
            runner = replace(lab.test.runner, task=_Stage(lab.task, observe))
            hooks = [Hook.always(site, fn) for site, fn in fns.items()]
            runner.play(Schedule(np.arange(count), [None] * count), hooks)

        return cls(count, show)

    @classmethod
    def of_episodes(cls, lab: Lab, splits: Sequence[str], timing: Timing) -> Self:
        """One moment of each episode that reaches it, in `validation`, `test` or both. Another
        checkpoint is held to this lab's actions, so that it sees the same."""
        controls = [getattr(lab, split).control for split in splits]
        steps = [timing.first(control) for control in controls]
        rows = np.cumsum(np.concatenate(steps) != NEVER) - 1

        def show(other: Lab, fns: Mapping[str, HookFn]) -> None:
            places = np.split(rows, np.cumsum([len(first) for first in steps])[:-1])
            for split, control, first, own in zip(splits, controls, steps, places, strict=True):
                when, episodes = timing.firing(first), getattr(other, split)
                hooks = [Hook(site, when, partial(_at_rows, fn, own)) for site, fn in fns.items()]
                episodes.runner.play(episodes.schedule, hooks, control.forced_actions())

        return cls(int(rows[-1]) + 1, show)

    def rank_units(
        self, lab: Lab, sites: list[str], targets: Sequence[np.ndarray]
    ) -> dict[str, np.ndarray]:
        """Each site's units [target, unit], from the most correlated with that target to the least.

        A target is [row], or [column, row] for one with several columns, such as one-hot classes.
        """
        columns = [np.atleast_2d(one - one.mean(axis=-1, keepdims=True)) for one in targets]
        weights = np.vstack([np.ones(self.count), *columns])
        sums: dict[str, np.ndarray] = {}

        def add(site: str, values: np.ndarray, rows: np.ndarray, step: int) -> None:
            flat = values.reshape(len(rows), -1).astype(float)
            part = np.vstack([np.einsum("nu,nu->u", flat, flat), weights[:, rows] @ flat])
            sums[site] = sums.get(site, 0) + part

        self.show(lab, {site: partial(add, site) for site in sites})
        ranks = {}
        for site in sites:
            squares, total = sums[site][:2]
            products = np.split(sums[site][2:], np.cumsum(list(map(len, columns)))[:-1])
            scatter = squares - total**2 / self.count
            spread = np.sqrt(np.where(scatter > 1e-10 * squares, scatter, np.inf))
            strength = np.array([np.linalg.norm(one, axis=0) for one in products]) / spread
            ranks[site] = np.argsort(-strength, axis=1, kind="stable")
        return ranks

    def gather_units(
        self, lab: Lab, units: dict[str, np.ndarray]
    ) -> Iterator[tuple[str, np.ndarray]]:
        """For each site, the values [row, target, unit] of its chosen `units` [target, unit]."""
        widest = max(chosen.size for chosen in units.values())
        together, sites = max(1, _NUMBERS_AT_ONCE // (widest * self.count)), list(units)
        found: dict[str, np.ndarray] = {}

        def keep(site: str, values: np.ndarray, rows: np.ndarray, step: int) -> None:
            found[site][rows] = values.reshape(len(rows), -1)[:, units[site]]

        for start in range(0, len(sites), together):
            group = sites[start : start + together]
            found |= {s: np.zeros((self.count, *units[s].shape), np.float32) for s in group}
            self.show(lab, {site: partial(keep, site) for site in group})
            yield from ((site, found.pop(site)) for site in group)


def _at_rows(
    fn: HookFn, rows: np.ndarray, values: np.ndarray, episodes: np.ndarray, step: int
) -> None:
    fn(values, rows[episodes], step)


class _Stage(Task):
    """Has the spaces of a real task. An episode's seed is its row among the observations."""

    def __init__(self, task: Task, observe: Observe) -> None:
        self._task, self._observe, self.actions = task, observe, task.actions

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
        return _Glance(self._observe(seeds), list(cues))


class _Glance(Batch):
    def __init__(self, observation: Observation, cues: list[Cue]) -> None:
        self._observation, self.cues = observation, cues

    def observe(self) -> Frame:
        return Frame(self._observation)

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        return Outcome(np.zeros(len(active)), active, ~active)
