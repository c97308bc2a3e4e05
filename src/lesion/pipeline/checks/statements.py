"""Checks that a study's claims, published figures, `over_training` and report name only what will
be measured."""

from lesion.errors import LesionError, SettingError, unknown
from lesion.pipeline.checks.experiments import Experiment, Experiments, Subjects
from lesion.study.claims import Claim, Gap, Quantity
from lesion.study.conditions import (
    Condition,
    Point,
    matches,
    spell,
)
from lesion.study.fields import as_list, blame
from lesion.study.metrics import HISTORY, HORIZON
from lesion.study.model import RESERVED_PREFIX, Study
from lesion.study.report import OWN_FIGURES


def check_statements(
    study: Study, subjects: Subjects, by_environment: dict[str, Experiments]
) -> None:
    """Raises unless each claim and published figure names something that will be measured."""
    experiments = {
        name: by_environment[study.environment_of(checked.subject.variant)]
        for name, checked in subjects.items()
    }
    for section in ("claims", "published"):
        for name, quantity in getattr(study, section).items():
            with blame(section, name):
                _check_quantity(quantity, subjects, experiments)


def check_over_training(
    study: Study, subjects: Subjects, by_environment: dict[str, Experiments]
) -> None:
    """Raises unless each name under `over_training` is a condition that any checkpoint can take."""
    conditions = {
        name: experiment.entry
        for experiments in by_environment.values()
        for name, experiment in experiments.items()
        if experiment.kind == "condition" and not name.startswith(RESERVED_PREFIX)
    }
    with blame("over_training"):
        for name in study.over_training:
            if name not in conditions:
                raise LesionError(unknown("condition", name, conditions))
            entry = conditions[name]
            if isinstance(entry, Condition) and (
                entry.checkpoint != "selected" or entry.plays_a_witness
            ):
                raise LesionError(f"'{name}' plays a checkpoint or a witness of its own.")
        if study.over_training and not any(
            s.subject.agent.has_checkpoints for s in subjects.values()
        ):
            raise LesionError("no agent has checkpoints. Give one the key checkpoints, or train.")


def check_report(study: Study, by_environment: dict[str, Experiments]) -> None:
    """Raises for a claim that is worded as a question, and for a label or a figure of something
    that the study does not run."""
    names = [name for experiments in by_environment.values() for name in experiments]
    known = [name for name in names if not name.startswith(RESERVED_PREFIX)]
    for name, claim in study.claims.items():
        if claim.says.strip().endswith("?"):
            cause = "put it as a statement, not as a question."
            raise SettingError(("claims", name, "says"), cause)
    for name in study.report.labels:
        if name not in known:
            raise SettingError(("report", "labels", name), unknown("experiment", name, known))
    figures = [*OWN_FIGURES, *known]
    for name in study.report.figures or []:
        if name not in figures:
            raise SettingError(("report", "figures"), unknown("figure", name, figures))


def _check_quantity(
    quantity: Quantity, subjects: Subjects, experiments: dict[str, Experiments]
) -> None:
    """Raises unless a claim's or a published figure's quantity will be measured, in its own
    units."""
    kept = _check_gap(quantity, subjects, experiments)
    metric = HISTORY
    if not quantity.is_history:
        metric = experiments[quantity.agent][quantity.source].record().metric(quantity.metric)
    if metric.unit == "%" and metric.limits[1] == 1:
        largest = 2 if quantity.minus else 1
        for key in ("above", "below", "value"):
            value = getattr(quantity, key, None) or 0
            if abs(value) > largest:
                cause = f"{quantity.metric} is a share: for {value:g}% write {value / 100:g}."
                raise SettingError((key,), cause)
    if quantity.minus:
        with blame("minus"):
            others = _check_gap(quantity.minus, subjects, experiments)
            if len(others) > 1 and others != kept:
                cause = "keep one level with `where`, or the same levels as the first quantity."
                raise SettingError((), cause)
    if isinstance(quantity, Claim):
        with blame("each"):
            _check_each(quantity, subjects)


