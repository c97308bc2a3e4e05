"""A study's raw tables, and the estimate of any metric in them."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any, Self, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lesion.errors import LesionError
from lesion.results.records import ExperimentRecord, LevelRecord, Levels
from lesion.results.witnesses import History
from lesion.stats import estimate as estimates
from lesion.stats.estimate import Estimate
from lesion.stats.outcomes import Outcomes
from lesion.stats.rows import EstimateRow
from lesion.study.conditions import CONTROL, Point, matches
from lesion.study.metrics import (
    CHANGE_OF,
    EPISODE_COLUMNS,
    HISTORY,
    RETURN,
    SMIN,
    SUCCESS,
    Metric,
    metric_column,
)
from lesion.tables import Groups

Key = tuple[str, str, str]
"""An agent, an experiment (a condition or an analysis), and the label of a level."""
_COLUMNS_TO_READ = (
    *("run", "cue", "length", "paired", "edit_changed", "cue_hidden", "choice_changed"),
    *("success", "return", "answered", "control_success", "control_return", "control_answered"),
)
_LEVELS_IN_MEMORY = 4


class _RunMeasure(TypedDict):
    """A row of `measures.parquet`: one number that an analysis measured of one run."""

    run: int
    cue: str
    metric: str
    kind: str
    value: float
    count: float
    spread: float


class Measurements:
    """The conditions' episodes and the analyses' measures, for all agents and runs.

    `origins` gives, for an agent whose runs are the very networks of another agent, that agent.
    `random_returns` gives the mean return of a random policy on each agent's task.
    """

    def __init__(
        self,
        episodes: Groups,
        measures: pa.Table,
        levels: Levels,
        experiments: Mapping[str, ExperimentRecord],
        origins: Mapping[str, str] | None = None,
        random_returns: Mapping[str, float] | None = None,
    ) -> None:
        self.levels, self.experiments = levels, experiments
        self.played = episodes.keys.keys()
        """The keys that have episodes."""
        self.outcomes = lru_cache(_LEVELS_IN_MEMORY)(self._read)
        """Returns the episodes of a key, or None if it has none."""
        self.histories: Mapping[str, History] = {}
        """By agent. They rest on tests of these very data, so they are set afterwards."""
        self._episodes = episodes
        self._random_returns = random_returns or {}
        self._origins = {agent: agent for agent in levels} | dict(origins or {})
        self._further_columns = _further_columns(episodes, levels)
        self._measures: dict[Key, list[_RunMeasure]] = {}
        for row in measures.to_pylist():
            self._measures.setdefault((row["agent"], row["analysis"], row["level"]), []).append(row)

    def runs(self, agent: str) -> list[int]:
        """Returns the agent's seeds, as its first condition has them, which is the control."""
        first = self.levels[agent][0]
        outcomes = self.outcomes((agent, first.name, first.level))
        return outcomes.runs.tolist() if outcomes else []

    def of_runs(self, agent: str, *runs: int) -> Self:
        """Returns a copy with just these runs of the agent, and of all that share its networks."""
        alike = {name for name, origin in self._origins.items() if origin == self._origins[agent]}
        narrowed = copy(self)
        narrowed._measures = {
            key: [row for row in rows if row["run"] in runs or key[0] not in alike]
            for key, rows in self._measures.items()
        }
        narrowed.outcomes = lru_cache(_LEVELS_IN_MEMORY)(
            lambda key: self._read(key, runs if key[0] in alike else ())
        )
        return narrowed

    def same_runs(self, first: Key, second: Key) -> bool:
        """Whether the same networks played both, so that they can be paired run by run."""
        a, b = self.outcomes(first), self.outcomes(second)
        same_origin = self._origins[first[0]] == self._origins[second[0]]
        return bool(same_origin and a and b and np.array_equal(a.runs, b.runs))

    def is_paired(self, *keys: Key | None) -> bool:
        """Whether all of these levels played the very episodes of the control."""
        return not any(level.unpaired for key in keys if key and (level := self.level(key)))

    def levels_of(self, agent: str, experiment: str) -> list[LevelRecord]:
        """Returns the levels of an experiment that were asked of the agent."""
        return [level for level in self.levels[agent] if level.name == experiment]

    def level(self, key: Key) -> LevelRecord | None:
        """Returns the record of a level, or None if it was not asked of the agent."""
        agent, experiment, label = key
        return next((at for at in self.levels_of(agent, experiment) if at.level == label), None)

    def missing(
        self, agent: str, experiment: str, where: Point | None = None
    ) -> LevelRecord | None:
        """Returns the first level that has no result, of those that `where` does not rule out."""
        for level in self.levels_of(agent, experiment):
            wanted = {key: value for key, value in (where or {}).items() if key in level.settings}
            if level.unavailable and matches(level.settings, wanted):
                return level
        return None

    def is_measured(self, key: Key) -> bool:
        """Whether an analysis has measured anything at this level."""
        return bool(self._measures.get(key))

    def metrics(self, agent: str, experiment: str, level: str) -> list[str]:
        """Returns the names of the metrics that the level may have."""
        if rows := self._measures.get((agent, experiment, level)):
            return list(dict.fromkeys(row["metric"] for row in rows))
        changes = CHANGE_OF if experiment != CONTROL else ()
        return [SUCCESS.name, SMIN.name, RETURN.name, *changes, *self._further_columns]

    def cues(self, agent: str, experiment: str, level: str) -> list[str]:
        """Returns the cues for which the level can be estimated apart."""
        if rows := self._measures.get((agent, experiment, level)):
            return sorted({row["cue"] for row in rows} - {""})
        outcomes = self.outcomes((agent, experiment, level))
        return outcomes.cues if outcomes else []

    def estimate(
        self, agent: str, experiment: str, level: str, metric: str, cue: str = ""
    ) -> Estimate | None:
        """Estimates a metric, within its declared bounds. None means that it was not measured."""
        record = self.experiments.get(experiment)
        declared = record.metric(metric) if record else Metric(metric)
        if rows := self._measures.get((agent, experiment, level)):
            rows = [row for row in rows if (row["metric"], row["cue"]) == (metric, cue)]
            estimate = _from_measures(rows, declared) if rows else None
        else:
            key = agent, experiment, level
            outcomes, paired = self.outcomes(key), self.is_paired(key)
            estimate = self._from_episodes(outcomes, metric, cue, paired) if outcomes else None
            if outcomes and estimate and CHANGE_OF.get(metric, metric) == RETURN.name:
                estimate = replace(estimate, undrawn=self._return_at_stake(agent, outcomes))
        if estimate is None:
            return None
        low, high = declared.limits
        if not low - 1e-6 <= estimate.value <= high + 1e-6:
            raise LesionError(
                f"the metric {metric} of {experiment} is {estimate.value:g} for {agent}, but its "
                f"declared bounds are {declared.bounds}."
            )
        limits = max(low, estimate.limits[0]), min(high, estimate.limits[1])
        return replace(estimate, limits=limits, origin=self._origins[agent])

    def history(self, agent: str) -> Estimate | None:
        """Estimates the fewest past steps with which the agent does as well. Its interval also
        covers the shorter windows that were not ruled out."""
        steps = self.histories[agent].steps if agent in self.histories else {}
        runs = [run for run in self.runs(agent) if run in steps]
        control = self.outcomes((agent, CONTROL, ""))
        if not (runs and control):
            return None
        least, found = np.array([steps[run] for run in runs], float).T
        return Estimate(
            found,
            control.values("return").shape[1],
            lambda alpha: (float(np.mean(found - least)), 0.0),
            limits=HISTORY.limits,
            seeds=tuple(runs),
            origin=self._origins[agent],
        )

    def difference(self, first: Key, second: Key, metric: str, cue: str = "") -> Estimate | None:
        """Estimates `first` − `second`, paired by episode and by run where that is possible."""
        minuend, subtrahend = (self.estimate(*key, metric, cue) for key in (first, second))
        if minuend is None or subtrahend is None:
            return None
        independent = estimates.difference(minuend, subtrahend)
        a, b, column = self.outcomes(first), self.outcomes(second), self._column_of(metric)
        if not (a and b and column):
            return independent
        values, others = a.matrix(column, cue), b.matrix(column, cue)
        if self.same_runs(first, second):
            paired = self.is_paired(first, second)
            change = self.mean(column, a.runs, values, minus=others, paired=paired)
            change = change and replace(change, origin=minuend.origin)
        else:
            change = self.between_agents(column, {first: values, second: others})
        return change and replace(change, limits=independent.limits, undrawn=independent.undrawn)

    def between_agents(self, column: str, sides: dict[Key, np.ndarray]) -> Estimate | None:
        """Estimates the first side's mean less the second's. Each is [run, episode] with runs of
        its own, and only the episodes that both have count."""
        shared = np.all([~np.isnan(values).all(axis=0) for values in sides.values()], axis=0)
        means = []
        for key, values in sides.items():
            outcomes = self.outcomes(key)
            assert outcomes
            mean = self.mean(column, outcomes.runs, values[:, shared])
            if mean is None:
                return None
            means.append(replace(mean, origin=self._origins[key[0]]))
        first, second = (values[:, shared] for values in sides.values())
        sampling = estimates.on_shared_episodes(first, second, column in self._episodes.binary)
        return replace(estimates.difference(*means), sampling=sampling)

    def mean(
        self,
        column: str,
        runs: np.ndarray,
        values: np.ndarray,
        minus: np.ndarray | None = None,
        paired: bool = True,
    ) -> Estimate | None:
        """Estimates the mean of `values` [run, episode], or of `values` − `minus`, over the runs
        that have any. `column` tells whether they are rates, and `paired` whether the two hold
        the same episodes."""
        outcomes = values if minus is None else values - minus
        kept = ~np.isnan(outcomes).all(axis=1)
        if not kept.any():
            return None
        # Whatever its type, a column of 0 and 1 is a rate, so that no interval has zero width.
        binary = column in self._episodes.binary
        if minus is not None and not paired:
            estimate = estimates.unpaired_change(values[kept], minus[kept], binary)
        elif not binary:
            estimate = estimates.mean(outcomes[kept])
        elif minus is None:
            count = estimates.episode_count(values[kept])
            estimate = estimates.rate(np.nanmean(values[kept], axis=1), count)
        else:
            estimate = estimates.paired_change(values[kept], minus[kept])
        return _with_seeds(estimate, runs[kept])

    def _read(self, key: Key, runs: tuple[int, ...] = ()) -> Outcomes | None:
        if key not in self.played:
            return None
        rows = self._episodes.read(key, [*_COLUMNS_TO_READ, *self._further_columns.values()])
        if runs:
            rows = rows.filter(pc.is_in(rows["run"], pa.array(runs, rows["run"].type)))
        return Outcomes(rows) if len(rows) else None

    def _return_at_stake(self, agent: str, outcomes: Outcomes) -> float:
        """Guesses how far off a return may be that no episode had: as far as the episodes are from
        one another, or as a random policy's mean is, up to the return's own size. If that leaves
        nothing, it is the size of the latter, or 1."""
        returns = outcomes.values("return")
        random = self._random_returns.get(agent, returns.mean())
        lost = min(abs(returns.mean() - random), abs(returns.mean()))
        return float(max(np.ptp(returns), lost) or abs(random) or 1)

    def _column_of(self, metric: str) -> str | None:
        return metric if metric in CHANGE_OF.values() else self._further_columns.get(metric)

    def _from_episodes(
        self, outcomes: Outcomes, metric: str, cue: str, paired: bool
    ) -> Estimate | None:
        """Estimates a metric of a condition, for one cue if given; None if it has no values."""
        if metric == SMIN.name:
            return _worst_cues_success(outcomes)
        if changed := CHANGE_OF.get(metric):
            after, before = (
                outcomes.matrix(changed, cue),
                outcomes.matrix(f"control_{changed}", cue),
            )
            return self.mean(changed, outcomes.runs, after, minus=before, paired=paired)
        if column := self._column_of(metric):
            return self.mean(column, outcomes.runs, outcomes.matrix(column, cue))
        return None


