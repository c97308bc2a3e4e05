"""One training run: updates on train seeds, checkpoints scored on validation seeds.

All randomness is keyed by the run's seed and the update's number, so a resumed
run ends with the same bytes as an unbroken one.
"""

import csv
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from math import ceil
from pathlib import Path
from typing import Self

import numpy as np
import safetensors
import safetensors.torch
import torch

from lesion import chance
from lesion.agents.actor_critic import Network
from lesion.agents.base import Agent
from lesion.agents.config import NetworkConfig
from lesion.agents.network_agent import NetworkAgent, use_one_thread
from lesion.agents.normalization import MEASURED_EPISODES
from lesion.agents.random_policy import UniformPolicy
from lesion.errors import LesionError
from lesion.files import Record, write_atomically
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.selector import ActionSelector, NotFinite
from lesion.rollout.trace import Scores, Trace
from lesion.study.conditions import Point
from lesion.study.training import Span, Training
from lesion.tasks.base import Task
from lesion.tasks.spaces import far_centre
from lesion.training import ppo, supervised
from lesion.training.action_range import RangeSearch
from lesion.training.buffer import RolloutBuffer, collect, padded
from lesion.training.footprint import rows_at_once
from lesion.training.observations import Observations
from lesion.training.optimizer import OPTIMIZERS, Optimizer
from lesion.training.selection import Checkpoint, RunSummary, Units

_ROWS_FOR_A_CENTRE = 512
"""The most observations that are sampled to find inputs that lie far from 0."""


@dataclass(frozen=True)
class TrainingConfig:
    """What a run trains on, and how."""

    task: Task
    max_steps: int
    settings: Training
    train: range
    validation: range
    sampled_validation: bool = False
    singly: bool = False
    """Whether the task's episodes must be played one at a time."""
    stage_tasks: Sequence[Task] = ()
    """The task in each stage of the curriculum."""
    tuned: Point = field(default_factory=dict)
    """Which of its own and its network's settings came from pilots."""

    @property
    def normalizes(self) -> bool:
        """Whether the network keeps running statistics. By default it does, unless the task's
        observations and returns are known to be about 0 … 1."""
        written = self.settings.normalize
        return not self.task.in_standard_units if written is None else written

    def runner(self, agent: Agent, selector: ActionSelector, stage: int = -1) -> Runner:
        """A runner on the task of that stage of the curriculum; by default on the final task."""
        task = [*self.stage_tasks, self.task][stage]
        return Runner(task, agent, self.max_steps, selector, detailed=False, singly=self.singly)

    def range_search(self) -> RangeSearch:
        """A search for the size of useful continuous actions, on the first stage's task."""
        return RangeSearch(self.runner(UniformPolicy(self.task), ActionSelector(), 0), self.train)

    def validate(self, agent: Agent, seed: int) -> Scores:
        """The agent's scores on the validation episodes."""
        _seed_torch("validation", seed)
        runner = self.runner(agent, ActionSelector(self.sampled_validation, ("validation", seed)))
        return runner.play(Schedule.balanced(self.task, self.validation)).scores()


_NOT_OF_TRAINING = {"sha256", "numbered", "companions"}  # among a checkpoint's fields


class Progress(Record):
    """A run's record so far, saved with the weights so that a killed run can resume."""

    steps: int = 0
    episode_length: float | None = None
    """The mean length of the latest update's episodes."""
    curve: list[dict[str, int | float | None]] = []
    """A row per update."""
    validation: list[Checkpoint] = []

    def store(self, path: Path, optimizer: Optimizer, network: NetworkConfig) -> None:
        """Writes the record, with the weights and the optimizer's state, for `resume`."""
        record = self.model_dump(exclude={"validation": {"__all__": _NOT_OF_TRAINING}})
        metadata = {"progress": json.dumps(record), **network.metadata()}
        write_atomically(path, safetensors.torch.save(optimizer.state(), metadata))

    @classmethod
    def resume(cls, path: Path, optimizer: Optimizer, network: NetworkConfig) -> Self:
        """Restores what `store` wrote, weights too. With no file of this network, it starts
        afresh."""
        try:
            with safetensors.safe_open(path, "pt") as file:
                if not network.metadata().items() <= file.metadata().items():
                    return cls()
                for name, tensor in optimizer.state().items():
                    tensor.copy_(file.get_tensor(name))
                return cls(**json.loads(file.metadata()["progress"]))
        except (FileNotFoundError, safetensors.SafetensorError):
            return cls()

    def curve_csv(self) -> bytes:
        text = io.StringIO()
        columns = list(dict.fromkeys(key for row in self.curve for key in row)) or ["steps"]
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.curve)
        return text.getvalue().encode()


