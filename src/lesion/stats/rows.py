"""What statistics write: the rows of the result tables, and the facts beside them."""

from typing import Any, NotRequired, TypedDict

from lesion.errors import Cause
from lesion.files import Record
from lesion.results.records import Environment, LevelRecord, Source
from lesion.stats.estimate import Estimate

Levels = dict[str, list[LevelRecord]]
"""For each agent, every level of every condition and analysis."""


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
    """Of `estimates.csv`, `analyses.csv` and `by_cue.csv`."""

    agent: str
    source: str
    """The condition or analysis."""
    level: str
    metric: str
    cue: NotRequired[str]
    missing: NotRequired[int | None]
    note: NotRequired[str]


class RunRow(TypedDict):
    """Of `per_run.csv`."""

    agent: str
    source: str
    level: str
    cue: str
    metric: str
    run: int
    value: float


class VerdictRow(Summary):
    """Of `verdicts.csv` and `reliance.csv`, after the columns that name the row."""

    verdict: str
    note: str
    slight: bool


class ClaimRow(Summary, total=False):
    """Of `claims.csv`."""

    claim: str
    verdict: str
    p_adjusted: float
    registered: bool
    standing: str
    """A `Status`."""
    level: str
    runs_holding: int
    holding_low: float
    holding_high: float
    note: str | None
    primary: bool
    within: str
    """For a claim about each cue or run, those of the estimate."""
    failing_runs: str
    """The seeds of those in which it does not hold, with spaces between."""


class PublishedRow(Summary):
    """Of `published.csv`."""

    figure: str
    level: str
    metric: str
    published: float
    published_low: float | None
    published_high: float | None
    comparison: str
    note: str


class ComparisonRow(Summary, total=False):
    """Of `comparison.csv`."""

    measure: str
    agent: str
    task: str
    """The variant; empty for an aggregate over all."""
    versus: str
    threshold: float
    note: str


def describe(estimate: Estimate | None) -> Summary:
    """An estimate with its 95% interval. One run's interval is over episodes only."""
    if estimate is None:
        return Summary(estimate=None, low=None, high=None, runs=0, episodes=0, scope=None)
    (low, high), runs = estimate.interval(), len(estimate.per_run)
    scope = "runs" if estimate.counts_runs else "runs and episodes" if runs > 1 else "episodes only"
    count = round(estimate.episodes)
    return Summary(
        estimate=estimate.value, low=low, high=high, runs=runs, episodes=count, scope=scope
    )


class Caveat(Record):
    """What a reader must know of one agent's results."""

    agent: str
    text: str
    """A sentence about "it", in lower case."""
    on_score: bool
    """It bears on the plain score too, and so stands in that row's note."""


class Unlearned(Record):
    """An agent at its task's trivial `baseline`."""

    baseline: dict[str, float]
    in_return: bool
    """It is ahead in return at least."""
    unfit: bool
    """It is a baseline by design: it lacks the others' memory, or its window is too short."""


class VerdictDetail(Record):
    """What the report must know of a verdict, besides its row."""

    in_points: bool
    """The effect is a difference of rates."""
    cause: Cause


class StudyFacts(Record):
    """A study's `levels.json`"""

    agents: Levels
    sources: dict[str, Source]
    unlearned: dict[str, Unlearned]
    caveats: list[Caveat]
    details: dict[str, list[VerdictDetail]]
    """For `verdicts`, `reliance` and `variables`, in the order of their rows."""
    out_of_reach: dict[str, float]
    """By agent, the largest of its runs' shares; and so is `cut`."""
    cut: dict[str, float]
    unrepeatable: dict[str, str]
    exhibits: dict[str, dict[str, Any]]
    """By `agent/run` and analysis."""
    environments: dict[str, Environment] = {}
    origins: dict[str, str] = {}
    """As `Measurements` takes them."""
    compared: bool = False
    """Whether the report is to compare the agents over tasks or swept settings."""
