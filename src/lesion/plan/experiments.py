"""Checks a study's conditions and analyses, and decides which agents take each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lesion.errors import SettingError, unknown
from lesion.experiments import battery
from lesion.experiments.abilities import Method, Unavailable
from lesion.experiments.analysis import ANALYSES
from lesion.experiments.intervention import intervention_of
from lesion.plan.subjects import CheckedSubject, Tasks
from lesion.study.conditions import CONTROL, STANDARD_METRICS, Analysis, Condition
from lesion.study.fields import blame
from lesion.study.model import Study
from lesion.study.sweeps import levels

Subjects = dict[str, CheckedSubject]


@dataclass(frozen=True)
class Experiment:
    kind: str
    """`condition` or `analysis`"""
    settings: dict[str, Any]
    agents: list[str]
    """The agents that it is asked of. One that cannot take it gets n/a."""
    levels: list[dict[str, Any]]
    metrics: Sequence[str]
    methods: Sequence[Method]

    def obstacle(self, subject: CheckedSubject) -> str | None:
        """Why this agent cannot take it, as far as can be told before running."""
        try:
            for method in self.methods:
                method.check(subject.abilities)
        except Unavailable as error:
            return str(error)
        if self.settings.get("checkpoint", "selected") != "selected":
            return None if subject.subject.agent.trained else "it has only the one checkpoint."
        return None


def check_experiments(study: Study, subjects: Subjects, tasks: Tasks) -> dict[str, Experiment]:
    conditions = {
        **_or(study.conditions, battery.standard_conditions(tasks.base.observation_space)),
        **battery.VERDICT_CONDITIONS,
    }
    analyses = {**_or(study.analyses, battery.STANDARD_ANALYSES), **battery.VERDICT_ANALYSES}
    metrics = (*STANDARD_METRICS, "p_correct", *study.task.metrics)
    unpaired = [metric for metric in metrics if not metric.endswith("_change")]
    found = {CONTROL: Experiment("control", {}, list(subjects), [{}], unpaired, [])}
    for name, entry in conditions.items():
        condition = Condition.parse(entry)
        with blame("conditions", name):
            found[name] = _condition(condition, subjects, metrics)
            _check_agents(found[name], subjects, condition.agents, name in (study.conditions or {}))
            for method in found[name].methods:
                method.check_task(tasks.base)
        for level in levels(condition):
            for task in {repr(s.subject.task): s.subject.task for s in subjects.values()}.values():
                tasks.check_change(task, level.task, ("conditions", name, "task"))
    for name, entry in analyses.items():
        if name in found:
            section = "conditions" if name in (study.conditions or {}) else "analyses"
            raise SettingError(
                (section, name), "the standard battery uses this name; pick another."
            )
        analysis = Analysis.parse(entry)
        with blame("analyses", name):
            found[name] = _analysis(analysis, subjects)
            _check_agents(found[name], subjects, analysis.agents, name in (study.analyses or {}))
    return found


def _or(section: dict[str, Any] | None, standard: dict[str, Any]) -> dict[str, Any]:
    return standard if section is None else section


def _condition(condition: Condition, subjects: Subjects, metrics: Sequence[str]) -> Experiment:
    expanded = levels(condition)
    edits = [intervention_of(condition, level)[0] for level in expanded] if condition.do else []
    return Experiment(
        "condition",
        condition.model_dump(exclude={"agents"}, exclude_defaults=True),
        _named_agents(condition.agents, subjects),
        [level.settings for level in expanded],
        (*metrics, *(edits[0].metrics if edits else ())),
        edits,
    )


def _analysis(settings: Analysis, subjects: Subjects) -> Experiment:
    analysis = ANALYSES.of(settings)
    return Experiment(
        "analysis",
        settings.model_dump(exclude={"agents"}),
        _named_agents(settings.agents, subjects),
        analysis.levels(),
        analysis.metrics,
        [analysis],
    )


def _named_agents(names: list[str] | None, subjects: Subjects) -> list[str]:
    """An agent's name stands for all of its variants."""
    valid = {**{checked.subject.base: None for checked in subjects.values()}, **subjects}
    for name in names or []:
        if name not in valid:
            raise SettingError(("agents",), unknown("agent", name, valid))
    return [
        name
        for name, checked in subjects.items()
        if names is None or name in names or checked.subject.base in names
    ]


def _check_agents(
    experiment: Experiment, subjects: Subjects, named: list[str] | None, written: bool
) -> None:
    sites = {site: None for checked in subjects.values() for site in checked.abilities.sites}
    for method in experiment.methods if written else []:
        for site, key in method.used_sites.items():
            if key in method.model_fields_set and site not in sites:
                raise SettingError((key,), unknown("site", site, sites))
    for name in experiment.agents if named else []:
        if obstacle := experiment.obstacle(subjects[name]):
            raise SettingError(("agents",), f"'{name}' cannot take this: {obstacle}")
