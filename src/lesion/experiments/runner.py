"""Runs one run's conditions and analyses, and keeps their results as tables."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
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
from lesion.experiments.intervention import Intervention, Trial, Watcher, intervention_of, units_of
from lesion.experiments.lab import Lab
from lesion.experiments.units import confined
from lesion.experiments.unpaired import leave_out_unedited, rows_beside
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
    """The lab in which the treatment was played."""
    baseline: Lab
    """The lab of its control. That has the changed task only if there is an edit too."""
    trace: Trace
    trial: Trial | None = None
    idle: bool = False
    """In a task that does not repeat: whether the edit changed no action in a recording."""

    def columns(self) -> Columns:
        """Returns its rows of episodes.parquet, by column."""
        trace, trial, baseline = self.trace, self.trial, self.baseline.test
        control, count = baseline.reported_control, len(trace.seeds)
        unknown = pa.nulls(count, pa.bool_())
        # An edit, or another checkpoint on the same task, meets the control's own decisions.
        same_task = trace is not control and self.lab.settings == self.baseline.settings
        has_answers = same_task and (control.answer != NO_ANSWER).any()
        has_control = trace is control or not baseline.unrepeatable
        control_success = control.success if has_control else None
        columns = {
            "episode": trace.seeds,
            "cue": pa.array([None if cue is None else str(cue) for cue in trace.cues], pa.string()),
            "paired": trial.first != NEVER if trial else np.ones(count, bool),
            "edit_step": trial.first if trial else np.full(count, NEVER),
            "edit_changed": trial.changed if trial else unknown,
            "cue_hidden": unknown if baseline.cue_hidden is None else baseline.cue_hidden,
            "choice_changed": trace.choices() != control.choices() if same_task else unknown,
            "answered": trace.answered() if has_answers else unknown,
            "control_answered": control.answered() if has_answers else unknown,
            "first_difference": first_difference(trace.actions, control.actions, NEVER),
            "length": trace.length,
            "success": unknown if trace.success is None else trace.success,
            "return": trace.returns,
            "control_success": unknown if control_success is None else control_success,
            "control_return": control.returns if has_control else pa.nulls(count, pa.float64()),
        }
        value = trace.mean_value if (control.decision == NEVER).all() else trace.value
        for name, values in {"p_correct": trace.p_correct(), VALUE.name: value}.items():
            if not np.isnan(values).all():
                columns[name] = values
        for name, values in (trace.metrics | self._intervention_metrics()).items():
            columns[metric_column(name)] = values
        if self.idle:
            return self._with_scores_of(control, self._unpaired(columns, control))
        return self._unpaired(columns, control) if self.is_unpaired else columns

    @property
    def is_unpaired(self) -> bool:
        """Whether its episodes are other ones than its control's."""
        unpaired = self.lab.test.unpaired or self.baseline.test.unpaired
        is_control = self.idle or self.trace is self.baseline.test.reported_control
        return bool(unpaired) and not is_control

    def _with_scores_of(self, control: Trace, columns: Columns) -> Columns:
        """Returns the columns with the control's outcomes, which the same actions would give."""
        own = Played(self.lab, self.baseline, control).columns()
        outcomes = ("episode", "cue", "length", "success", "return")
        names = (*outcomes, *map(metric_column, control.metrics))
        same_answers = {"answered": columns["control_answered"]}
        return columns | {name: own[name] for name in names} | same_answers

    def _unpaired(self, columns: Columns, control: Trace) -> Columns:
        """Returns the columns with each episode beside a control of its cue, and without those
        that compare the two step by step."""
        rows, found = rows_beside(control, self.trace, self.trial)
        moved = {
            name: values if name.startswith("control_") else values.take(rows)
            for name, values in columns.items()
        }
        if self.trial:
            moved["paired"] = found
        moved["first_difference"] = pa.nulls(len(rows), pa.int64())
        return moved | dict.fromkeys(
            ("choice_changed", "cue_hidden"), pa.nulls(len(rows), pa.bool_())
        )

    def _intervention_metrics(self) -> dict[str, np.ndarray]:
        """Returns the intervention's own metrics [episode], and checks their shapes."""
        if self.trial is None:
            return {}
        count = len(self.trace.seeds)
        metrics = {name: measure(self.trace) for name, measure in self.trial.metrics.items()}
        for name, values in metrics.items():
            if np.shape(values) != (count,):
                cause = f"needs a value for each of {count} episodes, not shape {np.shape(values)}"
                raise LesionError(f"the metric {name} {cause}.")
        return metrics


