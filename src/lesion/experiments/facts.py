"""What the verdicts and the report need to know of a run, besides its tables."""

from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from lesion.agents.state import flatten_state
from lesion.experiments.audit.leaks import Finding, find_leak
from lesion.experiments.audit.overlap import distinct_episodes
from lesion.experiments.lab import Lab


@dataclass(frozen=True)
class RunFacts:
    state_size: int
    """With a frame stack's older frames."""
    out_of_reach: float = 0.0
    """The share of test episodes whose cue lies further back than the agent's window."""
    cut: float = 0.0
    """The share that `task.max_steps` ended."""
    unrepeatable: str | None = None
    hides_memory: bool = False
    singly: str | None = None
    """Why its episodes were played one at a time."""
    frames_only: bool = False
    """Its state is a frame stack, and nothing else."""
    unreachable: str | None = None
    """Names history in the observation that no edit of the state can reach."""
    one_episode: bool = False
    """All test episodes are the same one."""
    exact_twins: bool = False
    complete_twins: bool = True
    """They keep their own cues at every decision."""
    opaque: bool = False
    """It runs a user's code."""
    always_shown: bool = False
    """The cue is labelled, and no decision is made without it."""
    leak: Finding = field(default_factory=lambda: {"method": None})
    """Along the agent's own paths."""
    doubts: list[str] = field(default_factory=list)
    """That it was played as its user means it to be."""

    @classmethod
    def read(cls, notes: dict[str, Any]) -> Self:
        return cls(**{one.name: notes[one.name] for one in fields(cls) if one.name in notes})


def run_facts(lab: Lab, reach: int | None) -> RunFacts:
    """`reach` is the length of the agent's window, if its memory is one."""
    test, control = lab.test, lab.test.control
    own_size = flatten_state(lab.agent.initial_state(1), 1).size
    twins = bool(lab.task.cues) and not test.unrepeatable
    doubts = list(lab.agent.caveats)
    for name in lab.task.drifting_wrappers:
        doubts.append(
            f"{name} updates its statistics as it plays, so the score depends on what was played "
            "before. Set its update_running_mean to False, or leave it out."
        )
    if not lab.task.actions.clips:
        doubts.append("its actions leave the task's Box, and were passed on unclipped.")
    return RunFacts(
        test.initial_state.size,
        float(control.cue_further_back_than(reach or np.inf).mean()),
        float(control.cut.mean()),
        test.unrepeatable,
        test.hides_memory,
        lab.manner.singly,
        frames_only=test.initial_state.size > own_size == 0,
        unreachable=lab.manner.unreachable,
        one_episode=distinct_episodes(control) == 1,
        exact_twins=twins and test.yoke.exact,
        complete_twins=not twins or test.yoke.complete,
        opaque=lab.agent.opaque,
        always_shown=control.shown is not None and bool(control.shown[control.asked].all()),
        leak=find_leak(lab.validation, test),
        doubts=doubts,
    )
