"""Checks a study's conditions and analyses.

A subject is one agent under one variant of the task. A method is an intervention or an analysis.
The battery is the set of standard experiments that lesion adds to a study's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lesion.agents.base import STATE
from lesion.builtin import TASKS
from lesion.errors import NO_STATE, SettingError, Unavailable, unknown
from lesion.experiments.abilities import Method
from lesion.experiments.analysis import ANALYSES
from lesion.experiments.intervention import intervention_of, units_of
from lesion.experiments.units import UNITS, units_out_of_range
from lesion.pipeline.checks.subjects import CheckedSubject, Tasks
from lesion.questions.battery import plan_experiments
from lesion.results.labels import short_site
from lesion.results.records import ExperimentRecord, Kind
from lesion.study.conditions import (
    CONTROL,
    STAND_INS,
    AnalysisEntry,
    Condition,
    Point,
    levels,
)
from lesion.study.fields import blame
from lesion.study.metrics import CHANGE_OF, STANDARD, Metric
from lesion.study.model import RANDOM_POLICY, Study
from lesion.tasks.base import Task
from lesion.tasks.spaces import OBSERVATION

Subjects = dict[str, CheckedSubject]
_ONE_CHECKPOINT = "it has only the one checkpoint."


@dataclass(frozen=True)
class Experiment:
    """A condition or an analysis, with the parts that its levels make."""

    entry: Condition | AnalysisEntry | None
    """Its entry in the study, without `agents`; None for the control."""
    agents: list[str]
    """The agents that it is asked of. One that cannot take it gets n/a."""
    levels: list[Point]
    metrics: dict[str, Metric]
    methods: Sequence[Method]
    question: str = ""
    """The study's own question that asks for it, if any."""

    @property
    def kind(self) -> Kind:
        return "analysis" if isinstance(self.entry, AnalysisEntry) else "condition"

    def record(self) -> ExperimentRecord:
        """Returns what statistics and the report need to know of it."""
        labels = {
            getattr(method, "plain_label", "").replace("{site}", short_site(method.site))
            for method in self.methods
        }
        return ExperimentRecord(
            kind=self.kind,
            entry=self.entry.model_dump(exclude_defaults=True) if self.entry else {},
            metrics=list(self.metrics.values()),
            edit_label=labels.pop() if len(labels) == 1 else "",
            categorical_options=list(self.methods[0].categorical_options) if self.methods else [],
        )

    @property
    def names_read(self) -> set[str]:
        """Which of the task's keys `parts` and `variables` it reads."""
        return {key for method in self.methods for key in method.names_read}

    def obstacle(self, subject: CheckedSubject) -> str | None:
        """Says why this agent cannot take it, as far as can be told before running; None if it
        can."""
        try:
            for method in self.methods:
                method.check(subject.abilities_for(method.used_sites))
        except Unavailable as error:
            return str(error)
        if not isinstance(self.entry, Condition):
            return None
        if self.entry.checkpoint in STAND_INS:
            return None if STATE in subject.abilities.sites else NO_STATE
        if self.entry.checkpoint != "selected":
            return None if subject.subject.agent.has_checkpoints else _ONE_CHECKPOINT
        return None


Experiments = dict[str, Experiment]


def check_experiments(
    study: Study, everyone: Subjects, tasks: Tasks, environment: str
) -> Experiments:
    """Checks and returns all that will run in one environment: the control, the conditions and
    analyses that are asked of an agent there, and the battery. `everyone` has all agents."""
    settings, task = tasks.bases[environment]
    subjects = {
        name: checked
        for name, checked in everyone.items()
        if study.environment_of(checked.subject.variant) == environment
    }
    metrics = STANDARD | {name: Metric(name) for name in study.task.metrics}
    unpaired = {name: metric for name, metric in metrics.items() if name not in CHANGE_OF}
    experiments = {CONTROL: Experiment(None, list(subjects), [{}], unpaired, [])}
    own_analyses = TASKS[settings.id].analyses if settings.id in TASKS else {}
    distinct_tasks = {
        repr(checked.subject.task): checked.subject.task for checked in subjects.values()
    }
    written = {*(study.conditions or {}), *(study.analyses or {})}
    for name, (entry, keys) in plan_experiments(study, task, _by_memory(subjects)).items():
        question = str(keys[1]) if keys[0] == "questions" and keys[1] in study.questions else ""
        with blame(*keys):
            agents = _named_agents(entry.agents, everyone, subjects)
            if not agents:
                continue
            if isinstance(entry, Condition):
                experiment = _expand_condition(entry, agents, metrics)
            else:
                entry = entry.model_copy(update={"do": own_analyses.get(entry.do, entry.do)})
                experiment = _expand_analysis(entry, agents, task)
            if name in written or question:
                _check_agents(experiment, everyone, entry.agents)
            if isinstance(entry, Condition):
                for method in experiment.methods:
                    method.check_task(task)
                _check_units(experiment, entry, subjects)
        if isinstance(entry, Condition):
            for level in levels(entry):
                for agent_task in distinct_tasks.values():
                    tasks.check_change(agent_task, level.task, (*keys, "task"))
        experiments[name] = replace(experiment, question=question)
    return experiments


