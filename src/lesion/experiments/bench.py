"""An agent on a fixed set of episodes: its untouched play, readings of its sites, and forks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lesion import chance
from lesion.agents.base import STATE
from lesion.agents.state import flatten_state
from lesion.experiments.abilities import Abilities, Unavailable
from lesion.experiments.timing import Timing
from lesion.experiments.yoke import Yoke
from lesion.rollout.hooks import Hook
from lesion.rollout.runner import Player
from lesion.rollout.schedule import Schedule
from lesion.rollout.trace import NEVER, Trace, first_difference, first_true

_TASK_DIFFERS, _ALIKE = "the task does not repeat: episode", "under the same seed and actions."
_ONCE = Timing(at=0)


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


class Known(NamedTuple):
    """What an earlier job found out about the control."""

    unrepeatable: str | None
    cue_hidden: np.ndarray | None


@dataclass(frozen=True)
class Bench:
    player: Player
    schedule: Schedule
    played: Trace | None = None
    """The control, if it has been played already."""
    hides_memory: bool = False
    known: Known | None = None
    _last_read: dict[tuple[str, bytes], Reading] = field(default_factory=dict, init=False)

    @cached_property
    def control(self) -> Trace:
        return self.played or self.player.play(self.schedule)

    @cached_property
    def unrepeatable(self) -> str | None:
        """Why no fork can be paired with the control, if playing it again turns out otherwise."""
        if self.known:
            return self.known.unrepeatable
        control, again = self.control, self.player.play(self.schedule)
        acted = first_difference(control.actions, again.actions, NEVER)
        if cause := _task_differs(control, again, np.where(acted == NEVER, control.length, acted)):
            return cause
        for row in np.flatnonzero(acted != NEVER)[:1]:
            return (
                f"the agent does not repeat: it acted otherwise at step {acted[row]} of episode "
                f"{control.seeds[row]}. Keep all memory in its state, and draw from the global "
                "random generators or from one that it holds."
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

    def labels_at(self, steps: np.ndarray) -> np.ndarray:
        """The same for the cue in force at a step of each episode; at NEVER, its last."""
        if self.control.cue_in_force is None:
            return self.labels
        steps = np.where(steps == NEVER, self.control.length - 1, steps)
        return self.control.cue_in_force[np.arange(len(steps)), steps]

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
    def yoke(self) -> Yoke:
        return Yoke.of(self.player, self.twins.schedule, self.control)

    @cached_property
    def cue_hidden(self) -> np.ndarray | None:
        """The episodes with a decision from memory, if a label or the twins can tell."""
        if self.known:
            return self.known.cue_hidden
        if self.control.shown is not None:
            return first_true(self.control.from_memory) != NEVER
        if not self.player.task.cues or self.unrepeatable or not self.yoke.exact:
            return None
        return self.yoke.cue_hidden

    @cached_property
    def initial_state(self) -> np.ndarray:
        return flatten_state(self.player.agent.initial_state(1), 1)[0]

    @property
    def abilities(self) -> Abilities:
        state = (STATE,) if self.initial_state.size else ()
        sites = (*state, *self.player.agent.sites)
        return Abilities(sites, bool(self.player.task.cues), self.hides_memory)

    def read(self, site: str, timings: Sequence[Timing]) -> list[Reading]:
        """The site where each timing first fires, all from one replay of the control."""
        firsts = {(site, t.first(self.control).tobytes()): t.first(self.control) for t in timings}
        readings = {key: self._last_read.get(key) or Reading(len(self.schedule)) for key in firsts}
        if unread := [key for key in firsts if key not in self._last_read]:
            self.observe([Hook(site, _ONCE.firing(firsts[k]), readings[k].keep) for k in unread])
        if len(readings) == 1:  # the verdicts ask several times for the state at the decision
            self._last_read.clear()
            self._last_read.update(readings)
        return [readings[site, timing.first(self.control).tobytes()] for timing in timings]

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