def learning_rate(spans: Sequence[Span], stage: int, steps: int) -> float:
    """The stage's learning rate after `steps` steps. With `decay`, it falls linearly to 0 over the
    adjoining stages that have the same method."""
    settings = spans[stage].settings
    if not settings.decay:
        return settings.learning_rate
    if steps not in spans[stage].steps:  # a long update has overshot this stage
        steps = spans[stage].steps.start
    others = [span.steps for span in spans if span.settings.method != settings.method]
    start = max((other.stop for other in others if other.stop <= steps), default=0)
    end = spans[-1].steps.stop
    stop = min((other.start for other in others if other.start > steps), default=end)
    return settings.learning_rate * (1 - (steps - start) / (stop - start))


class Run:
    """Trains a network from `seed` into `folder`, from where an earlier attempt left off."""

    def __init__(
        self,
        config: TrainingConfig,
        network: NetworkConfig,
        seed: int,
        folder: Path,
        search: RangeSearch | None = None,
    ) -> None:
        """Builds the network, measures the task's scales if it normalises, and resumes any saved
        progress. Runs on one task may share a `search` for the size of useful actions."""
        use_one_thread()
        self.config = config
        self.seed = seed
        self.folder = folder
        search = search or config.range_search()
        if config.normalizes:
            network = network.normalizing(config.task, search.useful_range)
        torch.manual_seed(seed)
        self.start_from(Network(network))
        if config.normalizes:
            played = self._measure_rewards(stage=0)
            self._measure_observations(played.observations)
            self._measuring_steps = search.steps + len(played.actions)
        self._resume_file = folder.with_name(folder.name + ".resume")
        self.progress = Progress.resume(self._resume_file, self.optimizer, self.network.config)

    def start_from(self, network: Network) -> None:
        """Makes this the network to train, with a new optimizer. Its config stays as it is."""
        settings = self.config.settings
        self.network = network
        network.rows_at_once = rows_at_once(network)
        self.optimizer = OPTIMIZERS[settings.optimizer](network, settings.max_gradient_norm)
        self.agent = NetworkAgent(network, self.config.task)

    def _play_for_measuring(self, stage: int, *key: int | str) -> tuple[RolloutBuffer, Trace]:
        """Plays the same few episodes every time, with actions that are sampled by `key`."""
        runner = self.config.runner(
            self.agent, ActionSelector(sampled=True, key=("units", *key)), stage
        )
        seeds = islice(cycle(self.config.train), MEASURED_EPISODES)
        return collect(runner, Schedule.balanced(runner.task, seeds))

    def _measure_rewards(self, stage: int) -> RolloutBuffer:
        """Estimates the rewards' offsets from a few episodes, and returns those."""
        played, trace = self._play_for_measuring(stage, self.seed)
        if offset := self.network.reward_offset:
            offset.measure(padded(played.rewards, trace.mask), trace.mask)
        return played

    def _measure_observations(self, seen: Observations) -> None:
        """Starts the inputs' statistics from these observations, and centres inputs that lie far
        from 0."""
        task = self.config.task
        stride = 1 + len(seen) // _ROWS_FOR_A_CENTRE
        if centre := far_centre(task.observation_space, seen.raw(slice(None, None, stride))):
            self.network.config = replace(self.network.config, input_centre=centre)
            self.agent = NetworkAgent(self.network, task)
            seen = replace(seen, flattener=self.network.config.flattener(task))
        self.network.follow_observations(seen)

    def train(self, report: Callable[[str], None]) -> None:
        """Trains to the end, and passes lines of progress to `report`. A run that diverges keeps
        the checkpoints that it had, and says so in `run.json`."""
        failure = None
        try:
            self._learn(report)
        except NotFinite as error:
            if not self.progress.validation:
                cause = "the task's observations are too large for a network"
                raise LesionError(f"{cause}: before any training, {error}") from None
            failure = f"diverged after {self.progress.steps:,} steps: {error}"
        write_atomically(self.folder / "curve.csv", self.progress.curve_csv())
        summary = RunSummary(
            failure=failure,
            steps=self.progress.steps,
            parameters=self.network.parameter_count(),
            width=self.network.config.width,
            validation=self.progress.validation,
            tuned=self.config.tuned,
        )
        if offset := self.network.reward_offset:
            useful = self.network.config.action_range
            summary.units = Units(
                steps=self._measuring_steps,
                action_radius=useful.radii if useful else 1,
                reward_offsets=offset.offsets.tolist(),
            )
        if self.network.config.plain_bytes:
            summary.plain_bytes = True
        summary.save(self.folder / "run.json")

    def _learn(self, report: Callable[[str], None]) -> None:
        """Updates until the steps are used up, with a checkpoint at the start and at even
        intervals."""
        budget, progress = self.config.settings.steps, self.progress
        if progress.validation:
            report(f"resuming from step {progress.steps:,}")
        else:
            actions = self.config.task.actions
            blank = torch.as_tensor(actions.for_network(actions.blank(3)))
            self.network.check_memory(blank)
            if self.config.settings.chunk:
                self.network.check_memory(blank, chunks=True)
            self._checkpoint()
        while not self._finished():
            before = self._checkpoints_due()
            self.update()
            if self._checkpoints_due() > before or self._finished():
                self._checkpoint()
            done = min(1, progress.steps / budget)
            score = progress.validation[-1].return_
            report(f"{done:.0%} of the steps, validation return {score:.2f}")

    def _finished(self) -> bool:
        settings = self.config.settings
        return self.progress.steps >= settings.steps and self._stage() == len(settings.curriculum)

    def _stage(self) -> int:
        """The curriculum's stage in the latest update, or −1 before the first."""
        if not self.progress.curve:
            return -1
        return int(self.progress.curve[-1].get("stage") or 0)

    def _checkpoints_due(self) -> int:
        """How many of the evenly spaced checkpoints the steps so far have reached."""
        return self.progress.steps * self.config.settings.checkpoints // self.config.settings.steps

    def update(self) -> None:
        """Plays one batch of episodes, and learns from it."""
        progress, spans = self.progress, self.config.settings.spans()
        due = sum(progress.steps >= span.steps.stop for span in spans[:-1])
        stage = min(due, self._stage() + 1)  # none is passed over, however long an update is
        settings = spans[stage].settings
        key = ("training", self.seed, len(progress.curve))
        rng = chance.generator(*key)
        _seed_torch(*key)
        if self.config.normalizes and stage > max(0, self._stage()) and self._is_new_task(stage):
            self._measure_rewards(stage)
        offset = self.network.reward_offset
        if offset and offset.needs_confirming:
            _, trace = self._play_for_measuring(stage, *key)
            offset.confirm(trace.length)
        runner = self.config.runner(self.agent, ActionSelector(sampled=True, key=key), stage)
        self.optimizer.learning_rate = learning_rate(spans, stage, progress.steps)
        count = settings.episodes_per_update(progress.episode_length)
        schedule = self._draw_episodes(runner.task, count, rng)
        update = ppo.update if settings.method == "ppo" else supervised.update
        row = update(self.network, self.optimizer, runner, schedule, settings, rng)
        progress.steps += int(row["steps"] or 0)
        place = {"stage": stage} if len(spans) > 1 else {}
        progress.episode_length = (row["steps"] or 0) / count
        progress.curve.append({**row, "steps": progress.steps, **place})

    def _is_new_task(self, stage: int) -> bool:
        spans = self.config.settings.spans()
        return spans[stage].settings.task != spans[stage - 1].settings.task

    def _draw_episodes(self, task: Task, count: int, rng: np.random.Generator) -> Schedule:
        """Draws blocks of consecutive train seeds, each with all the cues, so that an update is
        balanced."""
        train = self.config.train
        block = max(1, len(task.cues))
        starts = rng.integers(max(1, len(train) - block + 1), size=ceil(count / block))
        offsets = (starts[:, None] + np.arange(block)).ravel()[:count] % len(train)
        return Schedule.balanced(task, train.start + offsets)

    def _checkpoint(self) -> None:
        """Scores the network on the validation episodes, and saves it with the progress."""
        result = self.config.validate(self.agent, self.seed)
        name = f"step-{self.progress.steps:09d}.safetensors"
        self.network.save(self.folder / name)
        checkpoint = Checkpoint(file=name, steps=self.progress.steps, **dict(result))
        self.progress.validation.append(checkpoint)
        self.progress.store(self._resume_file, self.optimizer, self.network.config)


def _seed_torch(*key: int | str) -> None:
    """Seeds torch from the key. A user's network may draw from its generators, as dropout does."""
    chance.seed_torch(int(chance.integers(2**32, *key)[0]))