def _by_memory(subjects: Subjects) -> dict[str, list[str]]:
    """Sorts agents into `stateful` and `stateless`. An adapter or a user's trainer's agent is among
    both, since only playing it tells, and the random policy is among neither."""
    agents: dict[str, list[str]] = {"stateful": [], "stateless": []}
    for name, checked in subjects.items():
        has_state, agent = STATE in checked.abilities.sites, checked.subject.agent
        if has_state:
            agents["stateful"].append(name)
        if agent.adapter != RANDOM_POLICY and (agent.adapter or agent.train or not has_state):
            agents["stateless"].append(name)
    return agents


def _expand_condition(
    condition: Condition, agents: list[str], metrics: dict[str, Metric]
) -> Experiment:
    """Returns the condition as an experiment, with an intervention for each level. Raises if the
    name of one of its metrics is taken."""
    expanded = levels(condition)
    edits = [intervention_of(condition, level)[0] for level in expanded] if condition.do else []
    declared = _metrics_by_name(edits[0]) if edits else {}
    if taken := [name for name in declared if name in metrics]:
        raise SettingError(("do",), f"its metric '{taken[0]}' is lesion's or the task's already.")
    if taken := [name for name in declared if name in expanded[0].swept]:
        raise SettingError((taken[0],), "a swept option and a metric cannot share a name.")
    entry = condition.model_copy(update={"agents": None})
    settings = [level.settings for level in expanded]
    return Experiment(entry, agents, settings, metrics | declared, edits)


def _expand_analysis(settings: AnalysisEntry, agents: list[str], task: Task) -> Experiment:
    analysis = ANALYSES.of(settings)
    entry = settings.model_copy(update={"agents": None})
    return Experiment(
        entry, agents, analysis.levels_on(task), _metrics_by_name(analysis), [analysis]
    )


def _metrics_by_name(method: Method) -> dict[str, Metric]:
    return {metric.name: metric for metric in method.declared_metrics()}


def _named_agents(names: list[str] | None, everyone: Subjects, among: Subjects) -> list[str]:
    """Returns the agents `among` these that the names stand for; with no names, all of them. An
    entry's name stands for all of its variants, and for all that its sweep makes."""
    if names is None:
        return list(among)
    subjects = [checked.subject for checked in everyone.values()]
    valid = [subject.base for subject in subjects] + [subject.label for subject in subjects]
    valid += everyone
    for name in names:
        if name not in valid:
            raise SettingError(("agents",), unknown("agent", name, valid))
    return [
        name
        for name, checked in among.items()
        if {checked.subject.base, checked.subject.label, name} & set(names)
    ]


def _check_agents(experiment: Experiment, subjects: Subjects, named: list[str] | None) -> None:
    """Raises for a site that no agent has, and for a `named` agent that cannot take it."""
    agents = subjects.values()
    for method in experiment.methods:
        for site, key in method.used_sites.items():
            if key not in method.model_fields_set:
                continue
            if not any(site in agent.abilities_for([site]).sites for agent in agents):
                sites = [agent_site for agent in agents for agent_site in agent.find_sites()]
                raise SettingError((key,), unknown("site", site, sites))
    if named:
        for name in experiment.agents:
            if obstacle := experiment.obstacle(subjects[name]):
                raise SettingError(("agents",), f"'{name}' cannot take this: {obstacle}")


def _check_units(experiment: Experiment, condition: Condition, subjects: Subjects) -> None:
    """Raises if a level names units that none of its agents has."""
    for level, method in zip(levels(condition), experiment.methods, strict=False):
        units = units_of(condition, level)
        if units is None:
            continue
        if method.site == OBSERVATION:
            raise SettingError((UNITS,), "an observation has no units; give a part or a slice.")
        shapes = (subjects[name].find_sites().get(method.site) for name in experiment.agents)
        reasons = [units_out_of_range(units, method.site, shape) for shape in shapes if shape]
        if reasons and all(reasons):
            raise SettingError((UNITS,), str(reasons[0]))