def swept_column(key: str) -> str:
    """Returns the column of a swept setting. One named like a standard column gets a prefix."""
    standard = {*EPISODE_COLUMNS, *EstimateRow.__annotations__, "analysis"}
    return f"swept_{key}" if key in standard else key


def _further_columns(episodes: Groups, levels: Levels) -> dict[str, str]:
    """Returns the episodes' column for each metric besides success and return."""
    swept = {key for records in levels.values() for record in records for key in record.swept}
    not_metrics = {*EPISODE_COLUMNS, *map(swept_column, swept)}
    unprefixed = {metric_column(name): name for name in EPISODE_COLUMNS}
    columns = [column for column in episodes.schema.names if column not in not_metrics]
    return {unprefixed.get(column, column): column for column in columns}


def _with_seeds(estimate: Estimate, runs: Any) -> Estimate:
    return replace(estimate, seeds=tuple(int(run) for run in runs))


def _worst_cues_success(outcomes: Outcomes) -> Estimate | None:
    """Estimates the mean over runs of each run's lowest success rate for any cue."""
    by_cue = np.array([outcomes.matrix("success", cue) for cue in outcomes.cues])
    if np.isnan(by_cue).all():
        return None
    counts = (~np.isnan(by_cue)).sum(axis=2)  # [cue, run]
    rates = np.where(counts > 0, np.nansum(by_cue, axis=2) / np.maximum(counts, 1), np.inf)
    runs = np.flatnonzero(counts.any(axis=0))
    worst = rates.argmin(axis=0)[runs]
    estimate = estimates.rate(rates[worst, runs], float(counts[worst, runs].mean()))
    return _with_seeds(estimate, outcomes.runs[runs])


def _from_measures(rows: list[_RunMeasure], metric: Metric) -> Estimate:
    """Estimates a metric of an analysis from its row for each run."""
    values = np.array([row["value"] for row in rows])
    variances = np.square([row["spread"] for row in rows])
    episodes = float(np.mean([row["count"] for row in rows]))
    # Only values of 0 and 1 have the variance p (1 − p). A weight that is always 0 is no count.
    binary = values.any() and np.allclose(variances, values * (1 - values), atol=1e-12)
    if rows[0]["kind"] == "run":
        estimate = estimates.share_of_runs(values)
    elif rows[0]["kind"] == "rate" or (metric.is_rate and binary):
        estimate = estimates.rate(values, episodes)
    else:
        estimate = estimates.mean_of_summaries(values, float(np.sqrt(variances.mean())), episodes)
    return _with_seeds(estimate, [row["run"] for row in rows])
