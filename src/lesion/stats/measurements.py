"""A study's raw tables, and the estimate of any quantity that can be named in them."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, Self, TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lesion.errors import LesionError
from lesion.results.records import LevelRecord, Source
from lesion.stats import estimate as estimates
from lesion.stats.estimate import Estimate
from lesion.stats.horizon import horizon
from lesion.stats.rows import EstimateRow, Levels
from lesion.study import metrics as declared
from lesion.study.claims import Gap, Quantity
from lesion.study.conditions import CONTROL, Point, matches
from lesion.study.metrics import CHANGE_OF, EPISODE_COLUMNS, HORIZON, RETURN, SMIN, SUCCESS, Metric
from lesion.tables import Groups

Key = tuple[str, str, str]
"""An agent, a condition or analysis, and a level."""
_OUTCOMES = [f"{of}{name}" for of in ("", "control_") for name in ("success", "return", "answered")]
_FLAGS = ("paired", "edit_changed", "cue_hidden", "choice_changed")
_LEVELS_IN_MEMORY = 4
_TABLE_COLUMNS = {*EstimateRow.__annotations__, "analysis"}


class _RunMeasure(TypedDict):
    run: int
    cue: str
    metric: str
    kind: str
    value: float
    count: float
    spread: float


class Outcomes:
    """One agent's episodes at one level of a condition. Every run has the same episodes."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows
        self.runs = rows["run"].unique().to_numpy()
        self._paired = rows["paired"].to_numpy().reshape(len(self.runs), -1)
        self.cues: list[str] = sorted(rows["cue"].unique().drop_null().to_pylist())

    @cached_property
    def cue_indices(self) -> np.ndarray:
        """[run, episode]: places in `cues`, or −1."""
        places = pc.index_in(self._rows["cue"], pa.array(self.cues, pa.string())).fill_null(-1)
        return places.to_numpy().reshape(self._paired.shape)

    @cached_property
    def cue_hidden(self) -> np.ndarray | None:
        """[run, episode]: whether the control decided from memory; None if nothing tells."""
        hidden = self.values("cue_hidden")
        return None if np.isnan(hidden).all() else hidden == 1

    @property
    def unchanged(self) -> bool:
        """Whether there was an edit, and it changed no value in any episode."""
        return bool((self.values("edit_changed") == 0).all())

    def values(self, column: str) -> np.ndarray:
        """[run, episode], with NaN where the task gives no value."""
        return self._rows[column].cast(pa.float64()).to_numpy().reshape(self._paired.shape)

    def matrix(self, column: str, cue: str = "") -> np.ndarray:
        """The same, with NaN also where a pair lacks its event or has another cue."""
        kept = self._paired
        if cue:
            same = pc.equal(self._rows["cue"], cue).fill_null(False)
            kept = kept & same.to_numpy().reshape(kept.shape)
        return np.where(kept, self.values(column), np.nan)


