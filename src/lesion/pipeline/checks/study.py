"""A study that has been checked against what its task, agents and experiments can do."""

from dataclasses import dataclass

from lesion.errors import SettingError, blaming_users_code
from lesion.parts import extend_import_path
from lesion.pipeline.canonical import canonical
from lesion.pipeline.checks.experiments import (
    Experiment,
    check_experiments,
    check_report,
    check_statements,
)
from lesion.pipeline.checks.limits import check_jobs, check_size
from lesion.pipeline.checks.outside import check_inputs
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
    warnings: dict[str, str]
    """By agent, or for the task under an empty name; each with its file and line."""

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def experiments(self) -> dict[str, Experiment]:
        """Each as the first environment that has it takes it; the battery's parts differ."""
        found: dict[str, Experiment] = {}
        for own in self.by_environment.values():
            found |= {name: one for name, one in own.items() if name not in found}
        return found

    def experiments_of(self, agent: str) -> dict[str, Experiment]:
        """The conditions and analyses that are asked of it."""
        own = self.by_environment[self.study.environment_of(self.subjects[agent].subject.variant)]
        return {name: one for name, one in own.items() if one.entry and agent in one.agents}

    def conditions_of(self, agent: str) -> list[Experiment]:
        return [one for one in self.experiments_of(agent).values() if one.kind == "condition"]


def check_study(file: StudyFile, preset: str) -> CheckedStudy:
    """Raises the first mistake, with its file and line."""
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
            name: check_subject(study, one, tasks, pilots.get(name, []))
            for name, one in study.subjects().items()
        }
        experiments = {
            name: check_experiments(study, subjects, tasks, name) for name in tasks.bases
        }
        check_jobs(_job_count(subjects, experiments))
        check_statements(study, subjects, experiments)
        check_report(study, experiments)
    warnings = {}
    for name, checked in subjects.items():
        if checked.warning:
            error = SettingError(("agents", checked.subject.base, "window"), checked.warning)
            warnings[name] = str(FileError(file.path, *file.locate(error, preset)))
    if tasks.warning:
        error = SettingError(("task", "variables"), tasks.warning)
        warnings[""] = str(FileError(file.path, *file.locate(error, preset)))
    if study.task.id and "" not in study.environments():
        cause = "no agent meets this task, as every variant names another. Add an empty variant."
        error = SettingError(("task", "id"), cause)
        warnings.setdefault("", str(FileError(file.path, *file.locate(error, preset))))
    found = subjects, experiments, import_path, standing(file, preset), warnings
    return CheckedStudy(file, preset, study, *found)


def _job_count(
    subjects: dict[str, CheckedSubject], by_environment: dict[str, dict[str, Experiment]]
) -> int:
    """A run has a job for each experiment that is asked of it. The control plays the verdicts'."""
    count = 0
    for experiments in by_environment.values():
        for name, experiment in experiments.items():
            if not name.startswith(RESERVED_PREFIX):
                count += sum(len(subjects[agent].runs) for agent in experiment.agents)
    return count
