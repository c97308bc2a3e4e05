"""An agent on a fixed set of episodes: its untouched play, its activations, and forks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from lesion import chance
from lesion.agents.base import flatten_state, state_columns
from lesion.agents.hooks import Hook, StepContext
from lesion.agents.random_policy import UniformPolicy
from lesion.errors import Unavailable
from lesion.experiments.abilities import Abilities
from lesion.experiments.timing import DECISION, Timing
from lesion.experiments.twins import YokedTwins, play_yoked
from lesion.rollout.repeats import scores_differ, task_differs
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.selector import ActionSelector
from lesion.rollout.store import StepStore
from lesion.rollout.trace import NEVER, Trace, first_true
from lesion.tasks.spaces import OBSERVATION

_DRIFTS = (
    "the task changes from one play to the next: the untouched agent no longer scores as in its "
    "control. Let reset() clear what the environment carries over."
)
_DRIFT_ALPHA = 0.001  # it is tested after every fork, so false alarms have to be rare
_NOT_YET = np.iinfo(np.int32).max  # in place of the step of a decision that has yet to come
_ONCE = Timing(at=0)  # its `firing(steps)` fires only at `steps`; the 0 is not used


class Activations:
    """A site's value in each episode at one event; `found` marks the episodes that had it."""

    def __init__(self, count: int) -> None:
        self.found = np.zeros(count, bool)
        self.values = np.zeros((count, 0))

    def keep(self, values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        """A hook's function that stores the `values` [row, …] of these `episodes`."""
        if not self.found.any():
            self.values = np.zeros((len(self.found), *values.shape[1:]), values.dtype)
        self.values[episodes] = values
        self.found[episodes] = True

    @property
    def flat(self) -> np.ndarray:
        """The values of the episodes that had the event [episode, unit]."""
        return self.values.reshape(len(self.found), self.values[0].size)[self.found]


class Stored(NamedTuple):
    """The control as an earlier job played it, and what that job found out about it."""

    control: Trace
    cue_hidden: np.ndarray | None


@dataclass(frozen=True)
class EpisodeSet:
    """An agent on the episodes of one split. Every array has a row per episode, in their order."""

    runner: Runner
    schedule: Schedule
    played: Trace | None = None
    """The control, if it has been played already."""
    hides_memory: bool = False
    unpaired: str | None = None
    """Why the task does not repeat. Forks are then fresh episodes, and there are no twins."""
    unrepeatable: str | None = None
    """Why the agent does not repeat. There can then be no fork."""
    stored: Stored | None = None
    _last_read: dict[tuple[str, bytes], Activations] = field(default_factory=dict, init=False)
    _last_recorded: dict[tuple[str, Timing], StepStore] = field(default_factory=dict, init=False)

    def take(self, rows: np.ndarray) -> "EpisodeSet":
        """Returns the set of just these episodes, whose control is played anew if needed."""
        return replace(self, schedule=self.schedule.take(rows), played=None, stored=None)

    def first_episodes(self, count: int) -> "EpisodeSet":
        """Returns the set, cut to at most `count` episodes."""
        return self if count >= len(self.schedule) else self.take(np.arange(count))

    def at_random(self) -> "EpisodeSet":
        """Returns the same episodes, for a policy that acts at random."""
        policy, selector = UniformPolicy(self.runner.task), ActionSelector(sampled=True)
        runner = replace(self.runner, agent=policy, selector=selector, records=False)
        return EpisodeSet(runner, self.schedule)

    @cached_property
    def control(self) -> Trace:
        """The episodes, played with no edit. If the task does not repeat, each job has its own."""
        if self.stored and not self.unpaired:
            return self.stored.control
        return self.played or self.runner.play(self.schedule, replayable=True)

    @property
    def reported_control(self) -> Trace:
        """The control that the tables hold, and that every edit is set against."""
        return self.stored.control if self.stored else self.control

    def as_played(self, rows: np.ndarray) -> "EpisodeSet":
        """Returns the set of just these episodes, which shows what the control saw in them for as
        long as it takes the same actions."""
        control = self.control
        if self.runner.task.episodes_depend_on_batch and not control.recorded:
            recording = replace(self.runner, records=True)
            control = recording.play(self.schedule, (), control.forced_actions(), replayable=True)
        return replace(self.take(rows), runner=self.runner.showing(control))

    def check_repeats(self) -> None:
        """Raises Unavailable if the control is `unrepeatable`."""
        if self.unrepeatable:
            raise Unavailable(self.unrepeatable)

    @cached_property
    def labels(self) -> np.ndarray:
        """Each episode's true cue, as its index among the task's; −1 for a cue outside them."""
        index = {cue: i for i, cue in enumerate(self.runner.task.cues)}
        return np.array([index.get(cue, -1) for cue in self.control.cues])

    def labels_at(self, steps: np.ndarray) -> np.ndarray:
        """Returns the label of the cue in force at `steps` [episode]; for NEVER, at the end."""
        if self.control.cue_in_force is None:
            return self.labels
        steps = np.where(steps == NEVER, self.control.length - 1, steps)
        return self.control.cue_in_force[np.arange(len(steps)), steps]

    @cached_property
    def twin_labels(self) -> np.ndarray:
        """For each episode, the label of a cue other than its own, drawn by its seed."""
        count = len(self.runner.task.cues)
        return (self.labels + 1 + chance.integers(count - 1, "twin", self.schedule.seeds)) % count

    @cached_property
    def twins(self) -> "EpisodeSet":
        """The same seeds, asked for the cues of `twin_labels`. Raises Unavailable if the task does
        not repeat."""
        if self.unpaired:
            raise Unavailable(f"there are no twins, as {self.unpaired}")
        cues = [self.runner.task.cues[label] for label in self.twin_labels]
        return EpisodeSet(self.runner, Schedule(self.schedule.seeds, cues))

    @property
    def has_twins(self) -> bool:
        """Whether an episode can be asked for again with another cue."""
        return bool(self.runner.task.cues) and not (self.unpaired or self.unrepeatable)

    def true_twins(self) -> np.ndarray:
        """Marks the episodes whose twin really has the cue that it was asked for. Raises
        Unavailable if none has."""
        honoured = self.twins.labels == self.twin_labels
        if not honoured.any():
            raise Unavailable("the task ignores reset(options={'cue': …}), so it has no twins.")
        return honoured

    def read_twins(self, site: str) -> tuple[Activations, Activations, np.ndarray]:
        """Returns the site at the first decision of each episode and of its twin, and which
        episodes have both."""
        honoured = self.true_twins()
        (original,) = self.read(site, [DECISION])
        (twin,) = self.twins.read(site, [DECISION])
        paired = honoured & original.found & twin.found
        if not paired.any():
            raise Unavailable("no pair of twins reaches a decision.")
        return original, twin, paired

    @cached_property
    def yoked_twins(self) -> YokedTwins:
        """The twins, made to take the control's actions, to see what the task shows them."""
        without_agent = replace(self.runner, agent=UniformPolicy(self.runner.task))
        twin = play_yoked(without_agent, self.twins.schedule, self.control, [])
        return YokedTwins(self.control, twin)

    @cached_property
    def cue_hidden(self) -> np.ndarray | None:
        """Marks the episodes that decide with the cue out of sight; None if that is unknown."""
        if self.unpaired:  # that would hold for the control's episode alone
            return None
        if self.stored:
            return self.stored.cue_hidden
        if self.control.shown is not None:
            return first_true(self.control.from_memory) != NEVER
        if not (self.has_twins and self.yoked_twins.exact):
            return None
        return self.yoked_twins.decides_from_memory

    @cached_property
    def initial_state(self) -> np.ndarray:
        """One episode's initial state, flattened [unit]."""
        return flatten_state(self.runner.agent.initial_state(1), 1)[0]

    @cached_property
    def state_columns(self) -> dict[str, np.ndarray]:
        """The state's sites, each with its columns of the whole state."""
        return state_columns(self.runner.agent, self.runner.agent.initial_state(1))

    def site_size(self, site: str) -> int:
        """Returns how many numbers a part of the state or a submodule gives; 1 for other sites."""
        if site in self.state_columns:
            return len(self.state_columns[site])
        return prod(self.runner.submodules.shapes.get(site, ()))

    @property
    def abilities(self) -> Abilities:
        """What this agent and task can offer to an experiment."""
        sites = (*self.state_columns, *self.runner.agent.sites, *self.runner.submodules.shapes)
        return Abilities(sites, bool(self.runner.task.cues), self.hides_memory)

    def read(self, site: str, timings: Sequence[Timing]) -> list[Activations]:
        """Returns the site where each timing first fires, all from one replay of the control."""
        first_steps = [timing.first(self.control) for timing in timings]
        keys = [(site, steps.tobytes()) for steps in first_steps]
        readings, hooks = {}, []
        for key, steps in zip(keys, first_steps, strict=True):
            if key in self._last_read:
                readings[key] = self._last_read[key]
            elif key not in readings:
                readings[key] = Activations(len(self.schedule))
                hooks.append(Hook(site, _ONCE.firing(steps), readings[key].keep))
        if hooks:
            self.observe(hooks)
        fires = any((steps != NEVER).any() for steps in first_steps)
        if fires and not any(reading.found.any() for reading in readings.values()):
            raise Unavailable(f"the agent has no site '{site}'.", "no-site")
        if len(readings) == 1:  # the verdicts ask several times for the state at the decision
            self._last_read.clear()
            self._last_read.update(readings)
        return [readings[key] for key in keys]

    def record(self, site: str, timing: Timing) -> StepStore:
        """Returns the site's values in the control, appended each time that the timing fires.

        The latest result is cached, as the levels of a sweep ask for the same.
        """
        if (site, timing) in self._last_recorded:
            return self._last_recorded[site, timing]
        self._last_recorded.clear()
        store = StepStore(len(self.schedule))
        if timing.at is None or site.startswith(OBSERVATION):
            self.observe([Hook(site, timing.firing(timing.first(self.control)), store.append)])
        else:
            (reading,) = self.read(site, [timing])  # which the verdicts may have cached
            if reading.found.any():
                store.append(reading.values[reading.found], np.flatnonzero(reading.found))
        self._last_recorded[site, timing] = store
        return store

    def observe(self, hooks: Sequence[Hook]) -> None:
        """Replays the control for hooks that only read."""
        self.replay(hooks, np.full(len(self.schedule), NEVER))

    def replay(self, hooks: Sequence[Hook], first: np.ndarray) -> Trace:
        """Plays again with `hooks`. Each episode takes its control's actions before its step in
        `first` [episode], and its own from there; with NEVER it takes the control's throughout. If
        the task does not repeat, the agent sees what the control saw even so."""
        self.check_repeats()
        control = self.control
        runner = self.runner.showing(control) if self.unpaired else self.runner
        forced_until = np.where(first == NEVER, control.length, first)
        trace = runner.play(self.schedule, hooks, control.forced_actions(forced_until))
        if cause := task_differs(control, trace, first):
            raise Unavailable(cause)
        return trace

    def fork(self, hooks: Sequence[Hook], first: np.ndarray, timing: Timing | None = None) -> Trace:
        """Plays the episodes with `hooks` that start to edit at the steps `first` [episode], and
        lets the edit take its course.

        If the task does not repeat, these are fresh episodes. Where the `timing` waits for a
        decision, `first` is then changed in place to each one's own.
        """
        if not self.unpaired:
            return self.replay(hooks, first)
        self.check_repeats()
        if timing and timing.waits_for_decision:
            hooks = [_awaiting_decisions(first), *hooks]
        trace = self.runner.play(self.schedule, hooks)
        first[first == _NOT_YET] = NEVER
        # A task that drifts would make any edit seem to matter.
        if scores_differ(self.reported_control, self.runner.play(self.schedule), _DRIFT_ALPHA):
            raise Unavailable(_DRIFTS)
        return trace


def _awaiting_decisions(first: np.ndarray) -> Hook:
    """Returns a hook that writes the step of each episode's first decision into `first` [episode]
    when it comes. It marks no row."""
    first[first != NEVER] = _NOT_YET

    def note(context: StepContext) -> np.ndarray:
        if context.frame.decision is not None:
            due = context.active & context.frame.decision & (first[context.episodes] == _NOT_YET)
            first[context.episodes[due]] = context.step
        return np.zeros_like(context.active)

    return Hook("", note, lambda values, episodes, step: None)
