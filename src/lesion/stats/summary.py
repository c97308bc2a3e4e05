"""The tables of estimates: a row for each agent, level and metric, and the same run by run."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import pandas as pd

from lesion.results.records import Kind
from lesion.stats.estimate import Estimate
from lesion.stats.horizon import NO_COST, horizons
from lesion.stats.measurements import Key, Measurements, swept_column
from lesion.stats.rows import EstimateRow, RunRow, describe
from lesion.study.conditions import spell
from lesion.study.metrics import HISTORY, HORIZON, P_CORRECT, SMIN, SUCCESS, WINDOW

_MOST_CUES = 8
_NUMBERS = ["metric", "estimate", "low", "high", "runs", "episodes"]


def estimate_tables(data: Measurements, test_episodes: int) -> dict[str, pd.DataFrame]:
    """Returns the tables `estimates`, `analyses`, `by_cue` and `per_run`."""
    per_run: list[RunRow] = []
    return {
        "estimates": _by_level(data, "condition", test_episodes, per_run),
        "analyses": _by_level(data, "analysis", test_episodes, per_run),
        "by_cue": _by_cue(data, per_run),
        "per_run": pd.DataFrame(per_run),
    }


def _by_level(
    data: Measurements, kind: Kind, test_episodes: int, per_run: list[RunRow]
) -> pd.DataFrame:
    """Returns the table of all conditions or of all analyses, and adds its runs to `per_run`."""
    rows: list[dict[str, Any]] = []
    swept_columns: dict[str, str] = {}
    for agent, levels in data.levels.items():
        for level in (level for level in levels if level.kind == kind):
            key = agent, level.name, level.level
            swept = {swept_column(name): spell(value) for name, value in level.swept.items()}
            if level.unavailable:
                rows.append(
                    {**_row(key, "n/a", None), **swept, "note": f"n/a: {level.unavailable}"}
                )
                swept_columns |= swept
                continue
            for metric in data.metrics(*key):
                if estimate := data.estimate(*key, metric):
                    row = _row(key, metric, estimate)
                    counts_all = kind == "condition" and metric != SMIN.name
                    row["missing"] = test_episodes - row["episodes"] if counts_all else None
                    rows.append({**row, **swept})
                    swept_columns |= swept
                    per_run += _run_rows(row, estimate)
    if kind == "condition":
        rows += map(dict, _horizon_rows(data))
        rows += map(dict, _history_rows(data, per_run))
    columns = ["agent", "source", *_NUMBERS, *swept_columns, "level", "missing", "scope", "note"]
    return pd.DataFrame(rows, columns=columns).rename(columns={"source": kind})


def _by_cue(data: Measurements, per_run: list[RunRow]) -> pd.DataFrame:
    """Returns choices and analyses for each cue apart, unless the cue has too many values."""
    rows: list[EstimateRow] = []
    for agent, levels in data.levels.items():
        for level in levels:
            key = agent, level.name, level.level
            cues = data.cues(*key)
            if level.unavailable or len(cues) > _MOST_CUES:
                continue
            is_condition = level.kind == "condition"
            metrics = [SUCCESS.name, P_CORRECT.name] if is_condition else data.metrics(*key)
            for cue, metric in product(cues, metrics):
                if estimate := data.estimate(*key, metric, cue):
                    rows.append({**_row(key, metric, estimate), "cue": cue})
                    per_run += _run_rows(rows[-1], estimate)
    return pd.DataFrame(rows, columns=["agent", "source", "level", "cue", *_NUMBERS, "scope"])


def _horizon_rows(data: Measurements) -> Iterator[EstimateRow]:
    """Yields the rows of the memory horizon: the period at which resets of the state cost half as
    much as at every step."""
    for agent in data.levels:
        for condition, estimate in horizons(data, agent):
            row = _row((agent, condition, ""), HORIZON.name, estimate)
            yield row if estimate else {**row, "note": f"n/a: {NO_COST}"}


def _history_rows(data: Measurements, per_run: list[RunRow]) -> Iterator[EstimateRow]:
    """Yields the rows of the fewest past steps that suffice, and adds their runs to `per_run`."""
    for agent, history in data.histories.items():
        estimate = data.history(agent)
        row = _row((agent, WINDOW, ""), HISTORY.name, estimate)
        if estimate:
            per_run += _run_rows(row, estimate)
        yield {**row, "note": history.note if estimate else f"n/a: {history.note}"}


def _row(key: Key, metric: str, estimate: Estimate | None) -> EstimateRow:
    agent, source, level = key
    return EstimateRow(agent=agent, source=source, level=level, metric=metric, **describe(estimate))


def _run_rows(row: EstimateRow, estimate: Estimate) -> Iterator[RunRow]:
    for run, value in zip(estimate.seeds, estimate.per_run, strict=True):
        yield RunRow(
            agent=row["agent"],
            source=row["source"],
            level=row["level"],
            cue=row.get("cue", ""),
            metric=row["metric"],
            run=run,
            value=value,
        )
