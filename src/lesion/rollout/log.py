"""Builds the trace of one batch, step by step."""

from functools import cache

import numpy as np

from lesion import chance
from lesion.agents.base import Output
from lesion.rollout.choice import probabilities
from lesion.rollout.hooks import Now
from lesion.rollout.trace import NEVER, Trace
from lesion.tasks.base import NO_ANSWER, Cue, Outcome, Task


def legal_actions(task: Task, now: Now) -> np.ndarray:
    mask = now.frame.mask
    return np.ones((len(now.active), task.action_count), bool) if mask is None else mask


def visible(task: Task, now: Now) -> np.ndarray:
    """All that reaches the agent, as numbers: the flattened observation, then the mask."""
    numbers = task.numbers(now.frame.observation)
    return np.hstack([numbers, legal_actions(task, now)], dtype=np.float32)


class Log:
    def __init__(self, task: Task, seeds: np.ndarray, cues: list[Cue]) -> None:
        count, empty = len(seeds), np.zeros((len(seeds), 0))
        self._task = task
        self._actions: list[np.ndarray] = []
        self._views: list[np.ndarray] = []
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
            views=empty,
            final_value=np.zeros(count),
        )

    def add(
        self, now: Now, output: Output, actions: np.ndarray, outcome: Outcome, ended: np.ndarray
    ) -> None:
        trace = self.trace
        trace.length += now.active
        trace.returns += np.where(now.active, outcome.reward, 0)
        self._actions.append(np.where(now.active, actions, NEVER).astype(np.int32))
        self._views.append(_checksum(visible(self._task, now)) * now.active)
        self._add_decisions(now, output, self.first_decisions(now))
        if now.frame.cue_visible is not None:
            trace.cue_seen[now.active & now.frame.cue_visible & (trace.decision == NEVER)] = (
                now.step
            )
        if outcome.success is not None:
            earlier = False if trace.success is None else trace.success
            trace.success = earlier | (ended & outcome.success)
        for name, values in outcome.metrics.items():
            trace.metrics.setdefault(name, np.full(len(ended), np.nan))[ended] = values[ended]

    def first_decisions(self, now: Now) -> np.ndarray:
        deciding = False if now.frame.decision is None else now.frame.decision
        return now.active & deciding & (self.trace.decision == NEVER)

    def _add_decisions(self, now: Now, output: Output, rows: np.ndarray) -> None:
        self.trace.decision[rows] = now.step
        if now.frame.answer is not None:
            self.trace.answer[rows] = now.frame.answer[rows]
        if output.logits is not None and rows.any():
            legal = legal_actions(self._task, now)
            self.trace.policy[rows] = probabilities(output.logits[rows], legal[rows])

    def finish(self) -> Trace:
        self.trace.actions = np.stack(self._actions, axis=1)
        self.trace.views = np.stack(self._views, axis=1)
        return self.trace


def _checksum(numbers: np.ndarray) -> np.ndarray:
    words = np.ascontiguousarray(numbers).view(np.uint32)
    return np.einsum("ij,j->i", words, _weights(words.shape[1]), dtype=np.uint64)


@cache
def _weights(count: int) -> np.ndarray:
    return chance.bits(np.arange(count)) | np.uint64(1)
