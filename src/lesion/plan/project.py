"""The plan of a whole project: every configured study, and the report on them."""

from dataclasses import asdict
from typing import Any

from lesion.errors import SettingError, unknown
from lesion.plan.checked import check_study
from lesion.plan.graph import Graph
from lesion.plan.jobs import StudyJobs, template_hash
from lesion.provenance.fingerprint import Fingerprints
from lesion.provenance.job import Job
from lesion.study.config import Project
from lesion.study.file import StudyFile
from lesion.study.model import RESERVED_PREFIX


class Plan:
    def __init__(self, overrides: dict[str, Any], fingerprints: Fingerprints | None = None) -> None:
        project = Project(overrides)
        self.preset = project.preset
        study_files = [StudyFile(path) for path in project.paths]
        for file in study_files:
            if self.preset not in file.presets:
                cause = unknown(f"preset for {file.path}:", self.preset, file.presets)
                raise project.mistake(SettingError(("preset",), cause))
        self.graph = Graph(fingerprints)
        self.studies = [
            StudyJobs(self.graph, check_study(file, self.preset), project.device, project.fonts)
            for file in study_files
        ]
        self.whole = project.whole
        self.suffix = "" if project.whole else "-" + "+".join(file.name for file in study_files)
        """Sets a subset's report apart from the whole one."""
        self.pdf = self._pdf()

    def _pdf(self) -> Job:
        folder = f"reports/{self.preset}"
        inputs = {
            f"{jobs.checked.name}/{name}": path
            for jobs in self.studies
            for name, path in _report_inputs(jobs).items()
        }
        rules = self.graph.rule_edges()
        before = {job.rule: None for job in map(self.graph.producer, inputs.values()) if job}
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
            "rules": {**rules, "pdf": list(before), "report": ["pdf"]},
            "template": template_hash("report.typ"),
        }
        outputs = {
            "pdf": f"{folder}/report{self.suffix}.pdf",
            "metrics": f"{folder}/metrics{self.suffix}.json",
            "methods": f"{folder}/methods{self.suffix}.tex",
            "macros": f"{folder}/macros{self.suffix}.tex",
            **{f"tables-{name}": f"{folder}/tables/{name}" for name in settings["studies"]},
        }
        return self.graph.add(
            "pdf",
            self.preset,
            settings=settings,
            inputs={**inputs, **self.studies[0].fonts},
            outputs=outputs,
            receipt=f"{folder}/receipts/pdf{self.suffix}.json",
        )


def _report_inputs(jobs: StudyJobs) -> dict[str, str]:
    tables = ("estimates", "analyses", "by_cue", "per_run", "verdicts", "reliance", "levels")
    ran = [*jobs.training.values(), *jobs.experiments.values(), jobs.statistics, jobs.figures]
    return {
        **{name: jobs.statistics.outputs[name] for name in tables},
        **jobs.claims.outputs,
        **jobs.selection.outputs,
        **jobs.audit.outputs,
        **jobs.figures.outputs,
        **jobs.replay.outputs,
        # Receipts say which library versions made the results.
        **{f"receipt/{i}": job.receipt for i, job in enumerate(ran)},
    }
