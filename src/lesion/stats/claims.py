"""Tests a study's claims, and sets the published figures beside ours."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from lesion.results.records import Baseline
from lesion.stats.estimate import Estimate
from lesion.stats.evidence import Evidence
from lesion.stats.horizon import NO_COST
from lesion.stats.intervals import exact
from lesion.stats.measurements import Measurements
from lesion.stats.rows import ClaimRow, PublishedRow, Unlearned, describe
from lesion.stats.skill import clear_lead
from lesion.study.claims import Claim, Gap, Published, Quantity, Status
from lesion.study.conditions import CONTROL, Point, label
from lesion.study.metrics import CHANGE_OF, HORIZON, RETURN

ALPHA = 0.025
_MOST_RUNS = 100
_UNLEARNED = "is at the task's trivial baseline, which settles nothing; train it more."
_CLAIM_COLUMNS = [
    *("claim", "verdict", "estimate", "low", "high", "p_adjusted", "registered", "level"),
    *("runs", "episodes", "scope", "runs_holding", "holding_low", "holding_high", "note"),
    *("primary", "within", "failing_runs", "standing"),
]
_PUBLISHED_COLUMNS = [
    *("figure", "level", "metric", "published", "published_low", "published_high"),
    *("estimate", "low", "high", "runs", "episodes", "scope", "comparison", "note"),
]


@dataclass(frozen=True)
class _Part:
    """One threshold at one level. A claim says that all of its parts hold."""

    level: str
    estimate: Estimate
    threshold: float
    above: bool
    within: str = ""
    """The one cue or run that it is about, if any."""

    def p_for(self) -> float:
        return self.estimate.p_value(self.threshold, self.above)

    def p_against(self) -> float:
        return self.estimate.p_value(self.threshold, not self.above)

    def leads(self) -> np.ndarray:
        return (self.estimate.per_run - self.threshold) * (1 if self.above else -1)


def judge_claims(
    data: Measurements,
    claims: dict[str, Claim],
    trained: Collection[str],
    standing: Mapping[str, Status] = {},
    at_baseline: dict[str, Unlearned] | None = None,
) -> pd.DataFrame:
    """`trained` names the agents that stand for an architecture, not for one given policy."""
    tests = {name: _test(data, claim, trained) for name, claim in claims.items()}
    for name, (row, _, part) in tests.items():
        if part and (agent := _unlearned_in(data, claims[name], trained, at_baseline or {})):
            note = f"{agent} {_UNLEARNED}"
            tests[name] = {**row, "note": note}, 1.0, part
    everyone = {name: p for name, (_, p, _) in tests.items()}
    primary = {name: p for name, p in everyone.items() if claims[name].primary}
    adjusted = _holm(everyone) | _holm(primary)
    rows: list[ClaimRow] = []
    for name, (row, _, part) in tests.items():
        if adjusted[name] > ALPHA:
            row["verdict"], family = "inconclusive", primary if name in primary else everyone
            row["note"] = row["note"] or (_what_would_settle(part, len(family)) if part else None)
        status = standing.get(name, Status.NEW)
        row["registered"], row["standing"] = status.is_registered, status.value
        row["primary"] = name in primary
        rows.append({"claim": name, **row, "p_adjusted": adjusted[name]})
    supported = {row["claim"] for row in rows if row["verdict"] == "supported"}
    for row in (row for row in rows if row["verdict"] == "contradicted"):
        if lacking := [name for name in claims[row["claim"]].given if name not in supported]:
            row["verdict"] = "inconclusive"
            row["note"] = f"the data are against it, but it takes support for {', '.join(lacking)}."
    return pd.DataFrame(rows, columns=_CLAIM_COLUMNS)


def _holm(p_values: dict[str, float]) -> dict[str, float]:
    adjusted = multipletests(list(p_values.values()), method="holm")[1] if p_values else []
    return dict(zip(p_values, adjusted, strict=True))


def unlearned(agents: Sequence[Evidence]) -> dict[str, Unlearned]:
    """The agents that are at their task's trivial baseline."""
    some_state = any(agent.stateful for agent in agents)
    return {
        agent.name: Unlearned(
            baseline=agent.skill.baseline,
            in_return=agent.skill.lead is not None,
            unfit=(some_state and not agent.stateful) or any(r.out_of_reach for r in agent.runs),
        )
        for agent in agents
        if not agent.skill.learned
    }


