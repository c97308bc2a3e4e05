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
    """Returns the entries of the conditions and of the analyses, each by name. Those about memory
    are asked only of agents that have one."""
    stateful, maybe_stateless = [], []
    for name, checked in subjects.items():
        adapter = checked.subject.agent.adapter
        if STATE in checked.abilities.sites:
            stateful.append(name)
        # An adapter passes for stateful until it is played, so it is asked both.
        if adapter != RANDOM_POLICY and (adapter or name not in stateful):
            maybe_stateless.append(name)
    analyses: Section = dict(
        battery.STANDARD_ANALYSES if study.analyses is None else study.analyses
    )
    conditions: Section = dict(study.conditions or {})
    if study.conditions is None:
        standard = battery.standard_conditions(task)
        remembers = {battery.REMEMBERS: standard.pop(battery.REMEMBERS)}
        conditions |= standard
        if battery.REMEMBERS not in analyses:
            conditions |= _asked_of(stateful, remembers)
        if study.analyses is None:
            analyses |= _asked_of(stateful, battery.OF_MEMORY)
            analyses |= _asked_of(maybe_stateless, battery.OF_LAYERS)
    if study.task.variables:
        _add_variables(study, conditions, analyses)
    return conditions | battery.VERDICT_CONDITIONS, analyses | battery.VERDICT_ANALYSES


def _asked_of(agents: list[str], entries: battery.Entries) -> Section:
    """Returns the entries for these agents only, and none if there are no such agents."""
    return {name: {**entry, "agents": agents} for name, entry in entries.items() if agents}


def _add_variables(study: Study, conditions: Section, analyses: Section) -> None:
    """Adds the analysis that probes for the task's variables, unless the study has its own, and for
    each such analysis the condition that tests whether they are used."""
    probing = {
        name: entry for name, entry in (study.analyses or {}).items() if entry.do == "variables"
    }
    if not probing:
        _check_free(study, "variables")
        probing["variables"] = analyses["variables"] = AnalysisEntry(do="variables")
    for name, entry in probing.items():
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
