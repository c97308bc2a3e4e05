"""How far an agent stands above its task's trivial baseline. At it, little can be settled."""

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
    """The trivial baseline's success and return."""
    learned: bool
    """Clearly above it: in success, if the task tells that and the baseline leaves room."""
    lead: float | None
    """In return over the trivial baseline, if that lead is clear."""
    lead_over_random: float | None
    can_fall: bool
    """Whether an edit could have shown harm."""

    @classmethod
    def of(cls, data: Measurements, agent: str, audit: TaskAudit, margin: float) -> Self:
        success, returns = (data.estimate(agent, CONTROL, "", m) for m in ("success", "return"))
        trivial = audit.trivial
        baseline = {metric: one.value for metric, one in trivial.items()}
        room = 1 - baseline["success"]
        ahead = (clear_lead(success, trivial["success"]) or 0) > margin * room
        by_success = success is not None and room > margin
        # Where success shows no skill, a lead in return may be a fluke, and too small for a scale.
        doubt = 2 if by_success and not ahead else 1
        lead = clear_lead(returns, trivial["return"], doubt=doubt)
        random = Baseline(value=audit.random.return_ or 0, half_width=audit.random_half_width)
        over_random = clear_lead(returns, random, doubt)
        some_succeed = success is not None and success.value - success.sampling(0.05)[0] > margin
        learned = ahead or (lead is not None and not by_success)
        return cls(baseline, learned, lead, over_random, some_succeed or lead is not None)


def clear_lead(own: Estimate | None, rival: Baseline, doubt: int = 1) -> float | None:
    """How far `own` is ahead, if clearly. It is about these runs, so only episodes add doubt."""
    if own is None:
        return None
    unsure = doubt * np.hypot(own.sampling(0.05)[0], rival.half_width) + 1e-9 * abs(rival.value)
    return own.value - rival.value if own.value - rival.value > unsure else None
