"""Compares episodes with yoked twins: the same seeds with another cue, made to take the same
actions. Only the task can then set the two apart."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lesion.agents.hooks import Hook
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.trace import NEVER, Trace, first_true, last_true, widen


def play_yoked(runner: Runner, twins: Schedule, control: Trace, hooks: list[Hook]) -> Trace:
    """Plays the twins with the control's actions, wherever those are legal."""
    steps = control.actions.shape[1]
    forced = replace(control.forced_actions(), legal_only=True)
    return replace(runner, max_steps=steps).play(twins, hooks, forced)


@dataclass(frozen=True)
class YokedTwins:
    """A control and its yoked twins. Tables of steps are [episode, step], as the control's are."""

    control: Trace
    twin: Trace

    @cached_property
    def has_other_cue(self) -> np.ndarray:
        """Marks the episodes whose twin really has another cue when the agent must recall it."""
        recall = np.where(self.control.recall == NEVER, 0, self.control.recall)
        return self._cues_differ[np.arange(len(recall)), np.minimum(recall, self.twin.length - 1)]

    @property
    def usable(self) -> bool:
        """Whether at least a quarter of the twins have another cue."""
        return bool(self.has_other_cue.mean() >= 0.25)

    @cached_property
    def comparable(self) -> np.ndarray:
        """Marks the steps that both reach by the same actions, each with its own cue."""
        diverges_at = first_true(self._widened(self.twin.actions, NEVER) != self.control.actions)
        together = self._steps_up_to(self.control.length - 1, self.twin.length - 1, diverges_at)
        return together & self._cues_differ

    @cached_property
    def up_to_last_decision(self) -> np.ndarray:
        """Marks the steps up to the last decision of either. Later ones can help no choice."""
        traces = (self.control, self.twin)
        last = [last_true(trace.deciding) for trace in traces if trace.deciding is not None]
        return self._steps_up_to(self.control.length, *last)

    @cached_property
    def complete(self) -> bool:
        """Whether twins have other cues at every decision. A task that draws a fresh cue within an
        episode may undo that."""
        decisions = self.control.asked & self._steps_up_to(self.twin.length - 1)
        return not (decisions & ~self._cues_differ)[self.has_other_cue].any()

    @cached_property
    def differs(self) -> np.ndarray:
        """Marks the steps at which the two see something else, or only one is asked to decide."""
        differs = self._widened(self.twin.views, 0) != self.control.views
        if self.control.deciding is not None and self.twin.deciding is not None:
            differs |= self._widened(self.twin.deciding, 0) != self.control.deciding
        return self.comparable & differs

    @cached_property
    def cue_shown(self) -> np.ndarray:
        """Marks the steps at which either may see its cue. If the task does not label those, they
        are the first stretch in which the two differ."""
        if self.control.shown is None:
            has_begun = np.logical_or.accumulate(self.differs, axis=1)
            has_ended = np.logical_or.accumulate(has_begun & ~self.differs, axis=1)
            return has_begun & ~has_ended
        if self.twin.shown is None:
            return self.control.shown
        return self.control.shown | self._widened(self.twin.shown, 0)

    @cached_property
    def differs_while_hidden(self) -> np.ndarray:
        """Marks the steps at which the two differ although the cue is hidden."""
        return self.differs & ~self.cue_shown

    @cached_property
    def decides_from_memory(self) -> np.ndarray:
        """Marks the episodes that have a decision after the cue is hidden again."""
        return first_true(replace(self.control, shown=self.cue_shown).from_memory) != NEVER

    @property
    def exact(self) -> bool:
        """Whether twins differ in a cue that is then hidden, and in nothing else."""
        only_in_cue = self.usable and self.complete and not self.differs_while_hidden.any()
        return only_in_cue and bool(self.decides_from_memory.any())

    @cached_property
    def _cues_differ(self) -> np.ndarray:
        if self.control.cue_in_force is not None and self.twin.cue_in_force is not None:
            return self.control.cue_in_force != self._widened(self.twin.cue_in_force, 0)
        differ = [a != b for a, b in zip(self.control.cues, self.twin.cues, strict=True)]
        return np.broadcast_to(np.array(differ)[:, None], self.control.actions.shape)

    def _steps_up_to(self, *ends: np.ndarray) -> np.ndarray:
        """Marks the steps up to the earliest of each episode's `ends` that is not NEVER."""
        last = np.where(np.equal(ends, NEVER), np.inf, ends).min(axis=0)
        return np.arange(self.control.actions.shape[1]) <= last[:, None]

    def _widened(self, table: np.ndarray, filler: int) -> np.ndarray:
        return widen(table, self.control.actions.shape[1], filler)
