"""The tables of estimates: one row per agent, level and metric, and the same run by run."""

from pathlib import Path
from typing import Any

import pandas as pd

from lesion.stats.estimate import Estimate
from lesion.stats.measurements import Measurements, swept_column
from lesion.study.sweeps import spell

Row = dict[str, Any]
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
    return {
        "estimate": estimate.value,
        "low": low,
        "high": high,
        "runs": runs,
        "episodes": round(estimate.episodes),
        "scope": "runs and episodes" if runs > 1 else "episodes only",
    }


def summarise(data: Measurements, kind: str, test_size: int) -> tuple[pd.DataFrame, list[Row]]:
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
    return pd.DataFrame(rows, columns=columns), per_run


def write_csv(path: Path, table: pd.DataFrame) -> None:
    table.to_csv(path, index=False, float_format="%.6g", lineterminator="\n")


def _runs(row: Row, source: str, estimate: Estimate) -> list[Row]:
    key = {"agent": row["agent"], "source": source, "level": row["level"], "metric": row["metric"]}
    values = zip(estimate.seeds, estimate.per_run, strict=True)
    return [{**key, "run": run, "value": value} for run, value in values]
