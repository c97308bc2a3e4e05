"""Checks a study's conditions and analyses, and that its claims speak of what they measure."""

from collections.abc import Sequence
from dataclasses import dataclass

from lesion.builtin import TASKS
from lesion.errors import LesionError, SettingError, Unavailable, unknown
from lesion.experiments.abilities import Method
from lesion.experiments.analysis import ANALYSES
from lesion.experiments.intervention import intervention_of, units_of
from lesion.experiments.units import UNITS, units_out_of_range
from lesion.pipeline.checks.sections import sections
from lesion.pipeline.checks.subjects import CheckedSubject, Tasks
from lesion.results.records import Kind, Source
from lesion.study.claims import Claim, Gap, Quantity
from lesion.study.conditions import CONTROL, AnalysisEntry, Condition, Point, levels, matches, spell
from lesion.study.fields import as_list, blame
from lesion.study.metrics import CHANGE_OF, HORIZON, STANDARD, Metric
from lesion.study.model import RESERVED_PREFIX, Study
from lesion.study.report import OWN_FIGURES
from lesion.tasks.base import Task
from lesion.tasks.spaces import OBSERVATION

Subjects = dict[str, CheckedSubject]


@dataclass(frozen=True)
class Experiment:
    """A condition or an analysis, with the parts that its levels make."""

    entry: Condition | AnalysisEntry | None
    """Without its `agents`; None for the control."""
    agents: list[str]
    """The agents that it is asked of. One that cannot take it gets n/a."""
    levels: list[Point]
    metrics: dict[str, Metric]
    methods: Sequence[Method]

    @property
    def kind(self) -> Kind:
        return "analysis" if isinstance(self.entry, AnalysisEntry) else "condition"

    def source(self) -> Source:
        entry = self.entry.model_dump(exclude_defaults=True) if self.entry else {}
        return Source(kind=self.kind, entry=entry, metrics=list(self.metrics.values()))

    @property
    def names_read(self) -> set[str]:
        return {key for method in self.methods for key in method.names_read}

    def obstacle(self, subject: CheckedSubject) -> str | None:
        """Why this agent cannot take it, as far as can be told before running."""
        try:
            for method in self.methods:
                method.check(subject.abilities_for(method.used_sites))
        except Unavailable as error:
            return str(error)
        if isinstance(self.entry, Condition) and self.entry.checkpoint != "selected":
            return None if subject.subject.agent.trained else "it has only the one checkpoint."
        return None


Experiments = dict[str, Experiment]


def check_experiments(
    study: Study, everyone: Subjects, tasks: Tasks, environment: str
) -> Experiments:
    """All that will run in one environment: the control, the conditions and analyses that are asked
    of an agent there, and the battery."""
    settings, base = tasks.bases[environment]
    subjects = {
        name: one
        for name, one in everyone.items()
        if study.environment_of(one.subject.variant) == environment
    }
    conditions, analyses = sections(study, subjects, base)
    metrics = STANDARD | {name: Metric(name) for name in study.task.metrics}
    unpaired = {name: metric for name, metric in metrics.items() if name not in CHANGE_OF}
    found = {CONTROL: Experiment(None, list(subjects), [{}], unpaired, [])}
    own_forms = TASKS[settings.id].analyses if settings.id in TASKS else {}
    for name, entry in conditions.items():
        condition = Condition.parse(entry)
        with blame("conditions", name):
            if not (agents := _named_agents(condition.agents, everyone, subjects)):
                continue
            found[name] = _condition(condition, agents, metrics)
            if name in (study.conditions or {}):
                _check_agents(found[name], everyone, condition.agents)
            for method in found[name].methods:
                method.check_task(base)
            _check_units(found[name], condition, subjects)
        for level in levels(condition):
            for task in {repr(s.subject.task): s.subject.task for s in subjects.values()}.values():
                tasks.check_change(task, level.task, ("conditions", name, "task"))
    for name, entry in analyses.items():
        if name in found:
            section = "conditions" if name in (study.conditions or {}) else "analyses"
            raise SettingError(
                (section, name), "the standard battery uses this name; pick another."
            )
        analysis = AnalysisEntry.parse(entry)
        analysis = analysis.model_copy(update={"do": own_forms.get(analysis.do, analysis.do)})
        with blame("analyses", name):
            if not (agents := _named_agents(analysis.agents, everyone, subjects)):
                continue
            found[name] = _analysis(analysis, agents, base)
            if name in (study.analyses or {}):
                _check_agents(found[name], everyone, analysis.agents)
    return found


def _condition(condition: Condition, agents: list[str], metrics: dict[str, Metric]) -> Experiment:
    expanded = levels(condition)
    edits = [intervention_of(condition, level)[0] for level in expanded] if condition.do else []
    own = _declared(edits[0]) if edits else {}
    if taken := [name for name in own if name in metrics]:
        raise SettingError(("do",), f"its metric '{taken[0]}' is lesion's or the task's already.")
    if taken := [name for name in own if name in expanded[0].swept]:
        raise SettingError((taken[0],), "a swept option and a metric cannot share a name.")
    entry, settings = condition.model_copy(update={"agents": None}), [x.settings for x in expanded]
    return Experiment(entry, agents, settings, metrics | own, edits)


def _analysis(settings: AnalysisEntry, agents: list[str], task: Task) -> Experiment:
    analysis = ANALYSES.of(settings)
    entry = settings.model_copy(update={"agents": None})
    return Experiment(entry, agents, analysis.levels_on(task), _declared(analysis), [analysis])


