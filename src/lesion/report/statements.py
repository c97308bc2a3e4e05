"""Claims in words, each put as its verdict allows."""

import re
from typing import Any

from lesion.results.labels import level_text
from lesion.results.study import Results
from lesion.results.wording import as_given, capitalised, code, marked, unit, with_interval
from lesion.study.claims import Claim, Gap
from lesion.study.conditions import CONTROL, matches
from lesion.study.metrics import CHANGE_OF
from lesion.study.model import Study

_OPENING = re.compile(r"^(The|An?|Its?|Each|Every|No|One)(?= [a-z]| [A-Z]\w)")


def claim_row(results: Results, name: str) -> Any:
    """Its row of `claims.csv`."""
    return next(results.find("claims", claim=name).itertuples())


def claimed_levels(results: Results, gap: Gap, agent: str) -> list[Any]:
    """Those of its condition or analysis that it is about."""
    own = (entry for entry in results.facts.agents[agent] if entry.name == gap.source)
    return [entry for entry in own if matches(entry.settings, gap.where)]


def statement(
    results: Results, study: Study, name: str, why: bool = True, with_status: bool = True
) -> str:
    """The claim as a sentence that holds: affirmed, denied, or left open and then perhaps `why`.
    `with_status`, it says so if the claim is not as it was registered."""
    claim, row = study.claims[name], claim_row(results, name)
    says = _OPENING.sub(lambda word: word[0].lower(), claim.says.strip().rstrip(".!"))
    text = says or _plainly(results, claim)
    if with_status:
        text = marked(text, row.standing)
    if row.verdict == "supported":
        return f"{capitalised(text)}."
    if not row.runs:
        return f"It could not be tested whether {text}."
    if row.verdict != "contradicted":
        bounds = (bound for bound in (claim.above, claim.below) if bound is not None)
        close = any(row.low <= bound <= row.high for bound in bounds)
        return f"It is not settled whether {text}" + (f": {row.note}" if why and not close else ".")
    if "run" in claim.each and 0 < row.runs_holding < row.runs:
        return f"It holds in only {row.runs_holding:.0f} of {row.runs} runs that {text}."
    return f"{'At this scale, it' if study.scaled_down else 'It'} is not so that {text}."


def claim_number(results: Results, claim: Claim, row: Any, labelled: bool = False) -> str:
    """Its estimate, with a word on what that is; if `labelled`, on its condition too."""
    if not row.runs:
        return ""
    metric, levels = (
        results.metric(claim.metric, claim.source),
        claimed_levels(results, claim, claim.agent),
    )
    amount = with_interval(row, metric)
    if claim.versus or claim.minus or claim.metric in CHANGE_OF:
        amount = amount.replace("%", " points")
    text = f"{metric.label} {amount}"
    if claim.versus or claim.minus:
        lead = "the lead in " * bool(claim.versus and claim.minus)
        text = f"{lead}{metric.label} differs by {amount}"
    elif labelled and claim.condition and levels[0].do:
        text += f" with {results.label(claim.source)}"
    # The test picks this case by its p, so its estimate need not be the extreme one.
    case = [level_text(one.swept) for one in levels if one.level == row.level and levels[1:]]
    case += [row.within.replace("=", " ")] * bool(row.within)
    return text + f" in the deciding case ({', '.join(case)})" * bool(case)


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
    every = " at every level" * (len(claimed_levels(results, claim, claim.agent)) > 1)
    return f"{subject} is {' and '.join(bounds)}{every}{each}"


def _gap(results: Results, gap: Gap) -> str:
    label = results.metric(gap.metric, gap.source).label
    text = f"the {label} of {code(gap.agent)}"
    if gap.versus:
        text = f"the lead in {label} of {code(gap.agent)} over {code(gap.versus)}"
    if gap.source != CONTROL:
        text += f" {'by' if gap.analysis else 'with'} {results.label(gap.source)}"
    where = level_text(gap.where | ({"cue": gap.cue} if gap.cue else {}))
    return f"{text} ({where})" if where else text