class Measurements:
    """A study's episodes and measures. `sources` gives the metrics that their parts declare.

    `origins` names, for an agent whose runs are the very networks of another, that other one.
    """

    def __init__(
        self,
        episodes: Groups,
        measures: pa.Table,
        levels: Levels,
        sources: Mapping[str, Source],
        origins: Mapping[str, str] | None = None,
    ) -> None:
        self._origins = {agent: agent for agent in levels} | dict(origins or {})
        self.levels, self._episodes, self._sources = levels, episodes, sources
        self.played = episodes.keys.keys()
        """The keys that have episodes."""
        swept = {key for entries in levels.values() for entry in entries for key in entry.swept}
        taken = {*EPISODE_COLUMNS, *map(swept_column, swept)}
        names = {declared.metric_column(name): name for name in EPISODE_COLUMNS}
        self._columns = {names.get(c, c): c for c in episodes.schema.names if c not in taken}
        """The column of each metric besides success and return."""
        self._measures: dict[Key, list[_RunMeasure]] = {}
        for row in measures.to_pylist():
            self._measures.setdefault((row["agent"], row["analysis"], row["level"]), []).append(row)
        self.outcomes = lru_cache(_LEVELS_IN_MEMORY)(self._read)

    def runs(self, agent: str) -> list[int]:
        """All of its runs, as its first condition has them: in a study, the control."""
        first = self.levels[agent][0]
        outcomes = self.outcomes((agent, first.name, first.level))
        return outcomes.runs.tolist() if outcomes else []

    def of_run(self, agent: str, run: int) -> Self:
        """With just this one of the agent's runs. Agents of other origins keep all of theirs."""
        alike = {name for name, origin in self._origins.items() if origin == self._origins[agent]}
        own = copy(self)
        own._measures = {
            key: [row for row in rows if row["run"] == run or key[0] not in alike]
            for key, rows in self._measures.items()
        }
        own.outcomes = lru_cache(_LEVELS_IN_MEMORY)(
            lambda key: self._read(key, run if key[0] in alike else None)
        )
        return own

    def same_runs(self, one: Key, other: Key) -> bool:
        """Whether the same networks played both, so that they can be paired run by run."""
        a, b = self.outcomes(one), self.outcomes(other)
        alike = self._origins[one[0]] == self._origins[other[0]]
        return bool(alike and a and b and np.array_equal(a.runs, b.runs))

    def _read(self, key: Key, run: int | None = None) -> Outcomes | None:
        if key not in self._episodes.keys:
            return None
        columns = ["run", "cue", "length", *_FLAGS, *_OUTCOMES, *self._columns.values()]
        rows = self._episodes.read(key, columns)
        rows = rows if run is None else rows.filter(pc.equal(rows["run"], run))
        return Outcomes(rows) if len(rows) else None

    def metrics(self, agent: str, source: str, level: str) -> list[str]:
        if rows := self._measures.get((agent, source, level)):
            return list(dict.fromkeys(row["metric"] for row in rows))
        changes = CHANGE_OF if source != CONTROL else ()
        return [SUCCESS.name, SMIN.name, RETURN.name, *changes, *self._columns]

    def cues(self, agent: str, source: str, level: str) -> list[str]:
        """The cues for which it can be estimated apart."""
        if rows := self._measures.get((agent, source, level)):
            return sorted({row["cue"] for row in rows} - {""})
        outcomes = self.outcomes((agent, source, level))
        return outcomes.cues if outcomes else []

    def estimate(
        self, agent: str, source: str, level: str, metric: str, cue: str = ""
    ) -> Estimate | None:
        """Within the metric's declared bounds; None where nothing was measured."""
        part = self._sources.get(source)
        own = part.metric(metric) if part else Metric(metric)
        if rows := self._measures.get((agent, source, level)):
            rows = [row for row in rows if (row["metric"], row["cue"]) == (metric, cue)]
            found = _from_measures(rows, own) if rows else None
        else:
            outcomes = self.outcomes((agent, source, level))
            found = self._from_episodes(outcomes, metric, cue) if outcomes else None
        if found is None:
            return None
        low, high = own.limits
        if not low - 1e-6 <= found.value <= high + 1e-6:
            cause = f"is {found.value:g} for {agent}, but its declared bounds are {own.bounds}"
            raise LesionError(f"the metric {metric} of {source} {cause}.")
        limits = max(low, found.limits[0]), min(high, found.limits[1])
        return replace(found, limits=limits, origin=self._origins[agent])

    def _from_episodes(self, outcomes: Outcomes, metric: str, cue: str) -> Estimate | None:
        if metric == SMIN.name:
            return _smin(outcomes)
        if changed := CHANGE_OF.get(metric):
            after, before = (outcomes.matrix(one, cue) for one in (changed, f"control_{changed}"))
            return self.summary(changed, outcomes.runs, after, before)
        column = metric if metric in CHANGE_OF.values() else self._columns.get(metric)
        if column is None:
            return None
        return self.summary(column, outcomes.runs, outcomes.matrix(column, cue), None)

    def contrast(self, one: Key, other: Key, metric: str, cue: str = "") -> Estimate | None:
        """`one` − `other`, paired by episode and by run where that can be."""
        first, second = (self.estimate(*key, metric, cue) for key in (one, other))
        if first is None or second is None:
            return None
        a, b = self.outcomes(one), self.outcomes(other)
        column = metric if metric in CHANGE_OF.values() else self._columns.get(metric)
        apart = estimates.difference(first, second)
        if not (a and b and column):
            return apart
        values, others = a.matrix(column, cue), b.matrix(column, cue)
        if self.same_runs(one, other):
            found = self.summary(column, a.runs, values, others)
            found = found and replace(found, origin=first.origin)
        else:
            found = self.unpaired(column, {one: values, other: others})
        return found and replace(found, limits=apart.limits)

    def unpaired(self, column: str, sides: dict[Key, np.ndarray]) -> Estimate | None:
        """The first side's mean less the second's. Each is [run, episode], of runs of its own, and
        only the episodes that both have count."""
        shared = np.all([~np.isnan(values).all(axis=0) for values in sides.values()], axis=0)
        means = []
        for key, values in sides.items():
            outcomes = self.outcomes(key)
            assert outcomes
            found = self.summary(column, outcomes.runs, values[:, shared], None)
            if found is None:
                return None
            means.append(replace(found, origin=self._origins[key[0]]))
        one, other = (values[:, shared] for values in sides.values())
        sampling = estimates.on_shared_episodes(one, other, column in self._episodes.binary)
        return replace(estimates.difference(*means), sampling=sampling)

    def quantity(self, quantity: Quantity) -> dict[str, Estimate | None]:
        """The quantity at each level that its `where` keeps."""
        found = self._gap(quantity)
        if quantity.minus is None:
            return found
        others = self._gap(quantity.minus)
        only = next(iter(others.values())) if len(others) == 1 else None
        pairs = {level: (one, others.get(level, only)) for level, one in found.items()}
        return {level: a and b and estimates.difference(a, b) for level, (a, b) in pairs.items()}

    def missing(self, agent: str, source: str, where: Point | None = None) -> LevelRecord | None:
        """The first level of a condition or analysis that has no result for this agent, of those
        that `where` does not rule out."""
        for entry in self.levels[agent]:
            own = {key: value for key, value in (where or {}).items() if key in entry.settings}
            if entry.name == source and entry.unavailable and matches(entry.settings, own):
                return entry
        return None

    def periods(self, agent: str, source: str) -> dict[int, str]:
        """The levels of a condition that gives a horizon, by their periods; else empty."""
        levels = {
            entry.swept["every"]: entry.level
            for entry in self.levels[agent]
            if (entry.name, entry.do) == (source, "reset")
            and list(entry.settings) == list(entry.swept) == ["every"]
        }
        return levels if (agent, source, levels.get(1)) in self.played else {}

    def horizon(self, agent: str, source: str) -> Estimate | None:
        """None if the condition gives none, or if wipes have no clear cost."""
        levels, control = self.periods(agent, source), self.outcomes((agent, CONTROL, ""))
        if not (levels and control):
            return None
        longest = int(control.values("length").max())  # a period this long wipes nothing
        periods = [*sorted(k for k in levels if k < longest), longest]
        metric = "return" if np.isnan(control.values("success")).all() else "success"
        # An episode too short to be wiped loses nothing, and counts.
        losses = np.zeros((len(periods), *control.values(metric).shape))
        for loss, period in zip(losses, periods, strict=True):
            if wiped := self.outcomes((agent, source, levels.get(period, ""))):
                lost = wiped.values(f"control_{metric}") - wiped.values(metric)
                loss[np.isin(control.runs, wiped.runs)] = lost
        return horizon(np.array(periods), losses, tuple(control.runs.tolist()))

    def _gap(self, gap: Gap) -> dict[str, Estimate | None]:
        if gap.metric == HORIZON.name and self.periods(gap.agent, gap.source):
            own = self.horizon(gap.agent, gap.source)
            if own is None or gap.versus is None:
                return {"": own}
            other = self.horizon(gap.versus, gap.source)
            return {"": other and estimates.difference(own, other)}
        found = {}
        for entry in self.levels[gap.agent]:
            key = gap.agent, gap.source, entry.level
            if entry.name != gap.source or not matches(entry.settings, gap.where):
                continue
            if self._measures.get(key) and gap.metric not in self.metrics(*key):
                continue  # an analysis's metrics may each have levels of their own
            if gap.versus is None:
                found[entry.level] = self.estimate(*key, gap.metric, gap.cue)
            else:
                found[entry.level] = self.contrast(key, (gap.versus, *key[1:]), gap.metric, gap.cue)
        return found

    def summary(
        self, column: str, runs: np.ndarray, values: np.ndarray, before: np.ndarray | None
    ) -> Estimate | None:
        """The mean of `values`, or of their change from `before`, in the runs that have any."""
        outcomes = values if before is None else values - before
        kept = ~np.isnan(outcomes).all(axis=1)
        if not kept.any():
            return None
        # Whatever its type, a column of 0 and 1 is a rate, so that no interval has zero width.
        if column not in self._episodes.binary:
            found = estimates.mean(outcomes[kept])
        elif before is None:
            count = estimates.episode_count(values[kept])
            found = estimates.rate(np.nanmean(values[kept], axis=1), count)
        else:
            found = estimates.paired_change(values[kept], before[kept])
        return _named(found, runs[kept])