def _unlearned_in(
    data: Measurements, claim: Claim, trained: Collection[str], at_baseline: dict[str, Unlearned]
) -> str | None:
    """The agent whose lack of learning voids the claim: its subject, or a rival that was trained
    and could have learned."""
    for gap in filter(None, (claim, claim.minus)):
        for agent in filter(None, (gap.agent, gap.versus)):
            facts = at_baseline.get(agent)
            in_return = CHANGE_OF.get(gap.metric, gap.metric) == RETURN.name
            if facts is None or (in_return and facts.in_return):
                continue
            if _learned_there(data, gap, agent, facts.baseline):
                continue
            if agent == claim.agent:
                if not _says_it_sits_there(data, claim, facts.baseline):
                    return agent
            elif agent in trained and not facts.unfit:
                return agent
    return None


def _is_unedited(data: Measurements, gap: Gap) -> bool:
    return not any(e.do for e in data.levels[gap.agent] if e.name == gap.source)


def _learned_there(data: Measurements, gap: Gap, agent: str, baseline: dict[str, float]) -> bool:
    """An agent may have learned an easier form of the task, on which the claim tests it."""
    if gap.source == CONTROL or not _is_unedited(data, gap):
        return False
    metric = "success" if data.estimate(agent, CONTROL, "", "success") else "return"
    own = Quantity(agent=agent, condition=gap.source, where=gap.where, metric=metric)
    rival = Baseline(value=baseline[metric], half_width=0)
    return all(clear_lead(one, rival, doubt=2) for one in data.quantity(own).values())


def _says_it_sits_there(data: Measurements, claim: Claim, baseline: dict[str, float]) -> bool:
    """Its bounds cap a score, or a difference of scores, and hold the baseline."""
    metric = "success" if claim.metric in ("smin", "p_correct") else claim.metric
    if metric not in baseline or claim.below is None or not _is_unedited(data, claim):
        return False
    if claim.versus or claim.minus:  # "no different from that one"; not "behind it"
        return claim.above is not None and claim.above < 0 < claim.below
    level = 0 if claim.metric == "smin" else baseline[metric]
    return (claim.above is None or claim.above < level) and level < claim.below


def _test(
    data: Measurements, claim: Claim, trained: Collection[str]
) -> tuple[ClaimRow, float, _Part | None]:
    """The claim's row, its p for the side that the data lean to, and its deciding part."""
    parts = pooled = _parts(data, claim)
    runs, lacking = data.runs(claim.agent) if "run" in claim.each else [], 0
    if runs:
        apart = [_parts(data.of_run(claim.agent, run), claim, {"run": run}) for run in runs]
        parts, lacking = [part for own in apart for part in own], apart.count([])
    if not (parts and pooled):
        return {**describe(None), "note": f"not measured: {_why_missing(data, claim)}"}, 1.0, None
    # Support needs every part, so the weakest decides. Any one can contradict: Bonferroni.
    weakest = max(parts, key=lambda part: (part.p_for(), -part.leads().mean()))
    worst = min(parts, key=lambda part: (part.p_against(), part.leads().mean()))
    p_against = min(1.0, worst.p_against() * len(parts))
    part, p, verdict = weakest, weakest.p_for(), "supported"
    if p_against < p:
        part, p, verdict = worst, p_against, "contradicted"
    row: ClaimRow = {**describe(part.estimate), "verdict": verdict, "level": part.level}
    row["within"] = part.within
    holds = _holding_apart(dict(zip(runs, apart, strict=True))) if runs else _holding(pooled)
    row["runs_holding"], row["runs"] = int(holds.sum()), len(runs) or len(holds)
    row["failing_runs"] = " ".join(str(run) for run in runs or holds.index if not holds.get(run))
    row["holding_low"], row["holding_high"] = exact(row["runs_holding"], row["runs"])
    single = len(runs) == 1 if runs else row["scope"] == "episodes only"
    if single and set(claim.agents) & set(trained):
        return {**row, "note": "one run cannot settle a claim about an architecture."}, 1.0, part
    if lacking and verdict == "supported":
        return {**row, "note": f"{lacking} of the {len(runs)} runs have no result."}, 1.0, part
    return {**row, "note": None}, p, part


