"""`claims.csv`: tests a study's claims, one-sided and with Holm's correction."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from statsmodels.stats.multitest import multipletests

from lesion.errors import NO_STATE
from lesion.results.facts import Unlearned
from lesion.stats.estimate import Estimate
from lesion.stats.horizon import NO_COST, wipe_periods
from lesion.stats.intervals import clopper_pearson
from lesion.stats.measurements import Measurements
from lesion.stats.quantities import estimate_quantity
from lesion.stats.rows import ClaimRow, describe
from lesion.stats.unlearned import agent_that_voids
from lesion.study.claims import Claim, Status
from lesion.study.conditions import Point, label
from lesion.study.metrics import HORIZON

ALPHA = 0.025  # one-sided, to match a 95% interval
_MOST_RUNS = 100  # the most runs that `_what_would_settle` advises
_COLUMNS = [
    *("claim", "verdict", "estimate", "low", "high", "p_adjusted", "registered", "level"),
    *("runs", "episodes", "scope", "runs_holding", "holding_low", "holding_high", "note"),
    *("primary", "within", "failing_runs", "standing"),
]


@dataclass(frozen=True)
class _Bound:
    """One threshold at one level. A claim says that all of its bounds hold."""

    level: str
    estimate: Estimate
    threshold: float
    above: bool
    """Whether the estimate is claimed to be above the threshold, or else below it."""
    within: Point
    """The one cue or run that it is about, if any."""

    def p_for(self) -> float:
        return self.estimate.p_value(self.threshold, self.above)

    def p_against(self) -> float:
        return self.estimate.p_value(self.threshold, not self.above)

    def leads(self) -> np.ndarray:
        """Returns how far each run lies on the claimed side of the threshold."""
        return (self.estimate.per_run - self.threshold) * (1 if self.above else -1)


@dataclass
class _Test:
    """A claim's row before the correction. Its verdict is the side that the data lean to."""

    row: ClaimRow
    p: float
    deciding: _Bound | None
    """The bound that gives the verdict; None if the claim was not measured."""

    def void(self, note: str) -> None:
        """Makes the claim inconclusive, for the reason in `note`."""
        self.row["note"], self.p = note, 1.0


def judge_claims(
    data: Measurements,
    claims: dict[str, Claim],
    trained: Collection[str],
    standing: Mapping[str, Status] = {},
    unlearned: Mapping[str, Unlearned] = {},
) -> pd.DataFrame:
    """Returns a row for each claim. The `trained` agents stand for an architecture, and the others
    for one given policy. A primary claim is corrected among the primary ones only."""
    tests = {name: _test(data, claim, trained) for name, claim in claims.items()}
    for name, test in tests.items():
        if test.deciding and (agent := agent_that_voids(data, claims[name], trained, unlearned)):
            test.void(
                f"{agent} is at the task's trivial baseline, which settles nothing; train it more."
            )
    p_values = {name: test.p for name, test in tests.items()}
    primary = {name: p for name, p in p_values.items() if claims[name].primary}
    adjusted = _consistent(_holm(p_values) | _holm(primary), claims, tests)
    for name, test in tests.items():
        row, status = test.row, standing.get(name, Status.NEW)
        if adjusted[name] > ALPHA:
            row["verdict"] = "inconclusive"
            if test.deciding and not row["note"]:
                family = primary if name in primary else p_values
                row["note"] = _what_would_settle(test.deciding, len(family))
        row["claim"], row["p_adjusted"], row["primary"] = name, adjusted[name], name in primary
        row["registered"], row["standing"] = status.is_registered, status.value
    rows = [test.row for test in tests.values()]
    _require_premises(rows, claims)
    return pd.DataFrame(rows, columns=_COLUMNS)


def _holm(p_values: dict[str, float]) -> dict[str, float]:
    adjusted = multipletests(list(p_values.values()), method="holm")[1] if p_values else []
    return dict(zip(p_values, adjusted, strict=True))


