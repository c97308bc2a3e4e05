"""`comparison.csv`: each agent on each task, and its aggregates over the tasks.

A task is a variant. The table has one more column than the file, `reason`, for the kind of note.

To wipe an agent is to reset its state at every step. Its lead is its score less a trivial policy's,
and its horizon is the period at which resets cost half as much as at every step.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from lesion.experiments.abilities import HIDDEN
from lesion.questions.evidence import Evidence
from lesion.questions.needs_memory import WIPED
from lesion.results.records import base_of
from lesion.stats import aggregates
from lesion.stats.aggregates import Aggregate
from lesion.stats.estimate import Estimate, mean, rate
from lesion.stats.harm import NO_LEAD
from lesion.stats.horizon import NO_COST, horizons
from lesion.stats.rows import describe
from lesion.stats.skill import clear_lead
from lesion.study.comparison import RANDOM, Comparison
from lesion.study.conditions import CONTROL

# The measures of one task, and those over all tasks.
SCORE, NORMALIZED, OWED, HORIZON = "score", "normalized", "owed_to_memory", "horizon"
IQM, IQM_WIPED, IMPROVEMENT, PROFILE = "iqm", "iqm_wiped", "probability_of_improvement", "profile"
_STATISTICS = {IQM: aggregates.iqm, "mean": aggregates.mean, "median": aggregates.median}
_THRESHOLDS = np.arange(21) / 20  # the scores at which the performance profile is measured
_MOST_PAIRED = 12  # of more agents, only the first in mean rank is set against the others
_COLUMNS = ["measure", "agent", "task", "versus", "threshold", "metric", *describe(None), "note"]
_FEW_RUNS = "every run is clearly ahead, but they are too few to tell of others."
Row = dict[str, Any]


class Missing(NamedTuple):
    """Why a measure has no value."""

    text: str
    reason: Literal["stateless", "partial", "no-scale", "other"] = "other"


NO_SCALE = Missing(
    "the tasks' returns have no common scale. State one as comparison.normalize: [low, high].",
    "no-scale",
)


def comparison_table(agents: Sequence[Evidence], settings: Comparison) -> pd.DataFrame:
    """Returns the table. Only agents with a score on every task are aggregated."""
    have_success = all(agent.data.estimate(*agent.key(CONTROL), "success") for agent in agents)
    metric = settings.metric or ("success" if have_success and not settings.normalize else "return")
    tasks = list(dict.fromkeys(agent.audit.variant for agent in agents))
    cells_by_agent: dict[str, list[_Cell]] = {}
    for agent in sorted(agents, key=lambda agent: tasks.index(agent.audit.variant)):
        cells_by_agent.setdefault(base_of(agent.name), []).append(_Cell(agent, metric, settings))

    rows: list[Row] = []
    complete: dict[str, _Scores] = {}
    for name, cells in cells_by_agent.items():
        rows += [row for cell in cells for row in cell.rows()]
        scores = [cell.score for cell in cells if cell.score]
        if len(scores) < len(tasks):
            rows.append(
                _row(IQM, name, Missing("it has no score on some of the tasks.", "partial"))
            )
        else:
            complete[name] = _Scores.of(scores)
            rows += _aggregate_rows(name, cells)
    rows += _improvement_rows(complete)
    table = pd.DataFrame(rows, columns=[*_COLUMNS, "reason"])
    return table.assign(metric=metric, reason=table["reason"].astype(object).fillna(""))


@dataclass(frozen=True)
class _Cell:
    """One agent on one task."""

    agent: Evidence
    metric: str
    settings: Comparison

    @cached_property
    def score(self) -> Estimate | None:
        return self.agent.data.estimate(*self.agent.key(CONTROL), self.metric)

    @cached_property
    def wiped(self) -> Estimate | None:
        """Its score with its state reset at every step."""
        if self.agent.stateful:
            return self.agent.data.estimate(*self.agent.key(WIPED), self.metric)
        return None if self.agent.hides_memory or self.agent.memory_unchecked else self.score

    @cached_property
    def scale(self) -> tuple[float, float] | Missing:
        """The scores that count as 0 and as 1."""
        variant = self.agent.audit.variant
        ends = self.settings.ends(variant)
        if ends is None:
            return (0, 1) if self.metric == "success" else NO_SCALE
        random = self.agent.audit.random.by_name()[self.metric] or 0
        low = random if ends[0] == RANDOM else float(ends[0])
        if low >= ends[1]:
            return Missing(f"a random policy scores {low:g} on {variant}.")
        return low, ends[1]

    def normalized(self, score: Estimate) -> Estimate:
        """Puts a score on the scale. Where that starts at a random policy's score, which is an
        estimate too, its error is added."""
        low, high = (0, 1) if isinstance(self.scale, Missing) else self.scale
        scaled = score.transformed(1 / (high - low), -low / (high - low))
        if RANDOM not in (self.settings.ends(self.agent.audit.variant) or ()):
            return scaled
        error = self.agent.audit.random_half_width
        if self.metric == "success":
            error = _episode_error(rate(np.array([low]), score.episodes))
        return scaled.with_error(abs(1 - scaled.value) * error / (high - low))

    def rows(self) -> Iterator[Row]:
        """Yields the rows of its score, normalised score, share owed to memory and horizon."""
        if self.score is None:
            yield self._row(SCORE, Missing("the task gives no info['is_success']."))
            return
        yield self._row(SCORE, self.score)
        if self.settings.normalize:
            unscaled = self.scale if isinstance(self.scale, Missing) else None
            yield self._row(NORMALIZED, unscaled or self.normalized(self.score))
        untestable = self._why_memory_is_untestable()
        yield self._row(OWED, untestable or self._owed_to_memory())
        yield self._row(HORIZON, untestable or self._horizon())

    def _why_memory_is_untestable(self) -> Missing | None:
        agent = self.agent
        if agent.hides_memory:
            return Missing(HIDDEN)
        if self.wiped is None:
            unavailable = agent.missing(WIPED)
            return Missing(unavailable.note if unavailable else "its state could not be wiped.")
        if not agent.stateful:
            return Missing("it has no state.", "stateless")
        if not clear_lead(self.score, agent.audit.trivial[self.metric], strict=True):
            return Missing(NO_LEAD)
        return None

    def _owed_to_memory(self) -> Estimate:
        """The share of its lead over the trivial baseline that wipes take away. The interval is
        that of a ratio of means, by the delta method, with the baseline's own error."""
        outcomes = self.agent.data.outcomes(self.agent.key(WIPED))
        assert outcomes
        before, after = outcomes.matrix(f"control_{self.metric}"), outcomes.matrix(self.metric)
        trivial = self.agent.audit.trivial[self.metric]
        lost, lead = before - after, before - trivial.value
        share = np.nanmean(lost) / np.nanmean(lead)
        estimate = mean(share + (lost - share * lead) / np.nanmean(lead))
        return estimate.with_error(abs(share) * trivial.half_width / np.nanmean(lead))

    def _horizon(self) -> Estimate | Missing:
        for _, horizon in horizons(self.agent.data, self.agent.name):
            return horizon or Missing(NO_COST)
        return Missing(
            "it takes a condition that resets at several periods from 1, as `wiped` does."
        )

    def _row(self, measure: str, value: Estimate | Missing) -> Row:
        return _row(measure, base_of(self.agent.name), value) | {"task": self.agent.audit.variant}


