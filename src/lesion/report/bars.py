"""The small bar charts on the report's first page. A gap, in a claim, is one agent's metric or its
difference from another's. A trivial policy is a baseline that takes no learning."""

from typing import Any, NamedTuple

from lesion.report.claims import claim_row, claimed_levels
from lesion.results.labels import level_text
from lesion.results.study import Results
from lesion.results.wording import value
from lesion.study.claims import Gap
from lesion.study.conditions import CONTROL
from lesion.study.metrics import CHANGE_OF, Metric
from lesion.study.model import Study

_MOST_FOR_CLAIMS = 4  # bars in a chart of claims


class Bar(NamedTuple):
    """One estimate to draw. All places are shares of the axis."""

    label: str
    text: str
    ends: list[float]
    """The bar's start, its value, and the two ends of its interval."""
    trivial: float | None
    """The place of the best trivial policy's score."""


class _Term(NamedTuple):
    """What tells one bar of a claim from the others."""

    agent: str
    experiment: str
    level: str


def bars(rows: list[tuple[str, Any]], metric: Metric, results: Results | None = None) -> list[Bar]:
    """Returns a bar for each label and row of estimates; a single row gets none. With `results`,
    a control's bar shows the trivial baseline. Other conditions may have changed the task."""
    if len(rows) < 2:
        return []
    trivial = _trivial_scores(results, metric) if results else {}
    marks = [
        trivial.get(row.agent) if trivial and row.source == CONTROL else None for _, row in rows
    ]
    ends = [end for _, row in rows for end in (row.low, row.high)] + list(filter(None, marks))
    low, high = (0, 1) if metric.is_rate else (min(0, *ends), max(0, *ends))
    start = 0.0
    if high == 0:  # the scores are costs, and a longer bar should still be the better one
        start = low = 1.1 * low

    def place(score: float) -> float:
        return (score - low) / ((high - low) or 1)

    return [
        Bar(
            label,
            value(row.estimate, metric),
            [place(score) for score in (start, row.estimate, row.low, row.high)],
            None if mark is None else place(mark),
        )
        for (label, row), mark in zip(rows, marks, strict=True)
    ]


def claim_bars(study: Study, results: Results, claims: list[str]) -> list[Bar]:
    """Returns bars for what the claims compare, as far as that is on the scale of the first."""
    first = study.claims[claims[0]]
    metric = results.metric(CHANGE_OF.get(first.metric, first.metric), first.source)
    rows: dict[_Term, Any] = {}
    for name in claims:
        claim = study.claims[name]
        if CHANGE_OF.get(claim.metric, claim.metric) != metric.name:
            continue
        if not (claim.versus or claim.minus or rows):  # a lone score gets its control beside it
            rows |= _rows_of(results, Gap(agent=claim.agent), "", metric)
        for gap in claim.gaps:
            rows |= _rows_of(results, gap, claim_row(results, name).level, metric)
    labels = _short_labels(list(rows)[:_MOST_FOR_CLAIMS])
    return bars(list(zip(labels, rows.values(), strict=False)), metric, results)


def _rows_of(results: Results, gap: Gap, deciding: str, metric: Metric) -> dict[_Term, Any]:
    """Returns the estimate of each of the gap's agents, at the level that decided the claim."""
    rows = {}
    for agent in filter(None, (gap.agent, gap.versus)):
        levels = claimed_levels(results, gap, agent)
        if not levels:
            continue
        level = next((level for level in levels if level.level == deciding), levels[0])
        swept = level_text(level.swept)
        if level.kind == "condition" and level.do is None and swept:  # it only changes the task
            name = f"the worst {' and '.join(level.swept)}" if len(levels) > 1 else swept
        else:
            name = results.label(gap.source)
            name = f"{name}, {swept}" if len(levels) > 1 else name
        wanted = {"agent": agent, "source": gap.source, "level": level.level}
        for row in results.find(cue=gap.cue, metric=metric.name, **wanted).itertuples():
            rows[_Term(agent, name, swept)] = row
    return rows


def _short_labels(terms: list[_Term]) -> list[str]:
    """Labels each term by only what tells it from the others."""
    differing = [field for field in _Term._fields if len({getattr(t, field) for t in terms}) > 1]
    shown = [field for field in differing if field != "level"]
    if len({(term.agent, term.experiment) for term in terms}) < len(terms):
        shown = differing  # nothing but the level tells two bars apart
    texts = [[getattr(term, field) for field in shown or ["agent"]] for term in terms]
    phrases = [", ".join(filter(None, parts)).split(", ") for parts in texts]
    common = set.intersection(*map(set, phrases)) if phrases else set()
    return [", ".join([p for p in label if p not in common] or label) for label in phrases]


def _trivial_scores(results: Results, metric: Metric) -> dict[str, float]:
    """Returns the best trivial policy's score on each agent's task, if the audit has the metric."""
    return {
        agent: audit.trivial[metric.name].value
        for variant, audit in results.audit.variants.items()
        for agent in results.agents_under(variant)
        if metric.name in audit.trivial
    }
