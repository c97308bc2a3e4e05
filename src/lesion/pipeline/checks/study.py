"""A study that has been checked against what its task, agents and experiments can do.

A subject is one agent under one variant of the task.
"""

from dataclasses import dataclass

from lesion.errors import SettingError, blaming_users_code
from lesion.parts import extend_import_path
from lesion.pipeline.canonical import canonical
from lesion.pipeline.checks.experiments import (
    Experiment,
    check_experiments,
)
from lesion.pipeline.checks.limits import check_jobs, check_size
from lesion.pipeline.checks.outside import check_inputs
from lesion.pipeline.checks.statements import check_over_training, check_report, check_statements
from lesion.pipeline.checks.subjects import (
    CheckedSubject,
    Tasks,
    check_subject,
    with_own_time_limit,
)
from lesion.pipeline.checks.tuning import pilots_of
from lesion.pipeline.registration import standing
from lesion.study.claims import Standing
from lesion.study.document import FileError
from lesion.study.file import StudyFile
from lesion.study.model import RESERVED_PREFIX, Study
from lesion.tasks.instances import closing_envs


@dataclass(frozen=True)
class CheckedStudy:
    """A study under one preset, with all that planning needs to know of its parts."""

    file: StudyFile
    preset: str
    study: Study
    subjects: dict[str, CheckedSubject]
    by_environment: dict[str, dict[str, Experiment]]
    """The experiments by name, for each of `Study.environment_of`."""
    import_path: list[str]
    standing: Standing
    """Which of its claims and findings are as they were registered."""
    warnings: dict[str, str]
    """Each with its file and line, by agent. One about the task has an empty name."""

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def experiments(self) -> dict[str, Experiment]:
        """All experiments by name. One that differs between environments is as in the first."""
        merged: dict[str, Experiment] = {}
        for experiments in self.by_environment.values():
            for name, experiment in experiments.items():
                merged.setdefault(name, experiment)
        return merged

    def experiments_of(self, agent: str) -> dict[str, Experiment]:
        """Returns the conditions and analyses that are asked of an agent, without the control."""
        environment = self.study.environment_of(self.subjects[agent].subject.variant)
        return {
            name: experiment
            for name, experiment in self.by_environment[environment].items()
            if experiment.entry and agent in experiment.agents
        }

    def conditions_of(self, agent: str) -> list[Experiment]:
        return [
            experiment
            for experiment in self.experiments_of(agent).values()
            if experiment.kind == "condition"
        ]


def check_study(file: StudyFile, preset: str) -> CheckedStudy:
    """Checks a study under a preset, and raises the first mistake with its file and line."""
    study = file.study(preset)
    import_path = file.import_path
    extend_import_path(import_path)
    with file.locating(preset), blaming_users_code(), closing_envs():
        study = canonical(study)
        pilots = pilots_of(study)
        check_size(study, sum(map(len, pilots.values())))
        check_inputs(study.inputs)
        tasks = Tasks(study)
        study = with_own_time_limit(study, tasks)
        subjects = {
            name: check_subject(study, subject, tasks, pilots.get(name, []))
            for name, subject in study.subjects().items()
        }
        experiments = {
            name: check_experiments(study, subjects, tasks, name) for name in tasks.bases
        }
        check_jobs(_job_count(subjects, experiments))
        check_statements(study, subjects, experiments)
        check_over_training(study, subjects, experiments)
        check_report(study, experiments)
    warnings = {
        name: str(FileError(file.path, *file.locate(warning, preset)))
        for name, warning in _warnings(study, subjects, tasks).items()
    }
    return CheckedStudy(
        file, preset, study, subjects, experiments, import_path, standing(file, preset), warnings
    )


def _warnings(
    study: Study, subjects: dict[str, CheckedSubject], tasks: Tasks
) -> dict[str, SettingError]:
    """Returns what looks wrong but may be meant, by agent, and under an empty name for the task."""
    warnings = {}
    for name, checked in subjects.items():
        if checked.warning:
            keys = "agents", checked.subject.base, "window"
            warnings[name] = SettingError(keys, checked.warning)
    if tasks.warning:
        warnings[""] = SettingError(("task", "variables"), tasks.warning)
    elif study.task.id and "" not in study.environments():
        cause = "no agent meets this task, as every variant names another. Add an empty variant."
        warnings[""] = SettingError(("task", "id"), cause)
    return warnings


def _job_count(
    subjects: dict[str, CheckedSubject], by_environment: dict[str, dict[str, Experiment]]
) -> int:
    """Counts the jobs that play: one for each run and experiment. The experiments behind the
    standard verdicts do not count, as the control's job plays them."""
    count = 0
    for experiments in by_environment.values():
        for name, experiment in experiments.items():
            if not name.startswith(RESERVED_PREFIX):
                count += sum(len(subjects[agent].runs) for agent in experiment.agents)
    return count
