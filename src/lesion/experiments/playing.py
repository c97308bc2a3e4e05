"""Plays one level of a condition: for the results, and again for a replay."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from lesion.agents.base import AgentFailed
from lesion.experiments.abilities import BROKE, Unavailable
from lesion.experiments.intervention import Trial, intervention_of
from lesion.experiments.lab import Lab
from lesion.rollout.hooks import Hook
from lesion.rollout.trace import NEVER, Trace, first_difference
from lesion.study.conditions import Condition
from lesion.study.sweeps import Level
from lesion.tasks.base import NO_ANSWER


@dataclass(frozen=True)
class Played:
    lab: Lab
    """Where the treatment was played."""
    baseline: Lab
    """Where its control was: on the changed task only if there is an edit too."""
    trace: Trace
    trial: Trial | None = None

    def columns(self) -> dict[str, Any]:
        """Its rows of episodes.parquet."""
        trace, control, trial = self.trace, self.baseline.test.control, self.trial
        count = len(trace.seeds)
        unknown, p_correct = pa.nulls(count, pa.bool_()), trace.p_correct()
        asked = trial is not None and (control.answer != NO_ANSWER).any()
        hidden = self.baseline.test.cue_hidden
        paired = trace is control or not self.baseline.test.unrepeatable
        return {
            "episode": trace.seeds,
            "cue": pa.array([None if cue is None else str(cue) for cue in trace.cues], pa.string()),
            "paired": trial.first != NEVER if trial else np.ones(count, bool),
            "edit_step": trial.first if trial else np.full(count, NEVER),
            "edit_changed": trial.changed if trial else unknown,
            "cue_hidden": unknown if hidden is None else hidden,
            "choice_changed": trace.choices() != control.choices() if trial else unknown,
            "answered": trace.answered() if asked else unknown,
            "control_answered": control.answered() if asked else unknown,
            "first_difference": first_difference(trace.actions, control.actions, NEVER),
            "length": trace.length,
            "success": unknown if trace.success is None else trace.success,
            "return": trace.returns,
            "control_success": control.success
            if paired and control.success is not None
            else unknown,
            "control_return": control.returns if paired else pa.nulls(count, pa.float64()),
            **({} if np.isnan(p_correct).all() else {"p_correct": p_correct}),
            **trace.metrics,
            **{name: measure(trace) for name, measure in (trial.metrics if trial else {}).items()},
        }


def play_level(
    base: Lab, name: str, condition: Condition, level: Level, readers: Sequence[Hook] = ()
) -> Played:
    """`readers` see the treatment, after any edit."""
    lab = base.variant(level.task, condition.checkpoint)
    if condition.do is None:
        if readers:
            lab.test.observe(readers)
        return Played(lab, base, lab.test.control)
    intervention, timing = intervention_of(condition, level)
    intervention.check(lab.test.abilities)
    lab.test.check_repeats()
    trial = Trial(lab, name, timing)
    if (trial.first == NEVER).all():
        decides = "decision" in (timing.at, timing.during)
        raise Unavailable(f"no episode {'has a decision step' if decides else 'is that long'}.")
    fork = _fork(
        lab,
        [*map(trial.noting_changes, intervention.hooks(trial)), *readers],
        trial,
        intervention.invents_values,
    )
    for reason in filter(None, (objection() for objection in trial.objections)):
        raise Unavailable(reason)
    if (trial.first == NEVER).all():
        raise Unavailable("no episode has a donor that reaches this point.")
    return Played(lab, lab, fork, trial)


def _fork(lab: Lab, hooks: list[Hook], trial: Trial, invents_values: bool) -> Trace:
    try:
        return lab.test.fork(hooks, trial.first)
    except AgentFailed as error:
        if error.__cause__ and not invents_values:
            raise  # on values that it meets anyway, an exception is a bug
        raise Unavailable(f"{BROKE}: {error}") from error
