"""Checks that claims and published figures speak of things that will be measured."""

from lesion.errors import SettingError, unknown
from lesion.plan.experiments import Experiment, Subjects
from lesion.study.claims import Gap, Quantity
from lesion.study.conditions import RATES
from lesion.study.fields import as_list, blame
from lesion.study.model import Study
from lesion.study.sweeps import matches, spell


def check_statements(study: Study, subjects: Subjects, experiments: dict[str, Experiment]) -> None:
    for section in ("claims", "published"):
        for name, quantity in getattr(study, section).items():
            with blame(section, name):
                _check_quantity(quantity, subjects, experiments)


def _check_quantity(
    quantity: Quantity, subjects: Subjects, experiments: dict[str, Experiment]
) -> None:
    kept = _check_gap(quantity, subjects, experiments)
    if quantity.metric in (*RATES, "success_change"):
        for key in ("above", "below", "value"):
            if abs(value := getattr(quantity, key, None) or 0) > (2 if quantity.minus else 1):
                cause = f"{quantity.metric} is a share: for {value:g}% write {value / 100:g}."
                raise SettingError((key,), cause)
    if quantity.minus:
        with blame("minus"):
            others = _check_gap(quantity.minus, subjects, experiments)
            if len(others) > 1 and others != kept:
                cause = "keep one level with `where`, or the same levels as the first quantity."
                raise SettingError((), cause)


def _check_gap(gap: Gap, subjects: Subjects, experiments: dict[str, Experiment]) -> list[dict]:
    """Returns the levels that the gap keeps."""
    kind = "analysis" if gap.analysis else "condition"
    valid = [
        name for name, e in experiments.items() if (e.kind == "analysis") == bool(gap.analysis)
    ]
    if gap.source not in valid:
        raise SettingError((kind,), unknown(kind, gap.source, valid))
    experiment = experiments[gap.source]
    for key, agent in (("agent", gap.agent), ("versus", gap.versus)):
        if agent is None:
            continue
        if agent not in subjects:
            raise SettingError((key,), unknown("agent", agent, subjects))
        left_out = None if agent in experiment.agents else "it is not among its agents."
        if obstacle := left_out or experiment.obstacle(subjects[agent]):
            raise SettingError((key,), f"'{gap.source}' does not apply to '{agent}': {obstacle}")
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


def _check_where(gap: Gap, experiment: Experiment) -> None:
    for key, wanted in gap.where.items():
        if key not in experiment.levels[0]:
            cause = unknown(f"setting of '{gap.source}':", key, experiment.levels[0])
            raise SettingError(("where", key), cause)
        values = [spell(level[key]) for level in experiment.levels if key in level]
        for value in as_list(wanted) or ["[]"]:
            if spell(value) not in values:
                raise SettingError(
                    ("where", key), unknown(f"value of {key}:", spell(value), values)
                )
