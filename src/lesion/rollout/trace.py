"""What is kept of played episodes."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from lesion.files import Record
from lesion.rollout.recorded import RecordedEpisodes
from lesion.tasks.actions import Actions
from lesion.tasks.base import NO_ANSWER, Cue

NEVER = -1
"""In place of a step or an action, where there is none."""
_BY_STEP = ("actions", "moves", "views", "shown", "deciding", "cue_in_force")


class Scores(Record):
    """The means over a set of episodes. None stands for what the task cannot tell."""

    success: float | None = None
    smin: float | None = None
    """The success rate of the worst cue."""
    return_: float | None = Field(default=None, alias="return")

    def by_name(self) -> dict[str, float | None]:
        return {"success": self.success, "smin": self.smin, "return": self.return_}


@dataclass
class Trace:
    """The record of played episodes, with a row for each. A label that the task does not give is
    None."""

    seeds: np.ndarray
    cues: list[Cue]
    length: np.ndarray
    returns: np.ndarray
    success: np.ndarray | None
    decision: np.ndarray
    """The step of the first decision, or NEVER."""
    answer: np.ndarray
    """The correct action at the first decision, or NO_ANSWER."""
    policy: np.ndarray
    """[episode, action]: the agent's probabilities at the first decision; NaN if it gives none."""
    cue_seen: np.ndarray
    """The last step before the first decision that showed the cue, or NEVER."""
    actions: np.ndarray
    """[episode, step]: the actions' codes (see `Actions.codes`); NEVER after the end."""
    moves: np.ndarray
    """[episode, step, …]: the actions themselves."""
    views: np.ndarray
    """[episode, step]: a checksum of what the task showed; 0 after the end, and in training."""
    final_value: np.ndarray
    """The value of the last observation where a time limit cut the episode, else 0."""
    cut: np.ndarray
    """Whether the runner ended the episode, which the task would have let go on."""
    value: np.ndarray
    """The critic's estimate at the first decision; NaN without one."""
    mean_value: np.ndarray
    """The critic's mean estimate over the steps, in a task that labels no decision."""
    shown: np.ndarray | None = None
    """[episode, step]: whether the task labelled the cue as visible."""
    deciding: np.ndarray | None = None
    """[episode, step]: whether the task labelled the step as a decision."""
    cue_in_force: np.ndarray | None = None
    """[episode, step]: an index into the task's cues; None where a cue cannot change."""
    metrics: dict[str, np.ndarray] = field(default_factory=dict)
    success_lost: np.ndarray | None = None
    """Whether a failed episode had success at an earlier step; None if no episode had."""
    recorded: RecordedEpisodes | None = None
    """What the task showed, if it may not show the same again."""

    @property
    def mask(self) -> np.ndarray:
        """[episode, step]: the steps that were played."""
        return np.arange(self.actions.shape[1]) < self.length[:, None]

    @cached_property
    def asked(self) -> np.ndarray:
        """[episode, step]: the decisions; without that label, each episode's last step."""
        if self.deciding is not None and self.deciding.any():
            return self.deciding
        return np.arange(self.actions.shape[1]) == self.length[:, None] - 1

    @cached_property
    def from_memory(self) -> np.ndarray:
        """[episode, step]: the decisions at which the cue has been shown, and is hidden again."""
        if self.shown is None:
            return np.zeros_like(self.asked)
        return self.asked & ~self.shown & np.logical_or.accumulate(self.shown, axis=1)

    @cached_property
    def recall(self) -> np.ndarray:
        """The step at which to look for the cue in the state: the first decision from memory,
        else the last decision, else NEVER."""
        first = first_true(self.from_memory)
        return np.where(first == NEVER, last_true(self.asked), first)

    def forced_actions(self, until: np.ndarray | None = None) -> "ForcedActions":
        """Its actions, to be taken again: all of them, or those before each step in `until`."""
        steps = self.length if until is None else np.minimum(until, self.length)
        return ForcedActions(self.moves, steps)

    def take(self, rows: np.ndarray) -> "Trace":
        """These episodes, in this order."""
        taken = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        taken["cues"] = [self.cues[row] for row in rows]
        taken["metrics"] = {name: values[rows] for name, values in self.metrics.items()}
        return Trace(**{field.name: taken.get(field.name) for field in fields(Trace)})  # type: ignore[arg-type]

    def scores(self) -> Scores:
        """The mean success and return, and the success of the worst cue."""
        success = smin = None
        if self.success is not None:
            success = float(self.success.mean())
            cues = np.array([str(cue) for cue in self.cues])
            if any(cue is not None for cue in self.cues):
                smin = min(float(self.success[cues == cue].mean()) for cue in set(cues))
        return Scores(success=success, smin=smin, return_=float(self.returns.mean()))

    def choices(self) -> np.ndarray:
        """The action at the first decision, or NEVER."""
        chosen = self.actions[np.arange(len(self.seeds)), self.decision]
        return np.where(self.decision == NEVER, NEVER, chosen)

    def answered(self) -> np.ndarray:
        """Whether the first decision was the task's answer."""
        return (self.answer != NO_ANSWER) & (self.choices() == self.answer)

    def cue_further_back_than(self, steps: float) -> np.ndarray:
        """[episode]: whether the cue was last shown more than that many steps before the
        decision."""
        return (self.cue_seen != NEVER) & (self.decision - self.cue_seen > steps)

    def p_correct(self) -> np.ndarray:
        """The correct action's probability at the first decision, among the possible answers."""
        asked = self.answer != NO_ANSWER
        answers = np.unique(self.answer[asked])
        asked &= len(answers) > 1  # the only possible answer would get 1, whatever the agent does
        total = self.policy[:, answers].sum(axis=1)
        correct = self.policy[np.arange(len(asked)), self.answer]
        return np.divide(correct, total, out=np.full(len(asked), np.nan), where=asked & (total > 0))


