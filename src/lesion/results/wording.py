"""Numbers and lists as the report writes them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import floor, log10
from typing import Any

import pandas as pd

from lesion.study.claims import Claim, Gap, Status
from lesion.study.conditions import CONTROL, spell
from lesion.study.fields import as_list
from lesion.study.metrics import RETURN, Metric
from lesion.study.secrets import without_digests

_NUMBER, _MOST_PARTS, _NOISE = Metric(""), 8, 1e-9


def number(value: float, metric: Metric = _NUMBER) -> str:
    """A share in percent, anything else to about three figures; without its unit."""
    if pd.isna(value):
        return "n/a"
    text = f"{100 * value:.1f}" if metric.unit == "%" else f"{value:,.{_places(value, metric)}f}"
    return text.replace("-", "−") if float(text.replace(",", "")) else text.lstrip("-")


def _places(value: float, metric: Metric) -> int:
    size = abs(value)
    return 0 if size >= 100 else min(1, metric.decimals) if size >= 10 else metric.decimals


def with_interval(row: Any, metric: Metric = _NUMBER) -> str:
    """A table's row as `estimate [low, high]`, with † if the interval covers episodes only."""
    if pd.isna(row.estimate):
        return "n/a"
    metric = _fitting(metric, max(abs(row.low), abs(row.high)))
    places = _places(row.estimate, metric)  # no finer at an end, unless that would read as 0
    value, low, high = (
        number(x, replace(metric, decimals=places) if round(x, places) or not x else metric)
        for x in (row.estimate, row.low, row.high)
    )
    return f"{value}{unit(metric)} [{low},\u00a0{high}]{'†' * (row.scope == 'episodes only')}"


def value(amount: float, metric: Metric) -> str:
    """With its unit, and a share in whole percent, unless that would round it to 0 or 100."""
    metric = _fitting(metric, abs(amount))
    if metric.unit != "%" and 1 <= abs(amount) < 10:
        metric = replace(metric, decimals=min(2, metric.decimals))
    whole = metric.unit == "%" and not (0 < amount <= 0.005 or 0.995 <= amount < 0.9995)
    return (
        f"{round(100 * amount)}%".replace("-", "−")
        if whole
        else number(amount, metric) + unit(metric)
    )


def _fitting(metric: Metric, size: float) -> Metric:
    """With the decimals that a task of tiny rewards takes."""
    tiny = metric.name in (RETURN.name, f"{RETURN.name}_change") and _NOISE < size < 0.01
    return replace(metric, decimals=2 - floor(log10(size))) if tiny else metric


def capitalised(text: str) -> str:
    """With its first letter in capitals, unless it starts with a name such as mLSTM."""
    return text if re.match(r"\w+[A-Z]", text) else text[:1].upper() + text[1:]


def unit(metric: Metric) -> str:
    """What follows a value."""
    return metric.unit if metric.unit in ("", "%") else f"\u00a0{metric.unit}"


def as_given(value: float, metric: Metric) -> str:
    """A threshold or a published value with the digits that it has, and without its unit."""
    return f"{value * (100 if metric.unit == '%' else 1):g}".replace("-", "−")


def from_backticks(text: str) -> str:
    """A part's own sentence, with each `name` marked as code."""
    return re.sub("`([^`]+)`", lambda found: called(found[1]), text)


def called(name: str) -> str:
    """As code; but `lesion examine` names its one agent just that."""
    return "the agent" if name == "agent" else code(name)


def sentences(texts: Iterable[str]) -> list[str]:
    """A part's findings or notes, of which there may be just one."""
    own = [texts] if isinstance(texts, str) else texts
    return [capitalised(from_backticks(text)) for text in own]


def p_value(value: float) -> str:
    """To three decimals."""
    return "<\u00a00.001" if value < 0.001 else f"{value:.3f}"


def listing(items: Sequence[str], word: str = "and") -> str:
    """As in "a, b and c"."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {word} {items[-1]}"


def code(name: str) -> str:
    """Marks a name for the template to set in type, so that an agent `none` is not the word."""
    return f"\ue000{name}\ue001"


def plain(text: str) -> str:
    """Without the marks of `code`."""
    return re.sub("[\ue000\ue001]", "", text)


def names(items: Iterable[str], word: str = "and") -> str:
    """A listing, with each item set as code."""
    return listing([code(item) for item in items], word)


def part_names(items: Sequence[str]) -> str:
    """As in "channels 0, 1 and 2". Of many, the first few and a count."""
    if len(items) > 1 and all(item.startswith("channel ") for item in items):
        return "channels " + part_names([item.removeprefix("channel ") for item in items])
    more = len(items) - _MOST_PARTS
    return listing([*items[:_MOST_PARTS], f"{more} more"] if more > 1 else items)


def counted(count: int, noun: str) -> str:
    """As in "1 run" and "1,000 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def settings_text(settings: Any) -> str:
    """Nested settings on one line, much as in YAML."""
    if isinstance(settings, dict):
        pairs = (f"{key}: {_nested(own)}" for key, own in settings.items())
        return ", ".join(pairs)
    if isinstance(settings, list | tuple):
        return ", ".join(map(_nested, settings))
    return without_digests(spell(settings))


def claim_text(claim: Claim, metric: Metric) -> str:
    """As in "success of gru less that of none is above 30%"."""
    subject = _gap_text(claim)
    if claim.minus:
        subject = f"({subject}) minus ({_gap_text(claim.minus)})"
    bounds = [
        f"{side} {as_given(value, metric)}{unit(metric)}"
        for side, value in (("above", claim.above), ("below", claim.below))
        if value is not None
    ]
    each = f", for each {' and '.join(dict.fromkeys(claim.each))}" if claim.each else ""
    return f"{subject} is {' and '.join(bounds)}{each}"


def _gap_text(gap: Gap) -> str:
    text = f"{gap.metric} of {gap.agent}"
    text += f" less that of {gap.versus}" if gap.versus else ""
    text += f" under {gap.source}" if gap.source != CONTROL else ""
    where = [f"{key} {', '.join(map(spell, as_list(value)))}" for key, value in gap.where.items()]
    where += [f"cue {gap.cue}"] if gap.cue else []
    return f"{text} ({'; '.join(where)})" if where else text


def _nested(value: Any) -> str:
    brackets = "{}" if isinstance(value, dict) else "[]" if isinstance(value, list | tuple) else ""
    return f"{brackets[:1]}{settings_text(value)}{brackets[1:]}"


def marked(text: str, status: str) -> str:
    """What is said of a claim or a finding, with its status unless that is `registered`."""
    return text if status == Status.REGISTERED else f"{text} ({status})"
