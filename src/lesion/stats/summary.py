"""The tables of estimates: one row per agent, level and metric, and the same run by run."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import pandas as pd

from lesion.stats.estimate import Estimate
from lesion.stats.measurements import Measurements, swept_column
from lesion.study.sweeps import spell

Row = dict[str, Any]
_BY_CUE, _MOST_CUES = ("success", "p_correct"), 8
_CUE_KEYS = ("agent", "source", "level", "cue", "metric")
_FIRST = ["metric", "estimate", "low", "high", "runs", "episodes"]


def describe(estimate: Estimate | None) -> Row:
    """The columns that every table gives an estimate. One run's interval is over episodes only."""
    if estimate is None:
        return {
            "estimate": None,
            "low": None,
            "high": None,
            "runs": 0,
            "episodes": 0,
            "scope": None,
        }
    low, high = estimate.interval()
    runs = len(estimate.per_run)
    scope = "runs and episodes" if runs > 1 else "episodes only"
    return {
        "estimate": estimate.value,
        "low": low,
        "high": high,
        "runs": runs,
        "episodes": round(estimate.episodes),
        "scope": "runs" if estimate.counts_runs else scope,
    }


def summarise(
    data: Measurements, kind: str, test_size: int, further: Iterable[Row] = ()
) -> tuple[pd.DataFrame, list[Row]]:
    """The table of all conditions, or of all analyses, and its values run by run."""
    rows: list[Row] = []
    per_run: list[Row] = []
    swept: dict[str, None] = {}
    for agent, entries in data.levels.items():
        for entry in (entry for entry in entries if entry["kind"] == kind):
            values = {swept_column(key): spell(value) for key, value in entry["swept"].items()}
            swept |= dict.fromkeys(values)
            key = {"agent": agent, kind: entry["name"], "level": entry["level"], **values}
            if entry["unavailable"]:
                note = f"n/a: {entry['unavailable']}"
                rows.append({**key, "metric": "n/a", **describe(None), "note": note})
                continue
            for metric in data.metrics(agent, entry["name"], entry["level"]):
                if estimate := data.estimate(agent, entry["name"], entry["level"], metric):
                    row = {**key, "metric": metric, **describe(estimate)}
                    counted = kind == "condition" and metric != "smin"
                    rows.append(
                        {**row, "missing": test_size - row["episodes"] if counted else None}
                    )
                    per_run += _runs(row, entry["name"], estimate)
    columns = ["agent", kind, *_FIRST, *swept, "level", "missing", "scope", "note"]
    return pd.DataFrame([*rows, *further], columns=columns), per_run


def summarise_by_cue(data: Measurements) -> tuple[pd.DataFrame, list[Row]]:
    """Choices and analyses for each cue apart, unless the cue has too many values."""
    rows: list[Row] = []
    per_run: list[Row] = []
    for agent, entries in data.levels.items():
        for entry in (entry for entry in entries if not entry["unavailable"]):
            key = (agent, entry["name"], entry["level"])
            cues = data.cues(*key)
            metrics = _BY_CUE if entry["kind"] == "condition" else data.metrics(*key)
            for cue, metric in product(cues if len(cues) <= _MOST_CUES else [], metrics):
                if estimate := data.estimate(*key, metric, cue):
                    names = dict(zip(_CUE_KEYS, (*key, cue, metric), strict=True))
                    rows.append({**names, **describe(estimate)})
                    per_run += _runs(names, entry["name"], estimate)
    return pd.DataFrame(rows, columns=[*_CUE_KEYS, *_FIRST[1:], "scope"]), per_run


def _runs(row: Row, source: str, estimate: Estimate) -> list[Row]:
    key = {"agent": row["agent"], "source": source, "level": row["level"]}
    key |= {"cue": row.get("cue", ""), "metric": row["metric"]}
    values = zip(estimate.seeds, estimate.per_run, strict=True)
    return [{**key, "run": run, "value": value} for run, value in values]
