"""The steps that train: a pilot, and a run.

A recipe is a ready set of training settings. In a race, the recipes train in short rounds (heats)
and are compared on validation episodes.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from lesion.agents.config import NetworkConfig
from lesion.agents.matching import matched_to
from lesion.pipeline.job import Context
from lesion.pipeline.specs import PilotSpec, TrainSpec
from lesion.pipeline.steps.locks import read_tuning
from lesion.rollout.plain_loop import needs_single_play
from lesion.rollout.trace import Scores
from lesion.study.conditions import Point
from lesion.study.training import Training
from lesion.tasks.make import make_task
from lesion.training.race import race
from lesion.training.recipes import recipes_for
from lesion.training.run import Run, TrainingConfig
from lesion.training.selection import RunSummary, best, rule_for
from lesion.training.sight import short_sighted
from lesion.training.tuning import Pilot


def pilot(job: Context) -> None:
    """Tries one combination of the values to tune. If there are several recipes, it races them
    under these values. If there are other combinations, it trains a full run to be ranked with
    theirs."""
    spec = job.spec(PilotSpec)
    scratch = job.outputs["pilot"].with_suffix("")
    trainer = Trainer(spec, job.split("train"), job.split("validation"))
    result = Pilot(values=spec.values, allowance=spec.training.steps)
    if spec.training.recipe:
        result.recipes = trainer.recipes([*spec.written, *spec.values])
    if len(result.recipes) > 1:
        start = partial(trainer.run, folder=scratch / "race")
        runs = {name: start(settings | spec.values) for name, settings in result.recipes.items()}
        result.race = race(runs, result.allowance, job.show_progress)
        # These recipes cannot win, as their discount is too steep for the task's late rewards.
        result.short_sighted = short_sighted(runs, result.race)
        result.steps = sum(heats[-1].steps for heats in result.race.values())
    if spec.selection:
        run = trainer.run(result.settings, scratch / "run")
        run.train(job.show_progress)
        scores = run.progress.validation
        result.best = Scores.model_validate(
            best(scores, rule_for(spec.selection, scores)).by_name()
        )
        result.steps += run.progress.steps
        result.diverged = bool(RunSummary.load(run.folder / "run.json").failure)
    result.save(job.outputs["pilot"])


def train(job: Context) -> None:
    """Fills the run's folder with checkpoints, its learning curve and its validation scores."""
    spec = job.spec(TrainSpec)
    tuning = read_tuning(job, spec.selection)
    trainer = Trainer(spec, job.split("train"), job.split("validation"))
    trainer.run(tuning.settings if tuning else {}, job.outputs["run"]).train(job.show_progress)


class Trainer:
    """Makes the runs that a spec describes, on these seeds. They share one task."""

    def __init__(self, spec: TrainSpec, train: range, validation: range) -> None:
        self._spec = spec
        task = make_task(spec.task)
        max_steps = spec.task.max_steps
        singly = needs_single_play(task, max_steps, validation)
        stages = [make_task(spec.task.changed(stage.task)) for stage in spec.training.curriculum]
        self._config = TrainingConfig(
            task, max_steps, spec.training, train, validation, spec.sampled, singly, stages
        )
        self._search = self._config.range_search()

    def recipes(self, written: list[str]) -> dict[str, Point]:
        """Returns the settings of each recipe to try, leaving out the dotted keys that are
        `written`."""
        continuous = not self._config.task.actions.counts
        return recipes_for(str(self._spec.agent.memory), written, continuous)

    def run(self, tuned: Point, folder: Path) -> Run:
        """Returns a run that is ready to train into `folder`, with the `tuned` settings by dotted
        key."""
        spec = self._spec
        task = self._config.task
        agent = spec.agent.varied(tuned)
        settings = Training.parse(spec.training.model_dump() | agent.training)
        network = NetworkConfig.of(agent, task)
        if spec.match:
            network = matched_to(network, NetworkConfig.of(spec.match, task), spec.times)
        config = replace(self._config, settings=settings, tuned=tuned)
        return Run(config, network, spec.seed, folder, self._search)
