"""The step that builds and locks a run's witnesses. It is given no test seed."""

from functools import partial

from threadpoolctl import threadpool_limits

from lesion.experiments.lab import Lab
from lesion.experiments.witnesses.build import Builder
from lesion.pipeline.job import Context
from lesion.pipeline.specs import RunSpec, WitnessSpec
from lesion.training.selection import Lock

_CHECKED_EPISODES = 4


def witness(job: Context) -> None:
    """Builds the witnesses on train seeds, picks among them on validation seeds, and locks them."""
    spec = job.spec(WitnessSpec)
    with threadpool_limits(1):  # as in the workflow, so that a notebook gets the same picks
        lab = blind_lab(job, spec)
        builder = Builder(lab, spec.witnesses, spec.margin, job.split("train"), job.show_progress)
        builder.build().lock(job.outputs["witnesses"], builder.arrays)


def blind_lab(job: Context, spec: RunSpec) -> Lab:
    """Returns a lab of the run in which a few validation episodes take the place of the test's. A
    lab finds out on those how the agent has to be played."""
    validation = job.split("validation")
    splits = {"validation": validation, "test": validation[:_CHECKED_EPISODES]}
    load = partial(spec.load, Lock.load(job.inputs["lock"]))
    return Lab(load, spec.task, splits, spec.seed, spec.sampled)