def _check_each(claim: Claim, subjects: Subjects) -> None:
    """Raises unless the claim can be tested for each cue or in each run, as its `each` asks."""
    if "cue" in claim.each and not subjects[claim.agent].cues:
        raise LesionError("the task gives no info['cue'] with two or more values.")
    if "cue" in claim.each and claim.metric in ("smin", HORIZON.name, HISTORY.name):
        raise LesionError(f"{claim.metric} is over all cues.")
    if "run" in claim.each and len({tuple(subjects[name].runs) for name in claim.agents}) > 1:
        raise LesionError("its agents have different runs, so they cannot be compared in each.")


def _check_gap(gap: Gap, subjects: Subjects, experiments: dict[str, Experiments]) -> list[Point]:
    """Raises unless the gap (an agent's metric, or that less another agent's) will be measured.
    Returns the levels that its `where` keeps. `experiments` are by agent."""
    for key, agent in (("agent", gap.agent), ("versus", gap.versus)):
        if agent is not None and agent not in subjects:
            raise SettingError((key,), unknown("agent", agent, subjects))
    if gap.is_history:
        _check_whole(gap, "is of all windows and all cues.")
        return [{}]
    kind = "analysis" if gap.analysis else "condition"
    valid = [
        name
        for of_agent in experiments.values()
        for name, experiment in of_agent.items()
        if experiment.kind == kind
    ]
    if gap.source not in valid:
        raise SettingError((kind,), unknown(kind, gap.source, valid))
    for key, agent in (("agent", gap.agent), ("versus", gap.versus)):
        if agent is None:
            continue
        obstacle: str | None = "it is not among its agents."
        asked = experiments[agent].get(gap.source)
        if asked and agent in asked.agents:
            obstacle = asked.obstacle(subjects[agent])
        if obstacle:
            raise SettingError((key,), f"'{gap.source}' does not apply to '{agent}': {obstacle}")
    experiment = experiments[gap.agent][gap.source]
    if experiment.question:  # a registration could not tell if the question's code changed it
        cause = f"the question {experiment.question} defines it. Copy it into the study too."
        raise SettingError((kind,), cause)
    if gap.metric == HORIZON.name and gap.metric not in experiment.metrics:
        _check_horizon(gap, experiment)
        return [{}]
    if gap.metric not in experiment.metrics:
        cause = unknown(f"metric of '{gap.source}':", gap.metric, experiment.metrics)
        raise SettingError(("metric",), cause)
    cues = subjects[gap.agent].cues
    if gap.cue and gap.metric == "smin":
        raise SettingError(("cue",), "smin is over all cues; for one of them, use success.")
    if gap.cue and gap.cue not in cues:
        raise SettingError(("cue",), unknown("cue", gap.cue, cues))
    _check_where(gap, experiment)
    return [level for level in experiment.levels if matches(level, gap.where)]


def _check_horizon(gap: Gap, experiment: Experiment) -> None:
    """Raises unless the gap can be about the memory horizon. That takes a condition which resets
    the state at several periods, 1 among them, and no `where` or `cue`."""
    resets = experiment.entry and experiment.entry.do == "reset" and len(experiment.levels) > 1
    if not (resets and {"every": 1} in experiment.levels):
        cause = "needs a condition that only resets at several periods from 1, as `wiped` does."
        raise SettingError(("metric",), f"{HORIZON.name} {cause}")
    _check_whole(gap, "is of all periods and all cues.")


def _check_whole(gap: Gap, reason: str) -> None:
    """Raises if the gap has a `where` or a `cue`, which its metric cannot take."""
    for key in ("where", "cue"):
        if getattr(gap, key):
            raise SettingError((key,), f"{gap.metric} {reason}")


def _check_where(gap: Gap, experiment: Experiment) -> None:
    """Raises unless each key and value of the gap's `where` occurs in the experiment's levels."""
    keys = {key: None for level in experiment.levels for key in level}
    for key, wanted in gap.where.items():
        if key not in keys:
            cause = unknown(f"setting of '{gap.source}':", key, keys)
            raise SettingError(("where", key), cause)
        values = {spell(level[key]): None for level in experiment.levels if key in level}
        for value in as_list(wanted) or ["[]"]:
            if spell(value) not in values:
                cause = unknown(f"value of {key}:", spell(value), values)
                raise SettingError(("where", key), cause)
