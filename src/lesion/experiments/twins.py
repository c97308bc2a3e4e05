"""Yoked twins: each twin is given its episode's actions, so only the task can set them apart."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lesion.agents.hooks import Hook
from lesion.agents.random_policy import UniformPolicy
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.trace import NEVER, Trace, first_true, last_true, widen


def play_yoked(runner: Runner, twins: Schedule, control: Trace, hooks: list[Hook]) -> Trace:
    """Plays the twins with the control's actions, wherever those are legal."""
    steps = control.actions.shape[1]
    forced = replace(control.forced_actions(), legal_only=True)
    return replace(runner, max_steps=steps).play(twins, hooks, forced)


@dataclass(frozen=True)
class Yoke:
    """Its tables are [episode, step], as wide as the control's."""

    control: Trace
    twin: Trace

    @classmethod
    def of(cls, runner: Runner, twins: Schedule, control: Trace) -> "Yoke":
        idle = replace(runner, agent=UniformPolicy(runner.task))
        return cls(control, play_yoked(idle, twins, control, []))

    @cached_property
    def honoured(self) -> np.ndarray:
        """The episodes whose twin has another cue when the agent is asked."""
        asked = np.where(self.control.recall == NEVER, 0, self.control.recall)
        return self._other_cue[np.arange(len(asked)), np.minimum(asked, self.twin.length - 1)]

    @property
    def usable(self) -> bool:
        return bool(self.honoured.mean() >= 0.25)

    @cached_property
    def shared(self) -> np.ndarray:
        """The steps that both reach by the same actions, each with its own cue."""
        parted = first_true(self._wide(self.twin.actions, NEVER) != self.control.actions)
        return self._up_to(self.control.length - 1, self.twin.length - 1, parted) & self._other_cue

    @cached_property
    def in_time(self) -> np.ndarray:
        """The steps up to the last decision of either: what comes later can help no choice."""
        labelled = [one.deciding for one in (self.control, self.twin) if one.deciding is not None]
        return self._up_to(self.control.length, *map(last_true, labelled))

    @cached_property
    def complete(self) -> bool:
        """Whether twins keep their own cues at every decision, as a fresh trial would undo."""
        reached = self.control.asked & self._up_to(self.twin.length - 1)
        return not (reached & ~self._other_cue)[self.honoured].any()

    @cached_property
    def differs(self) -> np.ndarray:
        """Where they are shown something else, or only one of them is asked to decide."""
        differs = self._wide(self.twin.views, 0) != self.control.views
        if self.control.deciding is not None and self.twin.deciding is not None:
            differs |= self._wide(self.twin.deciding, 0) != self.control.deciding
        return self.shared & differs

    @cached_property
    def shown(self) -> np.ndarray:
        """Where the cue may show. Without that label: the first stretch in which twins differ."""
        if self.control.shown is None:
            begun = np.logical_or.accumulate(self.differs, axis=1)
            return begun & ~np.logical_or.accumulate(begun & ~self.differs, axis=1)
        twin = False if self.twin.shown is None else self._wide(self.twin.shown, 0)
        return self.control.shown | twin

    @cached_property
    def strays(self) -> np.ndarray:
        """Where they differ although the cue is hidden."""
        return self.differs & ~self.shown

    @cached_property
    def cue_hidden(self) -> np.ndarray:
        """The episodes with a decision from memory."""
        return first_true(replace(self.control, shown=self.shown).from_memory) != NEVER

    @property
    def exact(self) -> bool:
        """Whether twins differ in a cue that is then hidden, and in nothing else."""
        clean = self.usable and self.complete and not self.strays.any()
        return clean and bool(self.cue_hidden.any())

    @cached_property
    def _other_cue(self) -> np.ndarray:
        own, twin = self.control.cue_in_force, self.twin.cue_in_force
        if own is not None and twin is not None:
            return own != self._wide(twin, 0)
        other = [a != b for a, b in zip(self.control.cues, self.twin.cues, strict=True)]
        return np.broadcast_to(np.array(other)[:, None], self.control.actions.shape)

    def _up_to(self, *ends: np.ndarray) -> np.ndarray:
        """The steps up to the first of each episode's `ends` that is not NEVER."""
        last = np.where(np.equal(ends, NEVER), np.inf, ends).min(axis=0)
        return np.arange(self.control.actions.shape[1]) <= last[:, None]

    def _wide(self, table: np.ndarray, filler: int) -> np.ndarray:
        return widen(table, self.control.actions.shape[1], filler)
