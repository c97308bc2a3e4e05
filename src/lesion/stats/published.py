"""`published.csv`: the figures of a source beside ours."""

import pandas as pd

from lesion.stats.estimate import Estimate
from lesion.stats.measurements import Measurements
from lesion.stats.quantities import estimate_quantity
from lesion.stats.rows import describe
from lesion.study.claims import Published

_COLUMNS = [
    *("figure", "level", "metric", "published", "published_low", "published_high"),
    *("estimate", "low", "high", "runs", "episodes", "scope", "comparison", "note", "size"),
]
_ROUNDING = 1e-9


def compare_published(data: Measurements, figures: dict[str, Published]) -> pd.DataFrame:
    """Returns a row for each published figure and level, with our estimate and how they compare."""
    rows = []
    for name, figure in figures.items():
        low, high = figure.interval or (None, None)
        published = {"published": figure.value, "published_low": low, "published_high": high}
        for level, ours in estimate_quantity(data, figure).items():
            row = {"figure": name, "level": level, "metric": figure.metric, "note": figure.note}
            comparison = _comparison(figure, ours) if ours else "not measured"
            judged = {"comparison": comparison, "size": _size(figure, ours) if ours else ""}
            rows.append({**row, **published, **describe(ours), **judged})
    return pd.DataFrame(rows, columns=_COLUMNS)


def _size(figure: Published, ours: Estimate) -> str:
    """Returns `agrees` if all of our interval lies within the tolerance of the published figure,
    `differs` if none of it does, and else `unclear`."""
    low, high = figure.interval or (figure.value, figure.value)
    low, high = low - figure.margin - _ROUNDING, high + figure.margin + _ROUNDING
    our_low, our_high = ours.interval()
    if low <= our_low and our_high <= high:
        return "agrees"
    return "differs" if our_high < low or high < our_low else "unclear"


def _comparison(figure: Published, ours: Estimate) -> str:
    """Returns how ours compares: higher or lower if the intervals are apart, `compatible` if either
    value lies in the other's interval, and else `overlaps`."""
    low, high = figure.interval or (figure.value, figure.value)
    our_low, our_high = ours.interval()
    if our_low > high + _ROUNDING:
        return "ours is higher"
    if our_high < low - _ROUNDING:
        return "ours is lower"
    theirs_in_ours = our_low - _ROUNDING <= figure.value <= our_high + _ROUNDING
    return "compatible" if theirs_in_ours or low <= ours.value <= high else "overlaps"
