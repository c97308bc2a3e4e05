"""The step that trains a run."""

from pathlib import Path

from lesion.agents.config import NetworkConfig
from lesion.agents.network import matched, parameter_count
from lesion.pipeline.job import Context
from lesion.pipeline.specs import TrainSpec
from lesion.rollout.plain_loop import needs_single_play
from lesion.tasks.make import make_task
from lesion.training.run import Run, TrainingConfig


def train(job: Context) -> None:
    """Fills the run's folder with checkpoints, its learning curve and its validation scores."""
    splits = job.split("train"), job.split("validation")
    make_run(job.spec(TrainSpec), *splits, job.outputs["run"]).train(job.tell)


def make_run(spec: TrainSpec, train: range, validation: range, folder: Path) -> Run:
    """The run that a spec describes, ready to train on these seeds."""
    task, max_steps = make_task(spec.task), spec.task.max_steps
    singly = needs_single_play(task, max_steps, validation)
    stages = [make_task(spec.task.changed(stage.task)) for stage in spec.training.curriculum]
    config = TrainingConfig(
        task, max_steps, spec.training, train, validation, spec.sampled, singly, stages
    )
    network = NetworkConfig.of(spec.agent, task)
    if spec.match:
        target = spec.times * parameter_count(NetworkConfig.of(spec.match, task))
        network = matched(network, round(target))
    return Run(config, network, spec.seed, folder)
