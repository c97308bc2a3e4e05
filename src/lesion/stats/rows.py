"""The rows of the result tables."""

from typing import NotRequired, TypedDict

from lesion.results.findings import Effect
from lesion.stats.estimate import Estimate


class Summary(TypedDict):
    """The columns that every table gives an estimate."""

    estimate: float | None
    low: float | None
    high: float | None
    runs: int
    episodes: int
    scope: str | None
    """What the interval covers: `runs and episodes`, `episodes only`, or for a count `runs`."""


class EstimateRow(Summary):
    """A row of `estimates.csv`, `analyses.csv` or `by_cue.csv`."""

    agent: str
    source: str
    """The name of the condition or analysis."""
    level: str
    metric: str
    cue: NotRequired[str]
    missing: NotRequired[int | None]
    note: NotRequired[str]


class RunRow(TypedDict):
    """A row of `per_run.csv`."""

    agent: str
    source: str
    level: str
    cue: str
    metric: str
    run: int
    value: float


class ClaimRow(Summary, total=False):
    """A row of `claims.csv`."""

    claim: str
    verdict: str
    p_adjusted: float
    registered: bool
    standing: str
    """The value of a `Status`."""
    level: str
    runs_holding: int
    holding_low: float
    holding_high: float
    note: str | None
    primary: bool
    within: str
    """For a claim about each cue or each run, the one that the estimate is of."""
    failing_runs: str
    """The seeds of the runs in which the claim does not hold, with spaces between."""


def describe(estimate: Estimate | None) -> Summary:
    """Returns the columns of an estimate with its 95% interval, or empty ones for None."""
    if estimate is None:
        return Summary(estimate=None, low=None, high=None, runs=0, episodes=0, scope=None)
    low, high = estimate.interval()
    return Summary(
        estimate=estimate.value,
        low=low,
        high=high,
        runs=len(estimate.per_run),
        episodes=round(estimate.episodes),
        scope=estimate.scope,
    )


def as_effect(estimate: Estimate) -> Effect:
    """Returns the estimate for a Finding, to the six digits that the tables have."""
    value, low, high = (float(f"{x:.6g}") for x in (estimate.value, *estimate.interval()))
    return Effect(value, low, high, len(estimate.per_run), round(estimate.episodes), estimate.scope)
