"""How far an agent stands above its task's trivial baseline. Without a lead, little is settled."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from lesion.results.records import Baseline, TaskAudit
from lesion.stats.estimate import Estimate
from lesion.stats.measurements import Measurements
from lesion.study.conditions import CONTROL


@dataclass(frozen=True)
class Skill:
    """An agent's lead over the policies that have learned nothing."""

    baseline: dict[str, float]
    """The success and the return of the best trivial policy."""
    learned: bool
    """Whether it is clearly ahead: in success, unless the task has none or the baseline is full."""
    lead: float | None
    """Its lead in return over the best trivial policy, if that lead is clear."""
    lead_over_random: float | None
    """Its lead in return over a random policy, if that lead is clear."""
    can_fall: bool
    """Whether it has enough to lose for an edit to show harm."""
    lead_error: float = 0.0
    """The 95% half-width of `lead`, or if that is None of `lead_over_random`."""

    @classmethod
    def of(cls, data: Measurements, agent: str, audit: TaskAudit, margin: float) -> Self:
        """Compares the agent's control with the audit's baselines. `margin` is the least effect
        that counts."""
        success = data.estimate(agent, CONTROL, "", "success")
        returns = data.estimate(agent, CONTROL, "", "return")
        baseline = {metric: trivial.value for metric, trivial in audit.trivial.items()}
        room = 1 - baseline["success"]
        success_tells = success is not None and room > margin
        ahead_in_success = (clear_lead(success, audit.trivial["success"]) or 0) > margin * room
        # Where success shows no skill, a lead in return may be a fluke, and too small for a scale.
        strict = success_tells and not ahead_in_success
        lead = clear_lead(returns, audit.trivial["return"], strict)
        random = Baseline(value=audit.random.return_ or 0, half_width=audit.random_half_width)
        some_succeed = success is not None and success.value - success.sampling(0.05)[0] > margin
        return cls(
            baseline,
            learned=ahead_in_success or (lead is not None and not success_tells),
            lead=lead,
            lead_over_random=clear_lead(returns, random, strict),
            can_fall=some_succeed or lead is not None,
            lead_error=_lead_error(returns, audit.trivial["return"] if lead else random),
        )


def clear_lead(score: Estimate | None, rival: Baseline, strict: bool = False) -> float | None:
    """Returns how far the score is ahead, if that exceeds the 95% half-width, or if `strict` twice
    that. This is about the runs at hand, so only the error from episodes counts."""
    if score is None:
        return None
    error = _lead_error(score, rival)
    least = (2 * error if strict else error) + 1e-9 * abs(rival.value)
    lead = score.value - rival.value
    return lead if lead > least else None


def _lead_error(score: Estimate | None, rival: Baseline) -> float:
    return float(np.hypot(score.sampling(0.05)[0], rival.half_width)) if score else 0.0