class _Scores(NamedTuple):
    """An agent's scores as `stats/aggregates.py` takes them."""

    values: np.ndarray
    """[run, task]"""
    error: np.ndarray
    """[task]: the 95% half-width from test episodes."""

    @classmethod
    def of(cls, tasks: list[Estimate]) -> "_Scores":
        values = np.column_stack([score.per_run for score in tasks])
        return cls(values, np.array([_episode_error(score) for score in tasks]))


def _episode_error(score: Estimate) -> float:
    """Returns the larger 95% half-width that comes from test episodes alone."""
    return max(score.sampling(0.05))


def _aggregate_rows(agent: str, cells: list[_Cell]) -> Iterator[Row]:
    """Yields the rows of an agent's aggregates over tasks. A single task needs no common scale,
    though without one it has no optimality gap and no performance profile."""
    unscaled = next((cell.scale for cell in cells if isinstance(cell.scale, Missing)), None)
    if unscaled and (len(cells) > 1 or unscaled != NO_SCALE):
        yield _row(IQM, agent, unscaled)
        return
    intact = [cell.normalized(cell.score) for cell in cells if cell.score]
    for measure, statistic in _STATISTICS.items():
        yield _bootstrapped(measure, agent, statistic, intact)
    if not unscaled:
        yield _bootstrapped("optimality_gap", agent, aggregates.optimality_gap, intact)
    wiped = [cell.normalized(cell.wiped) for cell in cells if cell.wiped]
    if [task.seeds for task in wiped] == [task.seeds for task in intact]:  # a wipe may break a run
        yield _bootstrapped(IQM_WIPED, agent, aggregates.iqm, wiped)
    if not unscaled:
        scores = _Scores.of(intact)
        for threshold in _THRESHOLDS:
            share = aggregates.share_above(scores.values, threshold, scores.error)
            yield _aggregate_row(PROFILE, agent, share, scores) | {"threshold": threshold}


