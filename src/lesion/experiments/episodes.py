"""An agent on a fixed set of episodes: its untouched play, its activations, and forks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lesion import chance
from lesion.agents.base import flatten_state, state_columns
from lesion.agents.hooks import Hook
from lesion.errors import Unavailable
from lesion.experiments.abilities import Abilities
from lesion.experiments.store import StepStore
from lesion.experiments.timing import DECISION, Timing
from lesion.experiments.twins import Yoke
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.trace import NEVER, Trace, first_difference, first_true
from lesion.tasks.spaces import OBSERVATION

_TASK_DIFFERS = "the task does not repeat: episode"
_ALIKE = (
    "under the same seed and actions. The environment carries something over reset(), or draws "
    "from a generator that reset() does not seed."
)
_ONCE = Timing(at=0)


class Activations:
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
class EpisodeSet:
    """An agent on the episodes of one split. Every array has a row per episode, in their order."""

    runner: Runner
    schedule: Schedule
    played: Trace | None = None
    """The control, if it has been played already."""
    hides_memory: bool = False
    known: Known | None = None
    _last_read: dict[tuple[str, bytes], Activations] = field(default_factory=dict, init=False)
    _last_taped: dict[str, tuple[StepStore, np.ndarray]] = field(default_factory=dict, init=False)

    @cached_property
    def control(self) -> Trace:
        """The episodes, played with no edit."""
        return self.played or self.runner.play(self.schedule)

    @cached_property
    def unrepeatable(self) -> str | None:
        """Why no fork can be paired with the control, if playing it again turns out otherwise."""
        if self.known:
            return self.known.unrepeatable
        control, again = self.control, self.runner.play(self.schedule)
        acted = first_difference(control.actions, again.actions, NEVER)
        if cause := task_differs(control, again, np.where(acted == NEVER, control.length, acted)):
            return cause
        if (acted != NEVER).any():
            row = (acted != NEVER).argmax()
            return (
                f"the agent does not repeat: it acted otherwise at step {acted[row]} of episode "
                f"{control.seeds[row]}. Keep all memory in its state, and draw from the global "
                "random generators or from one that it holds."
            )
        if (differs := ~np.isclose(control.returns, again.returns)).any():
            return f"{_TASK_DIFFERS} {control.seeds[differs][0]} gave another return {_ALIKE}"
        return None

    def check_repeats(self) -> None:
        if self.unrepeatable:
            raise Unavailable(self.unrepeatable)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each episode's true cue, as its index among the task's; −1 for a cue outside them."""
        index = {cue: i for i, cue in enumerate(self.runner.task.cues)}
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
        count = len(self.runner.task.cues)
        return (self.labels + 1 + chance.integers(count - 1, "twin", self.schedule.seeds)) % count

    @cached_property
    def twins(self) -> "EpisodeSet":
        """The same seeds, asked for those cues."""
        cues = [self.runner.task.cues[label] for label in self.twin_labels]
        return EpisodeSet(self.runner, Schedule(self.schedule.seeds, cues))

    def true_twins(self) -> np.ndarray:
        """[episode]: whether its twin really has the cue that was asked for."""
        honoured = self.twins.labels == self.twin_labels
        if not honoured.any():
            raise Unavailable("the task ignores reset(options={'cue': …}), so it has no twins.")
        return honoured

    def read_twins(self, site: str) -> tuple[Activations, Activations, np.ndarray]:
        """The site at the first decision of each episode and of its twin, and where both exist."""
        honoured = self.true_twins()
        (own,), (twin,) = (one.read(site, [DECISION]) for one in (self, self.twins))
        paired = honoured & own.found & twin.found
        if not paired.any():
            raise Unavailable("no pair of twins reaches a decision.")
        return own, twin, paired

    @cached_property
    def yoke(self) -> Yoke:
        return Yoke.of(self.runner, self.twins.schedule, self.control)

    @cached_property
    def cue_hidden(self) -> np.ndarray | None:
        """The episodes with a decision from memory, if a label or the twins can tell."""
        if self.known:
            return self.known.cue_hidden
        if self.control.shown is not None:
            return first_true(self.control.from_memory) != NEVER
        if not self.runner.task.cues or self.unrepeatable or not self.yoke.exact:
            return None
        return self.yoke.cue_hidden

    @cached_property
    def initial_state(self) -> np.ndarray:
        return flatten_state(self.runner.agent.initial_state(1), 1)[0]

    @cached_property
    def state_columns(self) -> dict[str, np.ndarray]:
        """The state's sites, each with its columns of the whole state."""
        return state_columns(self.runner.agent, self.runner.agent.initial_state(1))

    @property
    def abilities(self) -> Abilities:
        sites = (*self.state_columns, *self.runner.agent.sites, *self.runner.submodules.shapes)
        return Abilities(sites, bool(self.runner.task.cues), self.hides_memory)

    def read(self, site: str, timings: Sequence[Timing]) -> list[Activations]:
        """The site where each timing first fires, all from one replay of the control."""
        firsts = {(site, t.first(self.control).tobytes()): t.first(self.control) for t in timings}
        readings = {
            key: self._last_read.get(key) or Activations(len(self.schedule)) for key in firsts
        }
        if unread := [key for key in firsts if key not in self._last_read]:
            self.observe([Hook(site, _ONCE.firing(firsts[k]), readings[k].keep) for k in unread])
        reached = any((first != NEVER).any() for first in firsts.values())
        if reached and not any(reading.found.any() for reading in readings.values()):
            raise Unavailable(f"the agent has no site '{site}'.", "no-site")
        if len(readings) == 1:  # the verdicts ask several times for the state at the decision
            self._last_read.clear()
            self._last_read.update(readings)
        return [readings[site, timing.first(self.control).tobytes()] for timing in timings]

    def record(self, site: str, timing: Timing) -> tuple[StepStore, np.ndarray]:
        """The site each time that the timing fires, and how often that is [episode]. The latest
        is kept, as the levels of a sweep ask for the same."""
        if (key := f"{site} {timing!r}") in self._last_taped:
            return self._last_taped[key]
        self._last_taped.clear()
        tape, counts = StepStore(len(self.schedule)), np.zeros(len(self.schedule), np.int64)

        def keep(values: np.ndarray, episodes: np.ndarray, step: int) -> None:
            tape.keep(values, episodes, counts[episodes])
            counts[episodes] += 1

        if timing.at is None or site.startswith(OBSERVATION):
            self.observe([Hook(site, timing.firing(timing.first(self.control)), keep)])
        elif (reading := self.read(site, [timing])[0]).found.any():  # the verdicts read it too
            keep(reading.values[reading.found], np.flatnonzero(reading.found), 0)
        return self._last_taped.setdefault(key, (tape, counts))

    def observe(self, hooks: Sequence[Hook]) -> None:
        """Replay the control for hooks that only read."""
        self.fork(hooks, np.full(len(self.schedule), NEVER))

    def fork(self, hooks: Sequence[Hook], first: np.ndarray) -> Trace:
        """Plays again with `hooks`. Each episode takes its control's actions before its step in
        `first` [episode], and its own from there; with NEVER it takes the control's throughout."""
        self.check_repeats()
        control = self.control
        free = np.where(first == NEVER, control.length, first)
        trace = self.runner.play(self.schedule, hooks, control.forced_actions(free))
        if cause := task_differs(control, trace, free):
            raise Unavailable(cause)
        return trace


def task_differs(control: Trace, other: Trace, alike_until: np.ndarray) -> str | None:
    """Why, if two plays showed other things by the step [episode] at which their actions parted."""
    parted = first_difference(control.views, other.views, 0)
    if (early := (parted != NEVER) & (parted <= alike_until)).any():
        row = early.argmax()
        return f"{_TASK_DIFFERS} {control.seeds[row]} differed at step {parted[row]} {_ALIKE}"
    return None