@dataclass(frozen=True)
class ForcedActions:
    """Actions that override the agent's, in each episode before its step in `until`."""

    moves: np.ndarray
    until: np.ndarray
    legal_only: bool = False
    """Whether to leave the choice to the agent where the mask forbids the action."""

    def take(self, rows: np.ndarray) -> "ForcedActions":
        return ForcedActions(self.moves[rows], self.until[rows], self.legal_only)

    def free(self, step: int, space: Actions, mask: np.ndarray | None) -> np.ndarray:
        """The episodes in which the agent chooses at this step."""
        free = self.until <= step
        if self.legal_only and mask is not None and not free.all():
            return free | ~space.allows(self.moves[:, step], mask)
        return free


def join(traces: list[Trace]) -> Trace:
    """The traces of several batches as one."""
    if len(traces) == 1:
        return traces[0]
    steps = max(trace.actions.shape[1] for trace in traces)

    def column(name: str) -> Any:
        """That field of all the traces, concatenated."""
        parts = [getattr(trace, name) for trace in traces]
        if all(part is None for part in parts):
            return None
        if name == "cues":
            return [cue for part in parts for cue in part]
        if name == "metrics":
            return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        for i, trace in enumerate(traces):  # a batch may lack a label that is set only where true
            if parts[i] is None:
                shape = trace.actions.shape if name in _BY_STEP else len(trace.seeds)
                parts[i] = np.zeros(shape, bool)
        if name in _BY_STEP:
            parts = [widen(part, steps, NEVER if name == "actions" else 0) for part in parts]
        return np.concatenate(parts)

    return Trace(**{entry.name: column(entry.name) for entry in fields(Trace)})


def widen(table: np.ndarray, steps: int, filler: int) -> np.ndarray:
    """An [episode, step, …] table, padded on the right to that many steps."""
    if table.shape[1] == steps:
        return table
    widths = [(0, steps - size if axis == 1 else 0) for axis, size in enumerate(table.shape)]
    return np.pad(table, widths, constant_values=filler)


def first_difference(one: np.ndarray, other: np.ndarray, filler: int) -> np.ndarray:
    """For two [episode, step] tables, the first step at which each row differs, or NEVER."""
    steps = max(one.shape[1], other.shape[1])
    return first_true(widen(one, steps, filler) != widen(other, steps, filler))


def first_true(table: np.ndarray) -> np.ndarray:
    """For an [episode, step] table, each row's first step that is true, or NEVER."""
    return np.where(table.any(axis=1), table.argmax(axis=1), NEVER)


def last_true(table: np.ndarray) -> np.ndarray:
    """As `first_true`, for the last step."""
    return np.where(table.any(axis=1), table.shape[1] - 1 - table[:, ::-1].argmax(axis=1), NEVER)
