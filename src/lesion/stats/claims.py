"""Tests a study's claims: one-sided at 0.025, with Holm's correction within the study."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from lesion.stats.estimate import Estimate
from lesion.stats.intervals import exact
from lesion.stats.measurements import Measurements
from lesion.stats.summary import Row, describe
from lesion.study.claims import Claim, Quantity

ALPHA = 0.025
_MOST_RUNS = 100
COLUMNS = [
    *("claim", "verdict", "estimate", "low", "high", "p_adjusted", "registered", "level"),
    *("runs", "episodes", "scope", "runs_holding", "holding_low", "holding_high", "note"),
]


@dataclass(frozen=True)
class _Part:
    """One threshold at one level. A claim says that all of its parts hold."""

    level: str
    estimate: Estimate
    threshold: float
    above: bool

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
    registered: Collection[str] = (),
) -> pd.DataFrame:
    """`trained` names the agents that stand for an architecture, not for one given policy."""
    tests = {name: _test(data, claim, trained) for name, claim in claims.items()}
    p_values = [p for _, p, _ in tests.values()]
    adjusted = multipletests(p_values, method="holm")[1] if tests else []
    rows = []
    for (name, (row, _, part)), p in zip(tests.items(), adjusted, strict=True):
        if p > ALPHA:
            row["verdict"] = "inconclusive"
            row["note"] = row["note"] or (part and _what_would_settle(part, len(tests)))
        rows.append({"claim": name, **row, "p_adjusted": p, "registered": name in registered})
    return pd.DataFrame(rows, columns=COLUMNS)


def _test(
    data: Measurements, claim: Claim, trained: Collection[str]
) -> tuple[Row, float, _Part | None]:
    """The claim's row, its p for the side that the data lean to, and its deciding part."""
    found = data.quantity(claim)
    parts = [
        _Part(level, estimate, threshold, above)
        for level, estimate in found.items()
        for threshold, above in ((claim.above, True), (claim.below, False))
        if estimate and threshold is not None
    ]
    if not parts or not all(found.values()):
        return {**describe(None), "note": f"not measured: {_why_missing(data, claim)}"}, 1.0, None
    # Support needs every part, so the weakest decides. Any one can contradict: Bonferroni.
    weakest = max(parts, key=lambda part: (part.p_for(), -part.leads().mean()))
    worst = min(parts, key=lambda part: (part.p_against(), part.leads().mean()))
    p_against = min(1.0, worst.p_against() * len(parts))
    part, p, verdict = weakest, weakest.p_for(), "supported"
    if p_against < p:
        part, p, verdict = worst, p_against, "contradicted"
    row = {"verdict": verdict, "level": part.level, **describe(part.estimate), **_holding(parts)}
    if row["scope"] == "episodes only" and set(_agents(claim)) & set(trained):
        return {**row, "note": "one run cannot settle a claim about an architecture."}, 1.0, part
    return {**row, "note": None}, p, part


def _holding(parts: list[_Part]) -> Row:
    """In how many runs the whole claim holds: no interval on a mean shows a rare collapse."""
    holds = pd.DataFrame([pd.Series(part.leads() > 0, part.estimate.seeds) for part in parts])
    hits = int(holds.eq(True).all().sum())
    low, high = exact(hits, holds.shape[1])
    return {"runs": holds.shape[1], "runs_holding": hits, "holding_low": low, "holding_high": high}


def _what_would_settle(part: _Part, claims: int) -> str:
    """Assumes that the mean and the spread stay as they are, and Holm's strictest level."""
    alpha, lead = 2 * ALPHA / claims, part.leads().mean()
    side = 0 if (lead > 0) == part.above else 1
    lean = f"the data lean {'towards' if lead > 0 else 'against'} it"
    if part.estimate.counts_runs:
        return f"{lean}, but a count of runs needs more of them."
    if abs(lead) <= part.estimate.sampling(alpha)[side]:
        return (
            "too near the threshold for more runs to settle it; it needs more distinct test cases."
        )
    for runs in range(len(part.leads()) + 1, _MOST_RUNS + 1):
        if len(part.leads()) > 1 and part.estimate.reach(alpha, runs)[side] < abs(lead):
            return f"{lean}; at this mean and spread, about {runs} runs would settle it."
    return f"{lean}, but at this mean and spread {_MOST_RUNS} runs would not settle it."


def _agents(quantity: Quantity) -> list[str]:
    gaps = [quantity, *filter(None, [quantity.minus])]
    return [agent for gap in gaps for agent in (gap.agent, gap.versus) if agent]


def _why_missing(data: Measurements, claim: Claim) -> str:
    reasons = (data.reason(agent, claim.source) for agent in _agents(claim))
    return next(
        filter(None, reasons), f"no run has a value of {claim.metric} for this level and cue."
    )