def _bootstrapped(
    measure: str, agent: str, statistic: aggregates.Statistic, tasks: list[Estimate]
) -> Row:
    """Returns the row of a statistic, with its interval cut to what the scores' limits allow."""
    scores = _Scores.of(tasks)
    unbounded = aggregates.aggregate(statistic, scores.values, scores.error)
    limits = min(task.limits[0] for task in tasks), max(task.limits[1] for task in tasks)
    least, most = sorted(float(statistic(np.full((1, 1), limit, float))) for limit in limits)
    bounded = unbounded._replace(low=max(least, unbounded.low), high=min(most, unbounded.high))
    return _aggregate_row(measure, agent, bounded, scores)


def _improvement_rows(scores: dict[str, _Scores]) -> Iterator[Row]:
    """Yields, for pairs of agents, the row of the probability that the first beats the second."""
    for agent, rival in _pairs(scores):
        ours, theirs = scores[agent], scores[rival]
        error = np.hypot(ours.error, theirs.error)
        chance = aggregates.improvement(ours.values, theirs.values, error)
        row = _aggregate_row(IMPROVEMENT, agent, chance, ours) | {"versus": rival}
        every_run_ahead = (ours.values.min(axis=0) - error > theirs.values.max(axis=0)).all()
        if chance.low <= 0.5 and every_run_ahead:
            row |= {"note": _FEW_RUNS, "reason": "few-runs"}
        yield row


def _pairs(scores: dict[str, _Scores]) -> list[tuple[str, ...]]:
    """Returns all ordered pairs of agents; of many, only the best in mean rank against the rest."""
    if len(scores) <= _MOST_PAIRED:
        return list(permutations(scores, 2))
    means = pd.DataFrame({agent: scores[agent].values.mean(axis=0) for agent in scores})
    first = means.rank(axis=1).mean().idxmax()
    return [(first, rival) for rival in scores if rival != first]


def _row(measure: str, agent: str, value: Estimate | Missing) -> Row:
    row: Row = {"measure": measure, "agent": agent}
    if isinstance(value, Missing):
        return {**row, **describe(None), "note": f"n/a: {value.text}", "reason": value.reason}
    return {**row, **describe(value)}


def _aggregate_row(measure: str, agent: str, value: Aggregate, scores: _Scores) -> Row:
    runs = len(scores.values)
    scope = "runs and episodes" if runs > 1 else "episodes only"
    counts = {"runs": runs, "episodes": 0, "scope": scope}
    return {"measure": measure, "agent": agent, **value._asdict(), **counts}
