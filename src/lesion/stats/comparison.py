"""`comparison.csv`: each agent on each task, and its aggregates over the tasks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np
import pandas as pd

from lesion.experiments.abilities import HIDDEN
from lesion.experiments.battery import RESET
from lesion.stats import aggregates
from lesion.stats.aggregates import Aggregate
from lesion.stats.estimate import Estimate, mean, rate
from lesion.stats.evidence import Evidence
from lesion.stats.harm import NO_LEAD
from lesion.stats.horizon import NO_COST
from lesion.stats.rows import ComparisonRow, describe
from lesion.stats.skill import clear_lead
from lesion.study.comparison import RANDOM, Comparison
from lesion.study.conditions import CONTROL

SCORE, NORMALIZED, OWED, HORIZON = "score", "normalized", "owed_to_memory", "horizon"
IQM, WIPED, IMPROVEMENT, PROFILE = "iqm", "iqm_wiped", "probability_of_improvement", "profile"
STATELESS = "it has no state."
PARTIAL = "it has no score on some of the tasks."
FEW_RUNS = "every run is clearly ahead, but they are too few to tell of others."
NO_SCALE = (
    "the tasks' returns have no common scale. State one as comparison.normalize: [low, high]."
)
_STATISTICS = {IQM: aggregates.iqm, "mean": aggregates.mean, "median": aggregates.median}
_THRESHOLDS = np.arange(21) / 20
_MOST_PAIRED = 12  # of more agents, only the first in mean rank is set against the others
_COLUMNS = ["measure", "agent", "task", "versus", "threshold", "metric", *describe(None), "note"]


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
        """With its state reset at every step."""
        if not self.agent.stateful:
            return None if self.agent.hides_memory or self.agent.unchecked else self.score
        return self.agent.data.estimate(*self.agent.key(RESET), self.metric)

    @cached_property
    def ends(self) -> tuple[float, float] | str:
        """The scores that count as 0 and 1, or why there are none."""
        variant = self.agent.audit.variant
        if (ends := self.settings.ends(variant)) is None:
            return (0, 1) if self.metric == "success" else NO_SCALE
        random = self.agent.audit.random.by_name()[self.metric] or 0
        low, high = random if ends[0] == RANDOM else float(ends[0]), ends[1]
        return (low, high) if low < high else f"a random policy scores {low:g} on {variant}."

    def normalized(self, score: Estimate) -> Estimate:
        """A random policy's score is an estimate too."""
        low, high = (0, 1) if isinstance(self.ends, str) else self.ends
        found, audit = score.transformed(1 / (high - low), -low / (high - low)), self.agent.audit
        if RANDOM not in (self.settings.ends(audit.variant) or ()):
            return found
        doubt = audit.random_half_width
        if self.metric == "success":
            doubt = _doubt(rate(np.array([low]), score.episodes))
        return found.doubted(abs(1 - found.value) * doubt / (high - low))

    def rows(self) -> Iterator[ComparisonRow]:
        if self.score is None:
            yield self._row(SCORE, "the task gives no info['is_success'].")
            return
        yield self._row(SCORE, self.score)
        if self.settings.normalize:
            unscaled = self.ends if isinstance(self.ends, str) else None
            yield self._row(NORMALIZED, unscaled or self.normalized(self.score))
        yield self._row(OWED, self._obstacle() or self._owed())
        yield self._row(HORIZON, self._obstacle() or self._horizon())

    def _obstacle(self) -> str | None:
        agent = self.agent
        if agent.hides_memory:
            return HIDDEN
        if self.wiped is None:
            level = agent.data.missing(agent.name, RESET)
            return (level and level.unavailable) or "its state could not be wiped."
        if not agent.stateful:
            return STATELESS
        return None if clear_lead(self.score, agent.audit.trivial[self.metric], 2) else NO_LEAD

    def _owed(self) -> Estimate:
        """The share of its lead over the trivial baseline that wipes take away. The interval is
        that of a ratio of means, by the delta method, with the baseline's own error."""
        outcomes = self.agent.data.outcomes(self.agent.key(RESET))
        assert outcomes
        before, after = (outcomes.matrix(of + self.metric) for of in ("control_", ""))
        trivial = self.agent.audit.trivial[self.metric]
        lost, lead = before - after, before - trivial.value
        share = np.nanmean(lost) / np.nanmean(lead)
        found = mean(share + (lost - share * lead) / np.nanmean(lead))
        return found.doubted(abs(share) * trivial.half_width / np.nanmean(lead))

    def _horizon(self) -> Estimate | str:
        data, name = self.agent.data, self.agent.name
        for source in dict.fromkeys(entry.name for entry in data.levels[name]):
            if data.periods(name, source):
                return data.horizon(name, source) or NO_COST
        return "it takes a condition that resets at several periods from 1, as `wiped` does."

    def _row(self, measure: str, found: Estimate | str) -> ComparisonRow:
        label, _, task = self.agent.name.partition(".")
        own, note = (None, f"n/a: {found}") if isinstance(found, str) else (found, "")
        return {"measure": measure, "agent": label, "task": task, **describe(own), "note": note}


