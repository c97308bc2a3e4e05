"""An agent on a fixed set of episodes: its untouched play, readings of its sites, and forks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lesion import chance
from lesion.agents.base import STATE
from lesion.agents.state import flatten_state
from lesion.experiments.abilities import Abilities, Unavailable
from lesion.experiments.timing import Timing
from lesion.rollout.hooks import Hook
from lesion.rollout.runner import Player
from lesion.rollout.schedule import Schedule
from lesion.rollout.trace import NEVER, Trace, first_difference

_TASK_DIFFERS, _ALIKE = "the task does not repeat: episode", "under the same seed and actions."


class Reading:
    """A site's value in each episode at one event; `found` marks the episodes that had it."""

    def __init__(self, count: int) -> None:
        self.found = np.zeros(count, bool)
        self.values = np.zeros((count, 0))

    def keep(self, values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        if not self.found.any():
            self.values = np.zeros((len(self.found), *values.shape[1:]), values.dtype)
        self.values[episodes], self.found[episodes] = values, True

    @property
    def flat(self) -> np.ndarray:
        """[found episodes, units]"""
        return self.values.reshape(len(self.found), self.values[0].size)[self.found]


@dataclass(frozen=True)
class Bench:
    player: Player
    schedule: Schedule

    @cached_property
    def control(self) -> Trace:
        return self.player.play(self.schedule)

    @cached_property
    def unrepeatable(self) -> str | None:
        """Why no fork can be paired with the control, if playing it again turns out otherwise."""
        control, again = self.control, self.player.play(self.schedule)
        acted = first_difference(control.actions, again.actions, NEVER)
        if cause := _task_differs(control, again, np.where(acted == NEVER, control.length, acted)):
            return cause
        for row in np.flatnonzero(acted != NEVER)[:1]:
            return (
                f"the agent does not repeat: it acted otherwise at step {acted[row]} of episode "
                f"{control.seeds[row]}. Keep all memory in its state, and draw from the global "
                "random generators."
            )
        for row in np.flatnonzero(~np.isclose(control.returns, again.returns))[:1]:
            return f"{_TASK_DIFFERS} {control.seeds[row]} gave another return {_ALIKE}"
        return None

    def check_repeats(self) -> None:
        if self.unrepeatable:
            raise Unavailable(self.unrepeatable)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each episode's true cue, as its index among the task's; −1 for a cue outside them."""
        index = {cue: i for i, cue in enumerate(self.player.task.cues)}
        return np.array([index.get(cue, -1) for cue in self.control.cues])

    @cached_property
    def twin_labels(self) -> np.ndarray:
        """For each episode a cue other than its own, drawn by its seed."""
        count = len(self.player.task.cues)
        return (self.labels + 1 + chance.integers(count - 1, "twin", self.schedule.seeds)) % count

    @cached_property
    def twins(self) -> "Bench":
        """The same seeds, asked for those cues."""
        cues = [self.player.task.cues[label] for label in self.twin_labels]
        return Bench(self.player, Schedule(self.schedule.seeds, cues))

    @cached_property
    def initial_state(self) -> np.ndarray:
        return flatten_state(self.player.agent.initial_state(1), 1)[0]

    @property
    def abilities(self) -> Abilities:
        state = (STATE,) if self.initial_state.size else ()
        return Abilities((*state, *self.player.agent.sites), bool(self.player.task.cues))

    def read(self, site: str, timings: Sequence[Timing]) -> list[Reading]:
        """The site where each timing first fires, all from one replay of the control."""
        readings = [Reading(len(self.schedule)) for _ in timings]
        once = Timing(at=0)
        self.observe(
            [
                Hook(site, once.firing(timing.first(self.control)), reading.keep)
                for timing, reading in zip(timings, readings, strict=True)
            ]
        )
        return readings

    def observe(self, hooks: Sequence[Hook]) -> None:
        """Replay the control for hooks that only read."""
        self.fork(hooks, np.full(len(self.schedule), NEVER))

    def fork(self, hooks: Sequence[Hook], first: np.ndarray) -> Trace:
        """Play again: as the control up to step `first`, then freely. NEVER is never free."""
        self.check_repeats()
        control = self.control
        free = np.where(first == NEVER, control.length, first)
        trace = self.player.play(self.schedule, hooks, control.script(free))
        if cause := _task_differs(control, trace, free):
            raise Unavailable(cause)
        return trace


def _task_differs(control: Trace, other: Trace, alike_until: np.ndarray) -> str | None:
    parted = first_difference(control.views, other.views, 0)
    for row in np.flatnonzero((parted != NEVER) & (parted <= alike_until))[:1]:
        return f"{_TASK_DIFFERS} {control.seeds[row]} differed at step {parted[row]} {_ALIKE}"
    return None