def swept_column(key: str) -> str:
    """The column of a swept setting; one named like a standard column gets a prefix."""
    return f"swept_{key}" if key in {*EPISODE_COLUMNS, *_TABLE_COLUMNS} else key


def _named(estimate: Estimate, runs: Any) -> Estimate:
    return replace(estimate, seeds=tuple(int(run) for run in runs))


def _smin(outcomes: Outcomes) -> Estimate | None:
    """Each run's worst cue first, and only then the mean over runs."""
    by_cue = np.array([outcomes.matrix("success", cue) for cue in outcomes.cues])
    if np.isnan(by_cue).all():
        return None
    counts = (~np.isnan(by_cue)).sum(axis=2)
    rates = np.where(counts > 0, np.nansum(by_cue, axis=2) / np.maximum(counts, 1), np.inf)
    runs = np.flatnonzero(counts.any(axis=0))
    worst = rates.argmin(axis=0)[runs]
    found = estimates.rate(rates[worst, runs], float(counts[worst, runs].mean()))
    return _named(found, outcomes.runs[runs])


def _from_measures(rows: list[_RunMeasure], metric: Metric) -> Estimate:
    runs, variances = [row["run"] for row in rows], np.square([row["spread"] for row in rows])
    values, counts = np.array([r["value"] for r in rows]), np.array([r["count"] for r in rows])
    if rows[0]["kind"] == "run":
        return _named(estimates.share_of_runs(values), runs)
    # Only values of 0 and 1 have the variance p (1 − p). A weight that is always 0 is no count.
    binary = values.any() and np.allclose(variances, values * (1 - values), atol=1e-12)
    if rows[0]["kind"] == "rate" or (metric.is_rate and binary):
        return _named(estimates.rate(values, float(counts.mean())), runs)
    spread = float(np.sqrt(variances.mean()))
    found = estimates.mean_of_summaries(values, spread, float(counts.mean()))
    return _named(found, runs)