def _consistent(
    adjusted: dict[str, float], claims: dict[str, Claim], tests: dict[str, _Test]
) -> dict[str, float]:
    """Gives each claim the least adjusted p among the claims whose verdict entails its own. That
    adds no error, and two that say the same then fare alike, though only one be primary."""

    def entails(first: str, second: str) -> bool:
        verdict = tests[first].row.get("verdict")
        if tests[second].row.get("verdict") != verdict or tests[second].p > ALPHA:
            return False
        if verdict == "contradicted":
            first, second = second, first
        return claims[first].implies(claims[second])

    return {
        name: min([p, *(adjusted[other] for other in claims if entails(other, name))])
        for name, p in adjusted.items()
    }


def judge_untrained(
    data: Measurements,
    untrained: Measurements | None,
    claims: dict[str, Claim],
    trained: Collection[str],
) -> pd.DataFrame:
    """Puts the claims to the `untrained` networks, or else to their probes' baseline in `data`.

    The column `untrained` says `passes`, `fails`, `unclear`, or nothing if they could not take the
    test. They pass if their estimates meet the claim, since the burden of proof is on training.
    """
    answers, estimates = {}, {}
    for name, claim in claims.items():
        test = None
        if untrained and set(claim.agents) <= set(untrained.levels):
            test = _test(untrained, claim, trained)
        if not (test and test.deciding) and (of_probes := claim.for_untrained_probes()):
            test = _test(data, of_probes, trained)
        answers[name], estimates[name] = "", np.nan
        if test and test.deciding:
            estimates[name] = test.deciding.estimate.value
            meets = test.row["verdict"] == "supported" and test.deciding.leads().mean() > 0
            answers[name] = "passes" if meets else "fails" if test.p <= ALPHA else "unclear"
    verdicts = [
        "fails" if answer and "fails" in map(answers.get, claims[name].skills) else answer
        for name, answer in answers.items()
    ]
    return pd.DataFrame({"untrained": verdicts, "untrained_estimate": list(estimates.values())})


def _require_premises(rows: list[ClaimRow], claims: dict[str, Claim]) -> None:
    """Makes a contradicted claim inconclusive unless all that it takes as `given` is supported."""
    supported = {row["claim"] for row in rows if row["verdict"] == "supported"}
    for row in rows:
        lacking = [name for name in claims[row["claim"]].given if name not in supported]
        if row["verdict"] == "contradicted" and lacking:
            row["verdict"] = "inconclusive"
            row["note"] = f"the data are against it, but it takes support for {', '.join(lacking)}."


def _test(data: Measurements, claim: Claim, trained: Collection[str]) -> _Test:
    """Tests one claim, before Holm's correction, and counts the runs in which it holds."""
    pooled = _bounds(data, claim, {})
    runs = data.runs(claim.agent) if "run" in claim.each else []
    by_run = {run: _bounds(data.of_runs(claim.agent, run), claim, {"run": run}) for run in runs}
    bounds = [bound for of_run in by_run.values() for bound in of_run] if runs else pooled
    if not (bounds and pooled):
        note = f"not measured: {_why_missing(data, claim)}"
        return _Test({**describe(None), "note": note}, 1.0, None)

    test = _test_bounds(bounds)
    holds = _holds_in_each(by_run) if runs else _holds_in_runs(pooled)
    row = test.row
    row["runs"], row["runs_holding"] = len(holds), int(holds.sum())
    row["failing_runs"] = " ".join(str(run) for run in holds.index[~holds])
    row["holding_low"], row["holding_high"] = clopper_pearson(row["runs_holding"], row["runs"])

    single_run = len(runs) == 1 if runs else row["scope"] == "episodes only"
    unmeasured = sum(not of_run for of_run in by_run.values())
    if single_run and set(claim.agents) & set(trained):
        test.void("one run cannot settle a claim about an architecture.")
    elif unmeasured and row["verdict"] == "supported":
        test.void(f"{unmeasured} of the {len(runs)} runs have no result.")
    return test


