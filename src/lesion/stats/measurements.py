"""A study's raw tables, and the estimate of any quantity that can be named in them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lesion.stats import estimate as estimates
from lesion.stats.estimate import Estimate
from lesion.study.claims import Gap, Quantity
from lesion.study.conditions import CONTROL, EPISODE_COLUMNS, STANDARD_METRICS
from lesion.study.sweeps import matches

Key = tuple[str, str, str]
"""An agent, a condition or analysis, and a level."""
Levels = dict[str, list[dict[str, Any]]]
"""For each agent, every level of every condition and analysis."""
ESTIMATE_COLUMNS = ("metric", "estimate", "low", "high", "runs", "episodes", "missing", "scope", "note")


class Measurements:
    def __init__(self, episodes: pa.Table, measures: pa.Table, levels: Levels) -> None:
        self.levels = levels
        swept = {key for entries in levels.values() for entry in entries for key in entry["swept"]}
        taken = {*EPISODE_COLUMNS, *map(swept_column, swept)}
        self._own_metrics = [name for name in episodes.column_names if name not in taken]
        self._rates = {field.name for field in episodes.schema if field.type == pa.bool_()}
        frame = episodes.to_pandas(strings_to_categorical=True)
        numbers = {*self._rates, *self._own_metrics} - {"paired"}
        frame = frame[frame["paired"]].astype(dict.fromkeys(numbers, float))
        self._episodes = dict(iter(frame.groupby(["agent", "condition", "level"], observed=True)))
        self._measures = dict(iter(measures.to_pandas().groupby(["agent", "analysis", "level"])))

    def metrics(self, agent: str, source: str, level: str) -> list[str]:
        if (agent, source, level) in self._measures:
            return list(self._measures[agent, source, level]["metric"].unique())
        changes = source != CONTROL
        standard = [name for name in STANDARD_METRICS if changes or not name.endswith("_change")]
        return [*standard, *self._own_metrics]

    def estimate(self, agent: str, source: str, level: str, metric: str) -> Estimate | None:
        """None where nothing was measured."""
        if (agent, source, level) in self._measures:
            rows = self._measures[agent, source, level]
            return _from_measures(rows[rows["metric"] == metric])
        rows = self._episodes.get((agent, source, level))
        column = "success" if metric == "smin" else metric.removesuffix("_change")
        if rows is None or column not in rows or rows[column].isna().all():
            return None
        if metric == "smin":
            return _smin(rows)
        outcomes = _matrix(rows, column)
        if metric.endswith("_change"):
            return self._change(column, outcomes, _matrix(rows, f"control_{column}"))
        if column in self._rates:
            count = estimates.episode_count(outcomes.to_numpy())
            return _named(estimates.rate(outcomes.mean(axis=1).to_numpy(), count), outcomes.index)
        return _named(estimates.mean(outcomes.to_numpy()), outcomes.index)

    def contrast(self, one: Key, other: Key, metric: str) -> Estimate | None:
        """`one` − `other`, paired by episode where that can be."""
        first, second = (self.estimate(*key, metric) for key in (one, other))
        if first is None or second is None:
            return None
        if one in self._episodes and metric in self._episodes[one] and first.seeds == second.seeds:
            pair = (_matrix(self._episodes[key], metric) for key in (one, other))
            return self._change(metric, *pair)
        return estimates.difference(first, second)

    def quantity(self, quantity: Quantity) -> dict[str, Estimate | None]:
        """The quantity at each level that its `where` keeps."""
        found = self._gap(quantity)
        if quantity.minus is None:
            return found
        others = self._gap(quantity.minus)
        only = next(iter(others.values())) if len(others) == 1 else None
        pairs = {level: (one, others.get(level, only)) for level, one in found.items()}
        return {level: a and b and estimates.difference(a, b) for level, (a, b) in pairs.items()}

    def reason(self, agent: str, source: str) -> str | None:
        """Why a condition or analysis has no result for this agent, if it has none."""
        reasons = [entry["unavailable"] for entry in self.levels[agent] if entry["name"] == source]
        return next(filter(None, reasons), None)

    def _gap(self, gap: Gap) -> dict[str, Estimate | None]:
        source, metric = gap.source, gap.metric
        kept = [
            entry["level"]
            for entry in self.levels[gap.agent]
            if entry["name"] == source and matches(entry["settings"], gap.where)
        ]
        if gap.versus is None:
            return {level: self.estimate(gap.agent, source, level, metric) for level in kept}
        return {
            level: self.contrast((gap.agent, source, level), (gap.versus, source, level), metric)
            for level in kept
        }

    def _change(self, column: str, after: pd.DataFrame, before: pd.DataFrame) -> Estimate | None:
        change = (after - before).dropna(how="all")
        if change.empty:
            return None
        if column not in self._rates:
            return _named(estimates.mean(change.to_numpy()), change.index)
        pair = (table.reindex_like(change).to_numpy() for table in (after, before))
        return _named(estimates.paired_change(*pair), change.index)


def swept_column(key: str) -> str:
    """The column of a swept setting; one named like a standard column gets a prefix."""
    return f"swept_{key}" if key in {*EPISODE_COLUMNS, *ESTIMATE_COLUMNS, "analysis"} else key


def _matrix(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    return rows.pivot(index="run", columns="episode", values=column).dropna(how="all")


def _named(estimate: Estimate, runs: Any) -> Estimate:
    return replace(estimate, seeds=tuple(int(run) for run in runs))


def _smin(rows: pd.DataFrame) -> Estimate | None:
    if rows["cue"].isna().all():
        return None
    by_cue = rows.groupby(["run", "cue"], observed=True)["success"].agg(["mean", "count"])
    worst = by_cue.loc[by_cue["mean"].groupby("run").idxmin()]
    rate = estimates.rate(worst["mean"].to_numpy(), float(worst["count"].mean()))
    return _named(rate, worst.index.get_level_values("run"))


def _from_measures(rows: pd.DataFrame) -> Estimate | None:
    if rows.empty:
        return None
    values, count = rows["value"].to_numpy(), float(rows["count"].mean())
    if rows["spread"].isna().all():
        return _named(estimates.rate(values, count), rows["run"])
    spread = float(np.sqrt((rows["spread"] ** 2).mean()))
    return _named(estimates.mean_of_summaries(values, spread, count), rows["run"])
