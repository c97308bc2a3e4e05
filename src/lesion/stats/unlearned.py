"""Finds the claims that settle nothing because an agent in them has not learned its task.

A `Gap` is one side of a claim: an agent's metric, less a rival's if it has `versus`.
"""

from collections.abc import Collection, Mapping

from lesion.results.facts import Unlearned
from lesion.results.records import Baseline
from lesion.stats.measurements import Measurements
from lesion.stats.quantities import estimate_quantity
from lesion.stats.skill import clear_lead
from lesion.study.claims import Claim, Gap, Quantity
from lesion.study.conditions import CONTROL
from lesion.study.metrics import CHANGE_OF, RETURN


def agent_that_voids(
    data: Measurements, claim: Claim, trained: Collection[str], unlearned: Mapping[str, Unlearned]
) -> str | None:
    """Returns the agent whose lack of learning voids the claim, if there is one: the claim's
    subject, or a rival that was `trained` here and could have learned."""
    for gap in claim.gaps:
        is_about_return = CHANGE_OF.get(gap.metric, gap.metric) == RETURN.name
        for agent in filter(None, (gap.agent, gap.versus)):
            facts = unlearned.get(agent)
            if facts is None or (is_about_return and facts.in_return):
                continue
            if _learned_changed_task(data, gap, agent, facts.baseline):
                continue
            if agent == claim.agent:
                if not _claims_baseline(data, claim, facts.baseline):
                    return agent
            elif agent in trained and not facts.unfit:
                return agent
    return None


def _is_unedited(data: Measurements, gap: Gap) -> bool:
    return not any(level.do for level in data.levels_of(gap.agent, gap.source))


def _learned_changed_task(
    data: Measurements, gap: Gap, agent: str, baseline: dict[str, float]
) -> bool:
    """Whether the claim tests the agent on an easier form of the task, which it has learned."""
    if gap.source == CONTROL or not _is_unedited(data, gap):
        return False
    metric = "success" if data.estimate(agent, CONTROL, "", "success") else "return"
    score = Quantity(agent=agent, condition=gap.source, where=gap.where, metric=metric)
    trivial = Baseline(value=baseline[metric], half_width=0)
    by_level = estimate_quantity(data, score)
    return all(clear_lead(estimate, trivial, strict=True) for estimate in by_level.values())


def _claims_baseline(data: Measurements, claim: Claim, baseline: dict[str, float]) -> bool:
    """Whether the claim says just that the agent is at the baseline, or no different from another
    agent. Its bounds then cap the score, and enclose the baseline."""
    metric = "success" if claim.metric in ("smin", "p_correct") else claim.metric
    if metric not in baseline or claim.below is None or not _is_unedited(data, claim):
        return False
    if claim.versus or claim.minus:
        return claim.above is not None and claim.above < 0 < claim.below
    score = 0 if claim.metric == "smin" else baseline[metric]
    return (claim.above is None or claim.above < score) and score < claim.below