def _test_bounds(bounds: list[_Bound]) -> _Test:
    """Tests whether all bounds hold. Support needs every bound, so the weakest decides. Any one
    bound can contradict the claim, so that side has Bonferroni's correction."""
    weakest = max(bounds, key=lambda bound: (bound.p_for(), -bound.leads().mean()))
    worst = min(bounds, key=lambda bound: (bound.p_against(), bound.leads().mean()))
    p_for, p_against = weakest.p_for(), min(1.0, worst.p_against() * len(bounds))
    deciding, verdict = (worst, "contradicted") if p_against < p_for else (weakest, "supported")
    row: ClaimRow = {**describe(deciding.estimate), "verdict": verdict, "note": None}
    row["level"], row["within"] = deciding.level, label(deciding.within)
    return _Test(row, min(p_for, p_against), deciding)


def _bounds(data: Measurements, claim: Claim, within: Point) -> list[_Bound]:
    """Returns the claim's bounds at each level and cue, or none if any was not measured."""
    forms = [(claim, within)]
    if "cue" in claim.each:
        levels = data.levels_of(claim.agent, claim.source)
        cues = {cue for at in levels for cue in data.cues(claim.agent, claim.source, at.level)}
        forms = [(_for_cue(claim, cue), {"cue": cue, **within}) for cue in sorted(cues)]
    bounds = []
    for form, case in forms:
        for level, estimate in estimate_quantity(data, form).items():
            if estimate is None:
                return []
            if claim.above is not None:
                bounds.append(_Bound(level, estimate, claim.above, above=True, within=case))
            if claim.below is not None:
                bounds.append(_Bound(level, estimate, claim.below, above=False, within=case))
    return bounds


def _for_cue(claim: Claim, cue: str) -> Claim:
    minus = claim.minus and claim.minus.model_copy(update={"cue": cue})
    return claim.model_copy(update={"cue": cue, "minus": minus})


def _holds_in_runs(bounds: list[_Bound]) -> pd.Series:
    """Returns, by seed, whether all bounds hold. No interval on a mean shows a rare collapse."""
    holds = pd.DataFrame([pd.Series(bound.leads() > 0, bound.estimate.seeds) for bound in bounds])
    return holds.eq(True).all()


def _holds_in_each(by_run: dict[int, list[_Bound]]) -> pd.Series:
    """Returns, by seed, whether the run has bounds of its own and all of them hold."""
    leads = {run: [bound.leads().mean() for bound in bounds] for run, bounds in by_run.items()}
    return pd.Series({run: min(of_run, default=0) > 0 for run, of_run in leads.items()})


def _what_would_settle(bound: _Bound, family_size: int) -> str:
    """Advises on more runs, assuming today's mean and spread and Holm's strictest level."""
    alpha = 2 * ALPHA / family_size
    lead, runs = bound.leads().mean(), len(bound.leads())
    side = 0 if (lead > 0) == bound.above else 1  # the end of the interval nearer the threshold
    lean = f"the data lean {'towards' if lead > 0 else 'against'} it"
    if bound.estimate.counts_runs:
        return f"{lean}, but a count of runs needs more of them."
    if abs(lead) <= bound.estimate.sampling(alpha)[side] or "run" in bound.within:
        return (
            "too near the threshold for more runs to settle it; it needs more distinct test cases."
        )
    for more in range(runs + 1, _MOST_RUNS + 1):
        if runs > 1 and bound.estimate.half_widths(alpha, more)[side] < abs(lead):
            return f"{lean}; at this mean and spread, about {more} runs would settle it."
    return f"{lean}, but at this mean and spread {_MOST_RUNS} runs would not settle it."


def _why_missing(data: Measurements, claim: Claim) -> str:
    if claim.metric == HORIZON.name and wipe_periods(data, claim.agent, claim.source):
        return NO_COST
    for agent in claim.agents:
        if claim.is_history and not data.history(agent):
            return data.histories[agent].note if agent in data.histories else NO_STATE
        if level := data.missing(agent, claim.source, claim.where):
            return str(level.unavailable)
    return f"no run has a value of {claim.metric} for this level and cue."