def play_level(
    base: Lab,
    name: str,
    condition: Condition,
    level: Level,
    readers: Sequence[Hook] = (),
    watcher: Watcher | None = None,
) -> Played:
    """Plays one level of a condition, or raises Unavailable. The hooks `readers` see the
    treatment after any edit."""
    lab = base.variant(level.task, condition.checkpoint)
    if condition.do is None:
        if readers:
            lab.test.observe(readers)
        return Played(lab, base, lab.test.control)
    intervention, timing = intervention_of(condition, level)
    intervention.check(lab.test.abilities)
    lab.test.check_repeats()
    new_trial = partial(Trial, lab, name, timing, units_of(condition, level), watcher, base)
    if lab.test.unpaired and not readers:
        # An edit that changes no action changes no score, and fresh episodes would only add noise.
        played = _play_edit(intervention, new_trial(), on_recording=True)
        if np.array_equal(played.trace.actions, lab.test.control.actions):
            return replace(played, idle=True)
    return _play_edit(intervention, new_trial(), readers)


def _play_edit(
    intervention: Intervention,
    trial: Trial,
    readers: Sequence[Hook] = (),
    on_recording: bool = False,
) -> Played:
    """Plays the trial's fork, or raises Unavailable."""
    lab, timing = trial.lab, trial.timing
    if (trial.first == NEVER).all():
        if timing.waits_for_decision:
            raise Unavailable("no episode has a decision step.", "no-decision")
        raise Unavailable("no episode is that long.", "too-short")
    edits = intervention.hooks(trial)
    if trial.units is not None:
        edits = [
            confined(hook, trial.units) if hook.site == intervention.site else hook
            for hook in edits
        ]
    hooks = [*map(trial.noting_changes, edits), *readers]
    try:
        if on_recording:
            fork = lab.test.replay(hooks, trial.first)
        else:
            fork = lab.test.fork(hooks, trial.first, timing)
    except AgentFailed as error:
        if error.__cause__ and not intervention.invents_values:
            raise  # on values that it meets anyway, an exception is a bug
        raise Unavailable(f"the edit broke the agent: {error}", "broke") from error
    if lab.test.unpaired and not on_recording:
        leave_out_unedited(trial, fork, intervention.needs_cues)
    for objection in trial.objections:
        if reason := objection():
            raise Unavailable(reason)
    if (trial.first == NEVER).all():
        raise Unavailable("no episode has a donor that reaches this point.")
    if intervention.site.startswith(MODULE):  # a step need not call every submodule
        if not trial.reached.any():
            raise Unavailable(f"the agent does not call {intervention.site} then.", "no-site")
        trial.keep_only(trial.reached)
    return Played(lab, lab, fork, trial)


def _jsonable(data: Any) -> Any:
    """Returns the data with NumPy's numbers and arrays as Python's."""
    return to_jsonable_python(data, fallback=lambda value: np.asarray(value).tolist())


def _valid_measures(results: list[Measure | Missing], why_missing: Unavailable) -> list[Measure]:
    """Returns one level's measures that are not NaN, or raises the reason that it has none."""
    if results and isinstance(results[0], Missing):
        raise results[0].reason
    measures = [result for result in results if isinstance(result, Measure)]
    valid = [measure for measure in measures if not np.isnan(measure.value)]
    if valid:
        return valid
    if any(measure.count for measure in measures):
        raise Unavailable("it is NaN.")
    raise why_missing


