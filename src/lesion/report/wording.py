"""Numbers and lists as the report writes them."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from lesion.study.claims import Claim, Gap
from lesion.study.conditions import CONTROL, RATES
from lesion.study.fields import as_list
from lesion.study.sweeps import spell

_RATES = {*RATES, "success_change", "share"}


def number(value: float, metric: str = "") -> str:
    """A rate in percent, anything else to three figures."""
    if pd.isna(value):
        return "n/a"
    size = abs(value)
    places = 0 if size >= 100 else 1 if size >= 10 or metric in ("horizon", "radius") else 3
    text = f"{100 * value:.1f}" if metric in _RATES else f"{value:,.{places}f}"
    return text.replace("-", "−") if float(text.replace(",", "")) else text.lstrip("-")


def with_interval(row: Any, metric: str = "") -> str:
    if pd.isna(row.estimate):
        return "n/a"
    value, low, high = (number(x, metric) for x in (row.estimate, row.low, row.high))
    return f"{value}{unit(metric)} [{low},\u00a0{high}]{'†' * (row.scope == 'episodes only')}"


def unit(metric: str) -> str:
    return "%" if metric in _RATES else ""


def p_value(value: float) -> str:
    return "<\u00a00.001" if value < 0.001 else f"{value:.3f}"


def listing(items: Sequence[str], word: str = "and") -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} {word} {items[-1]}"


def code(name: str) -> str:
    """Marks a name for the template to set in type, so that an agent `none` is not the word."""
    return f"\ue000{name}\ue001"


def names(items: Iterable[str]) -> str:
    return listing([code(item) for item in items])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def settings_text(settings: Any) -> str:
    if isinstance(settings, dict):
        pairs = (f"{key}: {_nested(value)}" for key, value in settings.items())
        return ", ".join(pairs)
    return (
        ", ".join(map(_nested, settings)) if isinstance(settings, list | tuple) else spell(settings)
    )


def claim_text(claim: Claim) -> str:
    subject = _gap_text(claim)
    if claim.minus:
        subject = f"({subject}) minus ({_gap_text(claim.minus)})"
    bounds = [
        f"{side} {value * (100 if unit(claim.metric) else 1):g}{unit(claim.metric)}"
        for side, value in (("above", claim.above), ("below", claim.below))
        if value is not None
    ]
    return f"{subject} is {' and '.join(bounds).replace('-', '−')}"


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
