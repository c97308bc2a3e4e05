"""The conditions and analyses that a study runs: its own or the standard ones, and those that its
questions need."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lesion.errors import Keys, SettingError
from lesion.questions.question import Default, Question, asked
from lesion.results.records import Kind
from lesion.study.conditions import CONTROL, AnalysisEntry, Condition
from lesion.study.fields import Name, Settings, blame
from lesion.study.model import RESERVED_PREFIX, Study
from lesion.tasks.base import Task

_SECTIONS: dict[Kind, tuple[str, type[Condition | AnalysisEntry]]] = {
    "condition": ("conditions", Condition),
    "analysis": ("analyses", AnalysisEntry),
}
# These give figures, but no question is judged by them.
_PROBES = Default("analysis", "probes", {"do": "probe"})
_NOISE = {"do": "noise", "at": "50%", "sigma": [0, 0.5, 1, 2], "scaled": True}
_DESCRIPTIVE = [
    Default("condition", "reset", {"do": "reset", "at": ["25%", "50%", "75%"]}, if_named=True),
    Default("condition", "noise", _NOISE, if_named=True),
    Default("condition", "opposite", {"do": "patch", "donor": "twin", "at": "decision"}),
    _PROBES,
]
# The order of the tables and figures. Any other name comes after these.
_ORDER = "reset wiped window donor noise opposite occlude swap remembers probes".split()


def standard_battery(task: Task) -> list[Default]:
    """Returns all that may run if a study has neither `conditions` nor `analyses`."""
    defaults = _DESCRIPTIVE + [part for question in asked({}) for part in question.defaults(task)]
    places = {name: place for place, name in enumerate(_ORDER)}
    return sorted(defaults, key=lambda default: places.get(default.name, len(_ORDER)))


class Planned(NamedTuple):
    """A condition or an analysis that a study runs."""

    entry: Condition | AnalysisEntry
    keys: Keys
    """The place in the study file to blame for a mistake in it."""


class _Needs(Settings):
    """What a question asks to have run, checked as the study's own sections are."""

    conditions: dict[Name, Condition]
    analyses: dict[Name, AnalysisEntry]


def plan_experiments(
    study: Study, task: Task, agents: Mapping[str, Sequence[str]]
) -> dict[str, Planned]:
    """Returns all that the study runs on this task, by name, and the conditions first. `agents`
    lists the `stateful` and the `stateless` ones, since some defaults are for one kind only."""
    planned = {}
    for section in ("conditions", "analyses"):
        for name, entry in (getattr(study, section) or {}).items():
            planned[name] = Planned(entry, (section, name))
    for default in standard_battery(task):
        entry = default.entry
        if default.asked_of != "all":
            entry = {**entry, "agents": list(agents[default.asked_of])}
        if not _is_wanted(default, study) or entry.get("agents") == []:
            continue
        if default.name in planned:
            cause = "the standard battery uses this name; pick another."
            raise SettingError(planned[default.name].keys, cause)
        section, model = _SECTIONS[default.kind]
        planned[default.name] = Planned(model.parse(entry), (section, default.name))
    for question in asked(study.questions):
        _add_needs(planned, study, question)

    def place(name: str) -> tuple[bool, bool]:
        return isinstance(planned[name].entry, AnalysisEntry), name.startswith(RESERVED_PREFIX)

    return {name: planned[name] for name in sorted(planned, key=place)}


def _is_wanted(default: Default, study: Study) -> bool:
    """Whether the study runs this default. A study's own section replaces the standard one. Only
    the probes stay beside its conditions, and `remembers` gives way to an analysis of that name."""
    if default.kind == "analysis":
        return study.analyses is None and (default is _PROBES or study.conditions is None)
    yields_its_name = default.asked_of != "all" and default.name in (study.analyses or {})
    if study.conditions is not None or yields_its_name:
        return False
    return not default.if_named or default.name in _named_experiments(study)


def _named_experiments(study: Study) -> set[str]:
    """Returns the names that the study's claims, published figures, `over_training` and report
    refer to. A comparison of agents gives their horizons, which takes `wiped`."""
    quantities = [*study.claims.values(), *study.published.values()]
    gaps = [gap for quantity in quantities for gap in quantity.gaps]
    names = {*(gap.source for gap in gaps), *study.report.labels, *(study.report.figures or ())}
    names.update(study.over_training)
    return names | {"wiped"} if study.is_compared else names


def _add_needs(planned: dict[str, Planned], study: Study, question: Question) -> None:
    """Adds what a question needs. It may share an experiment with the study, the standard battery
    or another question, if both define it alike."""
    wanted = {"conditions": question.conditions(study), "analyses": question.analyses(study)}
    with blame("questions", question.name):
        needs = _Needs.parse(wanted)
    written = {*(study.conditions or {}), *(study.analyses or {})}
    entries: dict[str, Condition | AnalysisEntry] = {**needs.analyses, **needs.conditions}
    for name, entry in entries.items():
        keys = "questions", question.name, name
        if name in written and _alike(planned[name].entry, entry):
            continue
        if name in written:
            cause = f"the question {question.name} needs this name; pick another."
            raise SettingError(planned[name].keys, cause)
        if name == CONTROL or (name in planned and not _alike(planned[name].entry, entry)):
            raise SettingError(keys, "another condition or analysis has this name; pick another.")
        planned[name] = Planned(entry, keys)


def _alike(first: Condition | AnalysisEntry, second: Condition | AnalysisEntry) -> bool:
    return first.model_dump(exclude={"agents"}) == second.model_dump(exclude={"agents"})