def _declared(method: Method) -> dict[str, Metric]:
    return {metric.name: metric for metric in method.declared_metrics()}


def _named_agents(names: list[str] | None, everyone: Subjects, among: Subjects) -> list[str]:
    """An agent's name stands for all of its variants, and for all that its sweep makes."""
    known = {n: (one.subject.base, one.subject.label, n) for n, one in everyone.items()}
    valid = dict.fromkeys(name for column in zip(*known.values(), strict=True) for name in column)
    for name in names or []:
        if name not in valid:
            raise SettingError(("agents",), unknown("agent", name, valid))
    return [name for name in among if names is None or set(known[name]) & set(names)]


def _check_agents(experiment: Experiment, subjects: Subjects, named: list[str] | None) -> None:
    for method in experiment.methods:
        for site, key in method.used_sites.items():
            known = (site in one.abilities_for([site]).sites for one in subjects.values())
            if key in method.model_fields_set and not any(known):
                sites = {found: None for one in subjects.values() for found in one.find_sites()}
                raise SettingError((key,), unknown("site", site, sites))
    for name in experiment.agents if named else []:
        if obstacle := experiment.obstacle(subjects[name]):
            raise SettingError(("agents",), f"'{name}' cannot take this: {obstacle}")


def _check_units(experiment: Experiment, condition: Condition, subjects: Subjects) -> None:
    for level, method in zip(levels(condition), experiment.methods, strict=False):
        if (units := units_of(condition, level)) is None:
            continue
        if method.site == OBSERVATION:
            raise SettingError((UNITS,), "an observation has no units; give a part or a slice.")
        shapes = (subjects[name].find_sites().get(method.site) for name in experiment.agents)
        reasons = [units_out_of_range(units, method.site, shape) for shape in shapes if shape]
        if reasons and all(reasons):
            raise SettingError((UNITS,), str(reasons[0]))


def check_statements(
    study: Study, subjects: Subjects, by_environment: dict[str, Experiments]
) -> None:
    """Raises unless each claim and published figure names something that will be measured."""
    experiments = {
        name: by_environment[study.environment_of(one.subject.variant)]
        for name, one in subjects.items()
    }
    for section in ("claims", "published"):
        for name, quantity in getattr(study, section).items():
            with blame(section, name):
                _check_quantity(quantity, subjects, experiments)


def check_report(study: Study, by_environment: dict[str, Experiments]) -> None:
    """Raises for a label or a figure of something that the study does not run."""
    every = (name for own in by_environment.values() for name in own)
    known = {name: None for name in every if not name.startswith(RESERVED_PREFIX)}
    for name in (name for name, claim in study.claims.items() if claim.says.strip().endswith("?")):
        raise SettingError(("claims", name, "says"), "put it as a statement, not as a question.")
    for name in (name for name in study.report.labels if name not in known):
        raise SettingError(("report", "labels", name), unknown("experiment", name, known))
    for name in study.report.figures or []:
        if name not in (valid := [*OWN_FIGURES, *known]):
            raise SettingError(("report", "figures"), unknown("figure", name, valid))


def _check_quantity(
    quantity: Quantity, subjects: Subjects, experiments: dict[str, Experiments]
) -> None:
    kept = _check_gap(quantity, subjects, experiments)
    metric = experiments[quantity.agent][quantity.source].source().metric(quantity.metric)
    if metric.unit == "%" and metric.limits[1] == 1:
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
    if isinstance(quantity, Claim):
        with blame("each"):
            _check_each(quantity, subjects)


def _check_each(claim: Claim, subjects: Subjects) -> None:
    if "cue" in claim.each and not subjects[claim.agent].cues:
        raise LesionError("the task gives no info['cue'] with two or more values.")
    if "cue" in claim.each and claim.metric in ("smin", HORIZON.name):
        raise LesionError(f"{claim.metric} is over all cues.")
    if "run" in claim.each and len({tuple(subjects[name].runs) for name in claim.agents}) > 1:
        raise LesionError("its agents have different runs, so they cannot be compared in each.")


def _check_gap(gap: Gap, subjects: Subjects, experiments: dict[str, Experiments]) -> list[Point]:
    """`experiments` are by agent. Returns the levels that the gap keeps."""
    kind = "analysis" if gap.analysis else "condition"
    valid = {name: 0 for own in experiments.values() for name in own if own[name].kind == kind}
    if gap.source not in valid:
        raise SettingError((kind,), unknown(kind, gap.source, valid))
    for key, agent in (("agent", gap.agent), ("versus", gap.versus)):
        if agent is None:
            continue
        if agent not in subjects:
            raise SettingError((key,), unknown("agent", agent, subjects))
        obstacle: str | None = "it is not among its agents."
        if (own := experiments[agent].get(gap.source)) and agent in own.agents:
            obstacle = own.obstacle(subjects[agent])
        if obstacle:
            raise SettingError((key,), f"'{gap.source}' does not apply to '{agent}': {obstacle}")
    experiment = experiments[gap.agent][gap.source]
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
    resets = experiment.entry and experiment.entry.do == "reset" and len(experiment.levels) > 1
    if not (resets and {"every": 1} in experiment.levels):
        cause = "needs a condition that only resets at several periods from 1, as `wiped` does."
        raise SettingError(("metric",), f"{HORIZON.name} {cause}")
    for key in ("where", "cue"):
        if getattr(gap, key):
            raise SettingError((key,), f"{HORIZON.name} is of all periods and all cues.")


def _check_where(gap: Gap, experiment: Experiment) -> None:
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
