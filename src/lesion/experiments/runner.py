"""Runs one run's conditions and analyses, and keeps their results as tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import to_jsonable_python

from lesion.agents.base import AgentFailed
from lesion.agents.hooks import Hook
from lesion.agents.submodules import MODULE
from lesion.errors import LesionError, Unavailable
from lesion.experiments.analysis import ANALYSES, Exhibit, Measure, Missing, Yielded
from lesion.experiments.intervention import Trial, Watcher, intervention_of, units_of
from lesion.experiments.lab import Lab
from lesion.experiments.units import confined
from lesion.results.records import JobLevels, Kind, LevelRecord, RunFacts, RunLevels
from lesion.rollout.trace import NEVER, Trace, first_difference
from lesion.study.conditions import CONTROL, AnalysisEntry, Condition, Level, Point, label, levels
from lesion.study.metrics import VALUE, metric_column
from lesion.tables import write_groups, write_table
from lesion.tasks.base import NO_ANSWER

Columns = dict[str, np.ndarray | pa.Array]
_LEVEL = ("level", pa.string())
_MEASURES = pa.schema(
    [(name, pa.string()) for name in ("analysis", "level", "cue", "metric", "kind")]
    + [(name, pa.float64()) for name in ("value", "count", "spread")]
)


@dataclass(frozen=True)
class Played:
    """One level of a condition, played."""

    lab: Lab
    """Where the treatment was played."""
    baseline: Lab
    """Where its control was: on the changed task only if there is an edit too."""
    trace: Trace
    trial: Trial | None = None

    def columns(self) -> Columns:
        """Its rows of episodes.parquet."""
        trace, control, trial = self.trace, self.baseline.test.control, self.trial
        count = len(trace.seeds)
        unknown, p_correct = pa.nulls(count, pa.bool_()), trace.p_correct()
        asked = trial is not None and (control.answer != NO_ANSWER).any()
        value = trace.mean_value if (control.decision == NEVER).all() else trace.value
        hidden = self.baseline.test.cue_hidden
        paired = trace is control or not self.baseline.test.unrepeatable
        own = {name: measure(trace) for name, measure in trial.metrics.items()} if trial else {}
        for name, values in own.items():
            if np.shape(values) != (count,):
                cause = f"needs a value for each of {count} episodes, not shape {np.shape(values)}"
                raise LesionError(f"the metric {name} {cause}.")
        return {
            "episode": trace.seeds,
            "cue": pa.array([None if cue is None else str(cue) for cue in trace.cues], pa.string()),
            "paired": trial.first != NEVER if trial else np.ones(count, bool),
            "edit_step": trial.first if trial else np.full(count, NEVER),
            "edit_changed": trial.changed if trial else unknown,
            "cue_hidden": unknown if hidden is None else hidden,
            "choice_changed": trace.choices() != control.choices() if trial else unknown,
            "answered": trace.answered() if asked else unknown,
            "control_answered": control.answered() if asked else unknown,
            "first_difference": first_difference(trace.actions, control.actions, NEVER),
            "length": trace.length,
            "success": unknown if trace.success is None else trace.success,
            "return": trace.returns,
            "control_success": unknown
            if control.success is None or not paired
            else control.success,
            "control_return": control.returns if paired else pa.nulls(count, pa.float64()),
            **({} if np.isnan(p_correct).all() else {"p_correct": p_correct}),
            **({} if np.isnan(value).all() else {VALUE.name: value}),
            **{metric_column(name): values for name, values in (trace.metrics | own).items()},
        }


def play_level(
    base: Lab,
    name: str,
    condition: Condition,
    level: Level,
    readers: Sequence[Hook] = (),
    watcher: Watcher | None = None,
) -> Played:
    """`readers` see the treatment, after any edit."""
    lab = base.variant(level.task, condition.checkpoint)
    if condition.do is None:
        if readers:
            lab.test.observe(readers)
        return Played(lab, base, lab.test.control)
    intervention, timing = intervention_of(condition, level)
    intervention.check(lab.test.abilities)
    lab.test.check_repeats()
    trial = Trial(lab, name, timing, units_of(condition, level), watcher)
    if (trial.first == NEVER).all():
        if "decision" in (timing.at, timing.during):
            raise Unavailable("no episode has a decision step.", "no-decision")
        raise Unavailable("no episode is that long.", "too-short")
    edits = intervention.hooks(trial)
    if trial.units is not None:
        edits = [
            confined(one, trial.units) if one.site == intervention.site else one for one in edits
        ]
    hooks = [*map(trial.noting_changes, edits), *readers]
    try:
        fork = lab.test.fork(hooks, trial.first)
    except AgentFailed as error:
        if error.__cause__ and not intervention.invents_values:
            raise  # on values that it meets anyway, an exception is a bug
        raise Unavailable(f"the edit broke the agent: {error}", "broke") from error
    if reason := next(filter(None, (objection() for objection in trial.objections)), None):
        raise Unavailable(reason)
    if (trial.first == NEVER).all():
        raise Unavailable("no episode has a donor that reaches this point.")
    if intervention.site.startswith(MODULE):  # a step need not call every submodule
        if not trial.reached.any():
            raise Unavailable(f"the agent does not call {intervention.site} then.", "no-site")
        trial.keep_only(trial.reached)
    return Played(lab, lab, fork, trial)


def _plain(data: Any) -> Any:
    """With NumPy's numbers and arrays as Python's."""
    return to_jsonable_python(data, fallback=lambda value: np.asarray(value).tolist())


class ExperimentRunner:
    """Collects the results of one lab. What is Unavailable is kept as n/a, with its reason."""

    def __init__(self, lab: Lab, tell: Callable[[str], None]) -> None:
        self._lab, self._tell = lab, tell
        self.played: dict[tuple[str, ...], pa.Table] = {}
        """The episodes of each condition and level."""
        self._measures: list[tuple[str, Measure]] = []
        self.exhibits: dict[str, object] = {}
        self.levels: list[LevelRecord] = []
        """Every level that was asked for, with the reason if it is n/a."""

    def run_control(self) -> None:
        with self._level("condition", CONTROL, {}, {}, None):
            self._keep(CONTROL, "", Played(self._lab, self._lab, self._lab.test.control))

    def run_all(self, conditions: dict[str, Condition], analyses: dict[str, AnalysisEntry]) -> None:
        for name, condition in conditions.items():
            self.run_condition(name, condition)
        for name, analysis in analyses.items():
            self.run_analysis(name, analysis)

    def run_condition(self, name: str, condition: Condition) -> None:
        for level in levels(condition):
            self._tell(f"{name} {label(level.swept)}")
            with self._level("condition", name, level.swept, level.settings, condition.do):
                self._keep(name, label(level.swept), play_level(self._lab, name, condition, level))

    def run_analysis(self, name: str, settings: AnalysisEntry) -> None:
        self._tell(name)
        analysis = ANALYSES.of(settings)
        missing = Unavailable("too few episodes reach this point.")
        measures: list[Measure | Missing] = []
        try:
            analysis.check(self._lab.test.abilities)
            measures = self._gather(name, analysis.measure(self._lab))
        except Unavailable as error:
            missing = error
        found = {label(level): level for level in _plain(analysis.levels())}
        by_level = defaultdict(list)
        for one in measures:
            found[label(one.level)] = one.level
            by_level[label(one.level)].append(one)
        for text, level in (found or {"": {}}).items():
            with self._level("analysis", name, level, level, settings.do):
                own = [one for one in by_level[text] if isinstance(one, Measure)]
                if by_level[text] and isinstance(first := by_level[text][0], Missing):
                    raise first.reason
                if all(np.isnan(one.value) for one in own):
                    raise Unavailable("it is NaN.") if any(one.count for one in own) else missing
                self._measures += [(name, one) for one in own if not np.isnan(one.value)]

    def _gather(self, name: str, yielded: Iterable[Yielded]) -> list[Measure | Missing]:
        """Keeps the exhibit and returns the rest. A measure given twice would count as two runs."""
        measures: dict[tuple[str, ...], Measure | Missing] = {}
        for one in list(yielded):
            if isinstance(one, Exhibit):
                self.exhibits[name] = _plain(one.data)
                continue
            if not isinstance(one, Measure | Missing):
                raise LesionError(f"{name} yielded {one!r}, which is no Measure or Exhibit.")
            level = _plain(one.level)
            key = label(level), *((one.metric, one.cue) if isinstance(one, Measure) else ("", ""))
            if key in measures:
                raise LesionError(f"{name} yielded {key[1]} twice at the level {level}.")
            measures[key] = replace(one, level=level)
        return list(measures.values())

    def write(self, folder: Path, facts: RunFacts | None = None) -> None:
        """`episodes.parquet`, `measures.parquet` and `levels.json`, with a control's `facts`."""
        folder.mkdir(exist_ok=True)
        tables = list(self.played.values())
        schema = pa.unify_schemas([rows.schema for rows in tables] or [pa.schema([_LEVEL])])
        write_groups(folder / "episodes.parquet", schema, self.played.items())
        measures = [
            asdict(one) | {"analysis": name, "level": label(one.level)}
            for name, one in self._measures
        ]
        write_table(folder / "measures.parquet", pa.Table.from_pylist(measures, _MEASURES))
        told = any(rows["success"].null_count < len(rows) for rows in tables)
        own = JobLevels(tells_success=told, levels=self.levels, exhibits=self.exhibits)
        (RunLevels(**dict(facts), **dict(own)) if facts else own).save(folder / "levels.json")

    def _keep(self, condition: str, level: str, played: Played) -> None:
        count = len(played.trace.seeds)
        names = {"condition": pa.repeat(condition, count), "level": pa.repeat(level, count)}
        self.played[condition, level] = pa.table({**names, **played.columns()})
        self.levels[-1].trivial = played.lab.task.trivial_success(played.trace.seeds)

    @contextmanager
    def _level(
        self, kind: Kind, name: str, swept: Point, settings: Point, do: str | None
    ) -> Iterator[None]:
        asked: Point = {"level": label(swept), "swept": swept, "settings": settings}
        record = LevelRecord(kind=kind, name=name, do=do, **asked, unavailable=None)
        self.levels.append(record)
        try:
            yield
        except Unavailable as error:
            record.unavailable, record.cause = str(error), error.cause
