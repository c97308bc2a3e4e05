"""The conditions and analyses that a study runs: its own, and the battery's."""

from collections.abc import Mapping

from lesion.agents.base import STATE
from lesion.errors import SettingError
from lesion.experiments import battery
from lesion.experiments.analyses.variables.analysis import Variables
from lesion.experiments.analysis import ANALYSES
from lesion.pipeline.checks.subjects import CheckedSubject
from lesion.study.conditions import AnalysisEntry
from lesion.study.fields import blame
from lesion.study.model import RANDOM_POLICY, Study
from lesion.tasks.base import Task

Section = dict[str, object]


def sections(
    study: Study, subjects: Mapping[str, CheckedSubject], task: Task
) -> tuple[Section, Section]:
    """By name, the entries of both. Those about memory are asked only of agents that have one."""
    stateful = [name for name, one in subjects.items() if STATE in one.abilities.sites]
    adapters = {name: one.subject.agent.adapter for name, one in subjects.items()}
    # An adapter passes for stateful until it is played, so it is asked both.
    others = [
        n for n, one in adapters.items() if one != RANDOM_POLICY and (one or n not in stateful)
    ]
    analyses: Section = dict(
        battery.STANDARD_ANALYSES if study.analyses is None else study.analyses
    )
    conditions: Section = dict(study.conditions or {})
    if study.conditions is None:
        standard = battery.standard_conditions(task)
        remembers = {battery.REMEMBERS: standard.pop(battery.REMEMBERS)}
        conditions |= standard
        conditions |= {} if battery.REMEMBERS in analyses else _asked_of(stateful, remembers)
        if study.analyses is None:
            analyses |= _asked_of(stateful, battery.OF_MEMORY)
            analyses |= _asked_of(others, battery.OF_LAYERS)
    if study.task.variables:
        _add_variables(study, conditions, analyses)
    return conditions | battery.VERDICT_CONDITIONS, analyses | battery.VERDICT_ANALYSES


def _asked_of(agents: list[str], entries: battery.Entries) -> Section:
    return {name: {**entry, "agents": agents} for name, entry in entries.items() if agents}


def _add_variables(study: Study, conditions: Section, analyses: Section) -> None:
    """Whoever names variables gets an answer about each, for every agent."""
    own = {name: one for name, one in (study.analyses or {}).items() if one.do == "variables"}
    if not own:
        _check_free(study, "variables")
        own["variables"] = analyses["variables"] = AnalysisEntry(do="variables")
    for name, entry in own.items():
        with blame("analyses", name):
            analysis = ANALYSES.of(entry)
        if isinstance(analysis, Variables) and analysis.uses:
            _check_free(study, battery.uses_name(name))
            condition = battery.uses_condition(study.task.variables, analysis.site)
            conditions[battery.uses_name(name)] = {**condition, "agents": entry.agents}


def _check_free(study: Study, name: str) -> None:
    for section in ("conditions", "analyses"):
        if name in (getattr(study, section) or {}):
            raise SettingError((section, name), "task.variables needs this name; pick another.")
