"""Plays one run's control on the test episodes, checks it, and runs the verdicts' battery."""

from dataclasses import asdict

from lesion.experiments.examination import Examination
from lesion.experiments.facts import run_facts
from lesion.experiments.stored_control import save_control
from lesion.steps.context import Context
from lesion.steps.experiment import examine, open_lab


def run(job: Context) -> None:
    folder = job.outputs["control"]
    lab = open_lab(job, job.settings, job.inputs["lock"])
    examination = Examination(lab, job.tell)
    examination.run_control()
    examine(examination, job.settings)
    examination.write(folder, asdict(run_facts(lab, job.settings["reach"])))
    save_control(lab, folder)
