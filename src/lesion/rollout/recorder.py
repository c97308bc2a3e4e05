"""Builds the trace, the record of a batch's episodes, step by step."""

from collections import defaultdict
from functools import cache

import numpy as np

from lesion import chance
from lesion.agents.base import Agent, Output
from lesion.agents.hooks import StepContext
from lesion.rollout.selector import probabilities
from lesion.rollout.trace import NEVER, Trace
from lesion.tasks.base import NO_ANSWER, Cue, Outcome, Task


def visible(task: Task, context: StepContext) -> np.ndarray:
    """All that reaches the agent, as numbers: the flattened observation, then the mask.

    A frame stack's older frames are left out: they are the agent's memory.
    """
    numbers = task.numbers(task.observed_history.newest(context.frame.observation))
    return np.concatenate([numbers, context.legal], 1, dtype=np.float32)


class EpisodeRecorder:
    """Call `add` after each step of a batch, and `finish` for its Trace."""

    def __init__(
        self, task: Task, seeds: np.ndarray, cues: list[Cue], detailed: bool, agent: Agent
    ) -> None:
        count = len(seeds)
        empty = np.zeros((count, 0))
        self._task, self._detailed, self._agent = task, detailed, agent
        self._value_sums: np.ndarray | None = None
        self._moves: list[np.ndarray] = []
        self._views: list[np.ndarray] = []
        self._labels: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
        self.trace = Trace(
            seeds,
            cues,
            length=np.zeros(count, np.int64),
            returns=np.zeros(count),
            success=None,
            decision=np.full(count, NEVER),
            answer=np.full(count, NO_ANSWER),
            policy=np.full((count, task.action_count), np.nan),
            cue_seen=np.full(count, NEVER),
            actions=empty,
            moves=empty,
            views=empty,
            final_value=np.zeros(count),
            cut=np.zeros(count, bool),
            value=np.full(count, np.nan),
            mean_value=np.full(count, np.nan),
        )

    def add(
        self,
        context: StepContext,
        output: Output,
        actions: np.ndarray,
        outcome: Outcome,
        ended: np.ndarray,
    ) -> None:
        """Notes one step. `ended` marks the episodes that it was the last of."""
        trace = self.trace
        trace.length += context.active
        trace.returns += np.where(context.active, outcome.reward, 0)
        self._moves.append(actions)
        if self._detailed:
            self._add_details(context, output)
        if outcome.success is not None:
            earlier = False if trace.success is None else trace.success
            trace.success = earlier | (ended & outcome.success)
        if outcome.success_lost is not None and outcome.success_lost[ended].any():
            earlier = False if trace.success_lost is None else trace.success_lost
            trace.success_lost = earlier | (ended & outcome.success_lost)
        for name, values in outcome.metrics.items():
            if name not in trace.metrics:
                trace.metrics[name] = np.full(len(ended), np.nan)
            trace.metrics[name][ended] = values[ended]

    def first_decisions(self, context: StepContext) -> np.ndarray:
        """Marks the episodes that are at their first decision in this step."""
        deciding = False if context.frame.decision is None else context.frame.decision
        return context.active & deciding & (self.trace.decision == NEVER)

    def _add_details(self, context: StepContext, output: Output) -> None:
        """Notes what was shown, the task's labels, and the agent's outputs at a first decision."""
        trace, frame = self.trace, context.frame
        rows = self.first_decisions(context)
        self._views.append(_checksum(visible(self._task, context)) * context.active)
        labels = {"shown": frame.cue_visible, "deciding": frame.decision, "cue_in_force": frame.cue}
        for name, values in labels.items():
            if values is not None:
                self._labels[name][context.step] = values * context.active
        if self._agent.has_critic and output.value is not None:
            earlier = 0 if self._value_sums is None else self._value_sums
            self._value_sums = earlier + np.where(context.active, output.value, 0).astype(float)
            trace.value[rows] = output.value[rows]
        if rows.any():
            trace.decision[rows] = context.step
            if frame.answer is not None:
                trace.answer[rows] = frame.answer[rows]
            if output.logits is not None and self._task.actions.single:
                legal = context.legal[rows] | (not self._agent.heeds_mask)
                trace.policy[rows] = probabilities(output.logits[rows], legal)
        if frame.cue_visible is not None:
            seen = context.active & frame.cue_visible & (trace.decision == NEVER)
            trace.cue_seen[seen] = context.step

    def finish(self) -> Trace:
        """Joins the noted steps into [episode, step] tables, and returns the trace."""
        trace = self.trace
        trace.moves = np.stack(self._moves, axis=1)
        mask = np.arange(len(self._moves)) < trace.length[:, None]
        trace.actions = np.full(mask.shape, NEVER)
        trace.actions[mask] = self._task.actions.codes(trace.moves[mask])
        if self._task.actions.single:  # one table serves for both
            trace.moves = trace.actions = trace.actions.astype(np.int32)
        for name, steps in self._labels.items():
            table = np.zeros(mask.shape, np.int32 if name == "cue_in_force" else bool)
            table[:, list(steps)] = np.column_stack(list(steps.values()))
            setattr(trace, name, table)
        if self._value_sums is not None and "deciding" not in self._labels:
            trace.mean_value = self._value_sums / trace.length
        blank = np.zeros(mask.shape, np.uint64)
        trace.views = np.stack(self._views, axis=1) if self._detailed else blank
        return trace


def _checksum(numbers: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row of float32 numbers."""
    words = np.ascontiguousarray(numbers + np.float32(0)).view(np.uint32)  # −0 becomes 0
    return np.einsum("ij,j->i", words, _odd_hash_multipliers(words.shape[1]), dtype=np.uint64)


@cache
def _odd_hash_multipliers(count: int) -> np.ndarray:
    return chance.bits(np.arange(count)) | np.uint64(1)