def _parts(data: Measurements, claim: Claim, within: Point | None = None) -> list[_Part]:
    """Empty if any of them was not measured."""
    forms = [(claim, within or {})]
    if "cue" in claim.each:
        levels = (one.level for one in data.levels[claim.agent] if one.name == claim.source)
        cues = sorted({cue for one in levels for cue in data.cues(claim.agent, claim.source, one)})
        forms = [(_for_cue(claim, cue), {"cue": cue, **(within or {})}) for cue in cues]
    parts = []
    for form, place in forms:
        for level, estimate in data.quantity(form).items():
            if estimate is None:
                return []
            bounds = ((claim.above, True), (claim.below, False))
            parts += [
                _Part(level, estimate, at, up, label(place)) for at, up in bounds if at is not None
            ]
    return parts


def _for_cue(claim: Claim, cue: str) -> Claim:
    minus = claim.minus and claim.minus.model_copy(update={"cue": cue})
    return claim.model_copy(update={"cue": cue, "minus": minus})


def _holding(parts: list[_Part]) -> pd.Series:
    """For each run, whether the claim holds in it: no interval on a mean shows a rare collapse."""
    holds = pd.DataFrame([pd.Series(part.leads() > 0, part.estimate.seeds) for part in parts])
    return holds.eq(True).all()


def _holding_apart(by_run: dict[int, list[_Part]]) -> pd.Series:
    """The same from each run's own parts. One that has none does not hold."""
    leads = {run: [part.leads().mean() for part in own] for run, own in by_run.items()}
    return pd.Series({run: min(own, default=0) > 0 for run, own in leads.items()})


def _what_would_settle(part: _Part, claims: int) -> str:
    """Assumes that the mean and the spread stay as they are, and Holm's strictest level."""
    alpha, lead = 2 * ALPHA / claims, part.leads().mean()
    side = 0 if (lead > 0) == part.above else 1
    lean = f"the data lean {'towards' if lead > 0 else 'against'} it"
    if part.estimate.counts_runs:
        return f"{lean}, but a count of runs needs more of them."
    if abs(lead) <= part.estimate.sampling(alpha)[side] or "run=" in part.within:
        return (
            "too near the threshold for more runs to settle it; it needs more distinct test cases."
        )
    for runs in range(len(part.leads()) + 1, _MOST_RUNS + 1):
        if len(part.leads()) > 1 and part.estimate.half_widths(alpha, runs)[side] < abs(lead):
            return f"{lean}; at this mean and spread, about {runs} runs would settle it."
    return f"{lean}, but at this mean and spread {_MOST_RUNS} runs would not settle it."


def _why_missing(data: Measurements, claim: Claim) -> str:
    if claim.metric == HORIZON.name and data.periods(claim.agent, claim.source):
        return NO_COST
    levels = (data.missing(agent, claim.source, claim.where) for agent in claim.agents)
    reason = next((level.unavailable for level in levels if level), None)
    return reason or f"no run has a value of {claim.metric} for this level and cue."


def compare_published(data: Measurements, figures: dict[str, Published]) -> pd.DataFrame:
    """A row for each published figure and level, with our estimate and how the two compare."""
    rows = []
    for name, figure in figures.items():
        low, high = figure.interval or (None, None)
        for level, estimate in data.quantity(figure).items():
            row = PublishedRow(
                figure=name,
                level=level,
                metric=figure.metric,
                published=figure.value,
                published_low=low,
                published_high=high,
                comparison=_comparison(figure, estimate) if estimate else "not measured",
                note=figure.note,
                **describe(estimate),
            )
            rows.append(row)
    return pd.DataFrame(rows, columns=_PUBLISHED_COLUMNS)


def _comparison(figure: Published, ours: Estimate) -> str:
    (low, high), (our_low, our_high) = figure.interval or (figure.value,) * 2, ours.interval()
    if our_low > high + 1e-9:
        return "ours is higher"
    if our_high < low - 1e-9:
        return "ours is lower"
    inside = our_low - 1e-9 <= figure.value <= our_high + 1e-9
    return "compatible" if inside or low <= ours.value <= high else "overlaps"
