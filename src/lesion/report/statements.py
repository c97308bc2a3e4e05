"""Claims in words, each put as its verdict allows."""

from typing import Any

from lesion.report.labels import level_text
from lesion.report.results import Results
from lesion.report.wording import as_given, capitalised, code, unit, with_interval
from lesion.study.claims import Claim, Gap
from lesion.study.conditions import CONTROL
from lesion.study.model import Study


def claim_row(results: Results, name: str) -> Any:
    """Its row of `claims.csv`."""
    return next(results.find("claims", claim=name).itertuples())


def statement(results: Results, study: Study, name: str) -> str:
    """The claim as a sentence that holds: affirmed, denied or left open."""
    claim, row = study.claims[name], claim_row(results, name)
    text = claim.says.strip().rstrip(".") or _plainly(results, claim)
    if row.verdict == "supported":
        return f"{capitalised(text)}."
    if row.verdict != "contradicted":
        return f"It is not settled whether {text}."
    if "run" in claim.each and 0 < row.runs_holding < row.runs:
        return f"It holds in only {row.runs_holding:.0f} of {row.runs} runs that {text}."
    return f"{'At this scale, it' if study.scaled_down else 'It'} is not so that {text}."


def claim_number(results: Results, claim: Claim, row: Any) -> str:
    """Its estimate, with a word on what that is."""
    if not row.runs:
        return ""
    metric = results.metric(claim.metric, claim.source)
    if claim.versus or claim.minus:
        points = " points" * (metric.unit == "%")
        return f"{metric.label} differs by {with_interval(row, metric).replace('%', points)}"
    return f"{metric.label} {with_interval(row, metric)}"


def _plainly(results: Results, claim: Claim) -> str:
    metric = results.metric(claim.metric, claim.source)
    subject = _gap(results, claim)
    if claim.minus:
        subject += f", less {_gap(results, claim.minus)},"
    points = metric.unit == "%" and (claim.versus or claim.minus or not metric.is_rate)
    bounds = [
        f"{side} {as_given(value, metric)}{' points' if points else unit(metric)}"
        for side, value in (("above", claim.above), ("below", claim.below))
        if value is not None
    ]
    each = f", for each {' and '.join(dict.fromkeys(claim.each))}" if claim.each else ""
    return f"{subject} is {' and '.join(bounds)}{each}"


def _gap(results: Results, gap: Gap) -> str:
    label = results.metric(gap.metric, gap.source).label
    text = f"the {label} of {code(gap.agent)}"
    if gap.versus:
        text = f"the lead in {label} of {code(gap.agent)} over {code(gap.versus)}"
    if gap.source != CONTROL:
        text += f" {'by' if gap.analysis else 'with'} {results.label(gap.source)}"
    where = level_text(gap.where | ({"cue": gap.cue} if gap.cue else {}))
    return f"{text} ({where})" if where else text