class ExperimentRunner:
    """Collects the results of one lab. What is Unavailable is kept as n/a, with its reason."""

    def __init__(self, lab: Lab, report_progress: Callable[[str], None]) -> None:
        self._lab, self._report_progress = lab, report_progress
        self.played: dict[tuple[str, ...], pa.Table] = {}
        """The episodes of each condition and level."""
        self._measures: list[tuple[str, Measure]] = []
        self.exhibits: dict[str, object] = {}
        self.levels: list[LevelRecord] = []
        """Every level that was asked for, with the reason if it is n/a."""

    def run_control(self) -> None:
        """Keeps the untouched test episodes, as the condition `control`."""
        with self._recording_level("condition", CONTROL, {}, {}, None):
            self._keep(CONTROL, "", Played(self._lab, self._lab, self._lab.test.control))

    def run_all(self, conditions: dict[str, Condition], analyses: dict[str, AnalysisEntry]) -> None:
        for name, condition in conditions.items():
            self.run_condition(name, condition)
        for name, analysis in analyses.items():
            self.run_analysis(name, analysis)

    def run_condition(self, name: str, condition: Condition) -> None:
        """Plays each level of the condition, and keeps its episodes."""
        for level in levels(condition):
            self._report_progress(f"{name} {label(level.swept)}")
            with self._recording_level(
                "condition", name, level.swept, level.settings, condition.do
            ):
                self._keep(name, label(level.swept), play_level(self._lab, name, condition, level))

    def run_analysis(self, name: str, settings: AnalysisEntry) -> None:
        """Runs the analysis, and keeps its measures. A level without any is n/a."""
        self._report_progress(name)
        analysis = ANALYSES.of(settings)
        why_missing = Unavailable("too few episodes reach this point.")
        results: list[Measure | Missing] = []
        try:
            analysis.check(self._lab.test.abilities)
            results = self._gather(name, analysis.measure(self._lab))
        except Unavailable as error:
            why_missing = error
        all_levels = {label(level): level for level in _jsonable(analysis.levels())}
        by_level = defaultdict(list)
        for result in results:
            all_levels[label(result.level)] = result.level
            by_level[label(result.level)].append(result)
        for level_label, level in (all_levels or {"": {}}).items():
            with self._recording_level("analysis", name, level, level, settings.do):
                measures = _valid_measures(by_level[level_label], why_missing)
                self._measures += [(name, measure) for measure in measures]

    def _gather(self, name: str, yielded: Iterable[Yielded]) -> list[Measure | Missing]:
        """Keeps the exhibit and returns the rest. A measure given twice would count as two runs."""
        results: dict[tuple[str, str, str], Measure | Missing] = {}
        for item in list(yielded):
            if isinstance(item, Exhibit):
                self.exhibits[name] = _jsonable(item.data)
                continue
            if not isinstance(item, Measure | Missing):
                raise LesionError(f"{name} yielded {item!r}, which is no Measure or Exhibit.")
            level = _jsonable(item.level)
            metric, cue = (item.metric, item.cue) if isinstance(item, Measure) else ("", "")
            if (label(level), metric, cue) in results:
                raise LesionError(f"{name} yielded {metric} twice at the level {level}.")
            results[label(level), metric, cue] = replace(item, level=level)
        return list(results.values())

    def write(self, folder: Path, facts: RunFacts | None = None) -> None:
        """Writes `episodes.parquet`, `measures.parquet`, and `levels.json` with any `facts`."""
        folder.mkdir(exist_ok=True)
        tables = list(self.played.values())
        schema = pa.unify_schemas([rows.schema for rows in tables] or [pa.schema([_LEVEL])])
        write_groups(folder / "episodes.parquet", schema, self.played.items())
        measures = [
            asdict(measure) | {"analysis": name, "level": label(measure.level)}
            for name, measure in self._measures
        ]
        write_table(folder / "measures.parquet", pa.Table.from_pylist(measures, _MEASURES))
        has_success = any(rows["success"].null_count < len(rows) for rows in tables)
        record = JobLevels(tells_success=has_success, levels=self.levels, exhibits=self.exhibits)
        if facts:
            record = RunLevels(**dict(facts), **dict(record))
        record.save(folder / "levels.json")

    def _keep(self, condition: str, level: str, played: Played) -> None:
        """Stores the level's episodes in `played`, and its trivial success in its record."""
        count = len(played.trace.seeds)
        names = {"condition": pa.repeat(condition, count), "level": pa.repeat(level, count)}
        self.played[condition, level] = pa.table({**names, **played.columns()})
        if played.is_unpaired:
            self.levels[-1].unpaired = True
        self.levels[-1].trivial = played.lab.task.trivial_success(played.trace.seeds)

    @contextmanager
    def _recording_level(
        self, kind: Kind, name: str, swept: Point, settings: Point, do: str | None
    ) -> Iterator[None]:
        """Adds the level to `levels`, and marks it n/a if the block raises Unavailable."""
        record = LevelRecord(
            kind=kind,
            name=name,
            do=do,
            level=label(swept),
            swept=swept,
            settings=settings,
            unavailable=None,
        )
        self.levels.append(record)
        try:
            yield
        except Unavailable as error:
            record.unavailable, record.cause = str(error), error.cause
