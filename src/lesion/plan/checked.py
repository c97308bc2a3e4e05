"""A study that has been checked against what its task, agents and experiments can do."""

from dataclasses import dataclass

from lesion.parts import extend_import_path
from lesion.plan.experiments import Experiment, check_experiments
from lesion.plan.statements import check_statements
from lesion.plan.subjects import CheckedSubject, Tasks, check_subject
from lesion.study.file import StudyFile
from lesion.study.model import Study


@dataclass(frozen=True)
class CheckedStudy:
    name: str
    preset: str
    study: Study
    subjects: dict[str, CheckedSubject]
    experiments: dict[str, Experiment]
    import_path: list[str]

    def experiments_of(self, agent: str, kind: str) -> dict[str, Experiment]:
        return {
            name: experiment
            for name, experiment in self.experiments.items()
            if experiment.kind == kind and agent in experiment.agents
        }


def check_study(file: StudyFile, preset: str) -> CheckedStudy:
    """Raises the first mistake, with its file and line."""
    study = file.study(preset)
    import_path = list(dict.fromkeys([str(file.path.parent), "."]))
    extend_import_path(import_path)
    with file.locating(preset):
        tasks = Tasks(study)
        subjects = {
            name: check_subject(study, subject, tasks) for name, subject in study.subjects().items()
        }
        experiments = check_experiments(study, subjects, tasks)
        check_statements(study, subjects, experiments)
    return CheckedStudy(file.name, preset, study, subjects, experiments, import_path)
