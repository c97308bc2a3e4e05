"""The plan of a whole project: every configured study, and the report on them."""

from dataclasses import asdict
from typing import Any

from lesion.errors import SettingError, unknown
from lesion.plan.checked import check_study
from lesion.plan.graph import Graph
from lesion.plan.jobs import StudyJobs
from lesion.plan.rules import rules
from lesion.provenance.job import Job
from lesion.study.config import Project
from lesion.study.file import StudyFile
from lesion.study.model import RESERVED_PREFIX


class Plan:
    def __init__(self, overrides: dict[str, Any]) -> None:
        project = Project(overrides)
        self.preset, self.pin_instructions = project.preset, project.pin_instructions
        study_files = [StudyFile(path) for path in project.paths]
        for file in study_files:
            if self.preset not in file.presets:
                cause = unknown(f"preset for {file.path}:", self.preset, file.presets)
                raise project.mistake(SettingError(("preset",), cause))
        self.graph = Graph()
        self.studies = [
            StudyJobs(self.graph, check_study(file, self.preset), project.device, project.fonts)
            for file in study_files
        ]
        self.whole = project.whole
        self.suffix = "" if project.whole else "-" + "+".join(file.name for file in study_files)
        """Sets a subset's report apart from the whole one."""
        self.pdf = self._pdf()

    def _pdf(self) -> Job:
        wildcards = {"preset": self.preset, "suffix": self.suffix}
        read = (
            p
            for one in rules()["pdf"].inputs.values()
            for p in self.graph.made(one, wildcards).values()
        )
        before = {job.rule: None for job in map(self.graph.producer, read) if job}
        settings = {
            "preset": self.preset,
            "studies": {
                jobs.checked.name: jobs.checked.study.model_dump(
                    mode="json", exclude={"presets", "device"}, exclude_unset=True
                )
                for jobs in self.studies
            },
            "conditions": {
                jobs.checked.name: {
                    name: experiment.settings
                    for name, experiment in jobs.checked.experiments.items()
                    if experiment.kind == "condition" and not name.startswith(RESERVED_PREFIX)
                }
                for jobs in self.studies
            },
            "registrations": {j.checked.name: asdict(j.checked.standing) for j in self.studies},
            "rules": {**self.graph.rule_edges(), "pdf": list(before), "report": ["pdf"]},
        }
        names = [jobs.checked.name for jobs in self.studies]
        return self.graph.add("pdf", wildcards, settings, self.studies[0].fonts, studies=names)
