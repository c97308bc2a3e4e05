"""What is kept of played episodes."""

from dataclasses import dataclass, field

import numpy as np

from lesion.tasks.base import NO_ANSWER, Cue

NEVER = -1


@dataclass
class Trace:
    """A row per episode. A label that the task does not give is None."""

    seeds: np.ndarray
    cues: list[Cue]
    length: np.ndarray
    returns: np.ndarray
    success: np.ndarray | None
    decision: np.ndarray
    """The step of the first decision, or NEVER."""
    answer: np.ndarray
    """The correct action there, or NO_ANSWER."""
    policy: np.ndarray
    """[episode, action]: the agent's probabilities there; NaN if it gives none."""
    cue_seen: np.ndarray
    """The last step before it that showed the cue, or NEVER."""
    actions: np.ndarray
    """[episode, step]: the actions' codes (see `Actions.codes`); NEVER after the end."""
    moves: np.ndarray
    """[episode, step, …]: the actions themselves."""
    views: np.ndarray
    """[episode, step]: a checksum of what the task showed; 0 after the end, and in training."""
    final_value: np.ndarray
    """The value of the last observation where a time limit cut the episode, else 0."""
    metrics: dict[str, np.ndarray] = field(default_factory=dict)

    def script(self, until: np.ndarray | None = None) -> "Script":
        """Its actions, to be taken again: all of them, or those before each step in `until`."""
        return Script(self.moves, self.length if until is None else np.minimum(until, self.length))

    def choices(self) -> np.ndarray:
        """The action at the first decision, or NEVER."""
        chosen = self.actions[np.arange(len(self.seeds)), self.decision]
        return np.where(self.decision == NEVER, NEVER, chosen)

    def cue_further_back_than(self, steps: float) -> np.ndarray:
        return (self.cue_seen != NEVER) & (self.decision - self.cue_seen > steps)

    def p_correct(self) -> np.ndarray:
        """The correct action's probability at the first decision, among the possible answers."""
        asked = self.answer != NO_ANSWER
        total = self.policy[:, np.unique(self.answer[asked])].sum(axis=1)
        own = self.policy[np.arange(len(asked)), self.answer]
        return np.divide(own, total, out=np.full(len(asked), np.nan), where=asked & (total > 0))


@dataclass(frozen=True)
class Script:
    """Actions that override the agent's, in each episode before its step in `until`."""

    moves: np.ndarray
    until: np.ndarray

    def take(self, rows: np.ndarray) -> "Script":
        return Script(self.moves[rows], self.until[rows])


def join(traces: list[Trace]) -> Trace:
    if len(traces) == 1:
        return traces[0]
    steps = max(trace.actions.shape[1] for trace in traces)

    def column(name: str) -> np.ndarray:
        return np.concatenate([getattr(trace, name) for trace in traces])

    success = [trace.success for trace in traces]
    return Trace(
        column("seeds"),
        [cue for trace in traces for cue in trace.cues],
        column("length"),
        column("returns"),
        None
        if all(part is None for part in success)
        else np.concatenate([_or_failed(t.success, len(t.seeds)) for t in traces]),
        column("decision"),
        column("answer"),
        column("policy"),
        column("cue_seen"),
        np.concatenate([widen(trace.actions, steps, NEVER) for trace in traces]),
        np.concatenate([widen(trace.moves, steps, 0) for trace in traces]),
        np.concatenate([widen(trace.views, steps, 0) for trace in traces]),
        column("final_value"),
        {key: np.concatenate([t.metrics[key] for t in traces]) for key in traces[0].metrics},
    )


def widen(table: np.ndarray, steps: int, filler: int) -> np.ndarray:
    widths = [(0, steps - size if axis == 1 else 0) for axis, size in enumerate(table.shape)]
    return np.pad(table, widths, constant_values=filler)


def first_difference(one: np.ndarray, other: np.ndarray, filler: int) -> np.ndarray:
    """For two [episode, step] tables, the first step at which each row differs, or NEVER."""
    steps = max(one.shape[1], other.shape[1])
    differs = widen(one, steps, filler) != widen(other, steps, filler)
    return np.where(differs.any(axis=1), differs.argmax(axis=1), NEVER)


def _or_failed(success: np.ndarray | None, count: int) -> np.ndarray:
    return np.zeros(count, bool) if success is None else success