def comparison_table(agents: Sequence[Evidence], settings: Comparison) -> pd.DataFrame:
    """A task is a variant. Only agents that meet them all are aggregated."""
    told = all(one.data.estimate(*one.key(CONTROL), "success") for one in agents)
    metric = settings.metric or ("success" if told and not settings.normalize else "return")
    tasks = list(dict.fromkeys(one.audit.variant for one in agents))
    by_agent: dict[str, list[_Cell]] = {}
    for agent in sorted(agents, key=lambda one: tasks.index(one.audit.variant)):
        by_agent.setdefault(agent.name.partition(".")[0], []).append(_Cell(agent, metric, settings))
    rows, whole = list[ComparisonRow](), {}
    for label, cells in by_agent.items():
        rows += (row for cell in cells for row in cell.rows())
        if len(scores := [cell.score for cell in cells if cell.score]) < len(tasks):
            rows.append(_over_tasks(IQM, label, PARTIAL))
        else:
            whole[label] = _stacked(scores)
            rows += _aggregates(label, cells)
    for one, other in _pairs({label: scores for label, (scores, _) in whole.items()}):
        (own, doubt), (others, their_doubt) = whole[one], whole[other]
        found = aggregates.improvement(own, others, doubt := np.hypot(doubt, their_doubt))
        few = found.low <= 0.5 and (own.min(axis=0) - doubt > others.max(axis=0)).all()
        row = _over_tasks(IMPROVEMENT, one, found, len(own))
        rows.append({**row, "versus": other, "note": FEW_RUNS if few else ""})
    return pd.DataFrame(rows, columns=_COLUMNS).assign(metric=metric)


def _doubt(score: Estimate) -> float:
    return max(score.sampling(0.05))


def _stacked(tasks: list[Estimate]) -> tuple[np.ndarray, np.ndarray]:
    """The scores and their doubt, as `aggregates` takes them."""
    return np.column_stack([one.per_run for one in tasks]), np.array(list(map(_doubt, tasks)))


def _aggregates(label: str, cells: list[_Cell]) -> Iterator[ComparisonRow]:
    unscaled = next((cell.ends for cell in cells if isinstance(cell.ends, str)), None)
    if unscaled and (len(cells) > 1 or unscaled != NO_SCALE):
        yield _over_tasks(IQM, label, unscaled)
        return
    own = [cell.normalized(cell.score) for cell in cells if cell.score]
    statistics = _STATISTICS | ({} if unscaled else {"optimality_gap": aggregates.optimality_gap})
    for name, statistic in statistics.items():
        yield _bootstrapped(name, label, statistic, own)
    wiped = [cell.normalized(cell.wiped) for cell in cells if cell.wiped]
    if [one.seeds for one in wiped] == [one.seeds for one in own]:  # a wipe may break a run
        yield _bootstrapped(WIPED, label, aggregates.iqm, wiped)
    scores, doubt = _stacked(own)
    for threshold in () if unscaled else _THRESHOLDS:
        found = aggregates.share_above(scores, threshold, doubt)
        yield {**_over_tasks(PROFILE, label, found, len(scores)), "threshold": threshold}


def _bootstrapped(
    measure: str, label: str, statistic: aggregates.Statistic, tasks: list[Estimate]
) -> ComparisonRow:
    scores, doubt = _stacked(tasks)
    found = aggregates.aggregate(statistic, scores, doubt)
    limits = np.array([one.limits for one in tasks])
    ends = [limits[:, 0].min(), limits[:, 1].max()]
    least, most = sorted(float(statistic(np.full((1, 1), end))) for end in ends)
    bounded = found._replace(low=max(least, found.low), high=min(most, found.high))
    return _over_tasks(measure, label, bounded, len(scores))


def _over_tasks(measure: str, label: str, found: Aggregate | str, runs: int = 0) -> ComparisonRow:
    row: ComparisonRow = {"measure": measure, "agent": label, **describe(None)}
    if isinstance(found, str):
        return {**row, "note": f"n/a: {found}"}
    estimate, low, high = found
    scope = "runs and episodes" if runs > 1 else "episodes only"
    return {**row, "estimate": estimate, "low": low, "high": high, "runs": runs, "scope": scope}


def _pairs(scores: dict[str, np.ndarray]) -> list[tuple[str, str]]:
    if len(scores) <= _MOST_PAIRED:
        return [(one, other) for one, other in permutations(scores, 2)]
    ranks = pd.DataFrame({name: own.mean(axis=0) for name, own in scores.items()}).rank(axis=1)
    first = ranks.mean().idxmax()
    return [(first, other) for other in scores if other != first]
