"""The tables of estimates: one row per agent, level and metric, and the same run by run."""

from collections.abc import Iterable, Iterator
from itertools import product

import pandas as pd

from lesion.stats.estimate import Estimate
from lesion.stats.horizon import NO_COST
from lesion.stats.measurements import Key, Measurements, swept_column
from lesion.stats.rows import EstimateRow, RunRow, describe
from lesion.study.conditions import spell
from lesion.study.metrics import HORIZON, P_CORRECT, SMIN, SUCCESS

_MOST_CUES = 8
_NUMBERS = ["metric", "estimate", "low", "high", "runs", "episodes"]


def summarise(
    data: Measurements, kind: str, test_size: int, further: Iterable[EstimateRow] = ()
) -> tuple[pd.DataFrame, list[RunRow]]:
    """The table of all conditions, or of all analyses, and its values run by run."""
    rows: list[EstimateRow] = []
    per_run: list[RunRow] = []
    swept: list[dict[str, str]] = []
    for agent, entries in data.levels.items():
        for entry in (entry for entry in entries if entry.kind == kind):
            key = agent, entry.name, entry.level
            if entry.unavailable:
                rows.append({**estimate_row(key, "n/a", None), "note": f"n/a: {entry.unavailable}"})
            for metric in () if entry.unavailable else data.metrics(*key):
                if estimate := data.estimate(*key, metric):
                    rows.append(row := estimate_row(key, metric, estimate))
                    counted = kind == "condition" and metric != SMIN.name
                    row["missing"] = test_size - row["episodes"] if counted else None
                    per_run += _runs(row, estimate)
            values = {swept_column(name): spell(value) for name, value in entry.swept.items()}
            swept += [values] * (len(rows) - len(swept))
    names = dict.fromkeys(name for values in swept for name in values)
    columns = ["agent", "source", *_NUMBERS, *names, "level", "missing", "scope", "note"]
    whole = [*({**row, **values} for row, values in zip(rows, swept, strict=True)), *further]
    return pd.DataFrame(whole, columns=columns).rename(columns={"source": kind}), per_run


def summarise_by_cue(data: Measurements) -> tuple[pd.DataFrame, list[RunRow]]:
    """Choices and analyses for each cue apart, unless the cue has too many values."""
    rows: list[EstimateRow] = []
    per_run: list[RunRow] = []
    for agent, entries in data.levels.items():
        for entry in (entry for entry in entries if not entry.unavailable):
            key = agent, entry.name, entry.level
            cues, is_condition = data.cues(*key), entry.kind == "condition"
            metrics = [SUCCESS.name, P_CORRECT.name] if is_condition else data.metrics(*key)
            for cue, metric in product(cues if len(cues) <= _MOST_CUES else [], metrics):
                if estimate := data.estimate(*key, metric, cue):
                    rows.append({**estimate_row(key, metric, estimate), "cue": cue})
                    per_run += _runs(rows[-1], estimate)
    columns = ["agent", "source", "level", "cue", *_NUMBERS, "scope"]
    return pd.DataFrame(rows, columns=columns), per_run


def estimate_row(key: Key, metric: str, estimate: Estimate | None) -> EstimateRow:
    """The row of one metric at one level."""
    agent, source, level = key
    return EstimateRow(agent=agent, source=source, level=level, metric=metric, **describe(estimate))


def _runs(row: EstimateRow, estimate: Estimate) -> Iterator[RunRow]:
    agent, source, level, metric = row["agent"], row["source"], row["level"], row["metric"]
    for run, value in zip(estimate.seeds, estimate.per_run, strict=True):
        cue = row.get("cue", "")
        yield RunRow(
            agent=agent, source=source, level=level, cue=cue, metric=metric, run=run, value=value
        )


def horizons(data: Measurements) -> Iterator[EstimateRow]:
    """A row for each agent and each condition that resets the state at several periods, from 1."""
    for agent, entries in data.levels.items():
        for name in dict.fromkeys(entry.name for entry in entries):
            if data.periods(agent, name):
                row = estimate_row((agent, name, ""), HORIZON.name, data.horizon(agent, name))
                yield row if row["runs"] else {**row, "note": f"n/a: {NO_COST}"}
