"""Published figures beside ours."""

import pandas as pd

from lesion.stats.measurements import Measurements
from lesion.stats.summary import describe
from lesion.study.claims import Published

COLUMNS = [
    *("figure", "level", "metric", "published", "published_low", "published_high"),
    *("estimate", "low", "high", "runs", "episodes", "scope", "comparison", "note"),
]


def compare(data: Measurements, figures: dict[str, Published]) -> pd.DataFrame:
    rows = []
    for name, figure in figures.items():
        low, high = figure.interval or (None, None)
        theirs = {"published": figure.value, "published_low": low, "published_high": high}
        for level, estimate in data.quantity(figure).items():
            ours = describe(estimate)
            key = {"figure": name, "level": level, "metric": figure.metric, "note": figure.note}
            rows.append({**key, **theirs, **ours, "comparison": _comparison(figure, ours)})
    return pd.DataFrame(rows, columns=COLUMNS)


def _comparison(figure: Published, ours: dict[str, float]) -> str:
    if not ours["runs"]:
        return "not measured"
    low, high = figure.interval or (figure.value, figure.value)
    if ours["low"] > high + 1e-9:
        return "ours is higher"
    if ours["high"] < low - 1e-9:
        return "ours is lower"
    inside = ours["low"] - 1e-9 <= figure.value <= ours["high"] + 1e-9
    return "compatible" if inside or low <= ours["estimate"] <= high else "overlaps"
