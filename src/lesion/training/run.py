"""One training run: updates on train seeds, checkpoints scored on validation seeds.

All randomness is keyed by the run's seed and the update's number, so a resumed
run ends with the same bytes as an unbroken one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from lesion import chance
from lesion.agents.base import Agent
from lesion.agents.blueprint import Blueprint
from lesion.agents.checkpoints import save_network
from lesion.agents.network import Network, NetworkAgent, use_one_thread
from lesion.errors import LesionError
from lesion.parts import import_object
from lesion.provenance.files import write_atomically, write_json
from lesion.rollout.choice import Choice, NotFinite
from lesion.rollout.runner import Player
from lesion.rollout.schedule import Schedule
from lesion.rollout.scores import scores
from lesion.study.training import Training, method_module
from lesion.tasks.base import Task
from lesion.training.lesson import Lesson
from lesion.training.optimizer import Optimizer
from lesion.training.progress import Progress


@dataclass(frozen=True)
class Course:
    """What a run trains on, and how."""

    task: Task
    max_steps: int
    settings: Training
    train: range
    validation: range
    sampled_validation: bool = False
    singly: bool = False
    """Whether the task's episodes must be played one at a time."""

    def player(self, agent: Agent, choice: Choice) -> Player:
        return Player(self.task, agent, self.max_steps, choice, detailed=False, singly=self.singly)

    def validate(self, agent: Agent, seed: int) -> dict[str, float | None]:
        player = self.player(agent, Choice(self.sampled_validation, ("validation", seed)))
        return scores(player.play(Schedule.balanced(self.task, self.validation)))


class Run:
    def __init__(self, course: Course, blueprint: Blueprint, seed: int, folder: Path) -> None:
        use_one_thread()
        torch.manual_seed(seed)
        self.course, self.seed, self.folder = course, seed, folder
        self.network = Network(blueprint)
        self.optimizer = Optimizer(self.network, course.settings.max_gradient_norm)
        self._agent = NetworkAgent(self.network, course.task)
        self._resume_file = folder.with_name(folder.name + ".resume")
        self.progress = Progress.resume(self._resume_file, self.optimizer)

    def train(self, tell: Callable[[str], None]) -> None:
        """Fill the folder. A run that diverges keeps the checkpoints it had, and says so."""
        failure = None
        try:
            self._learn(tell)
        except NotFinite as error:
            if not self.progress.validation:
                cause = "the task's observations are too large for a network"
                raise LesionError(f"{cause}: before any training, {error}") from None
            failure = f"diverged after {self.progress.steps:,} steps: {error}"
        write_atomically(self.folder / "curve.csv", self.progress.curve_csv())
        summary = {
            "failure": failure,
            "steps": self.progress.steps,
            "parameters": self.network.parameter_count(),
            "width": self.network.blueprint.width,
            "validation": self.progress.validation,
        }
        write_json(self.folder / "run.json", summary)

    def _learn(self, tell: Callable[[str], None]) -> None:
        budget, progress = self.course.settings.steps, self.progress
        if progress.validation:
            tell(f"resuming from step {progress.steps:,}")
        else:
            self._checkpoint()
        while progress.steps < budget:
            before = self._stage()
            self.update()
            if self._stage() > before:
                self._checkpoint()
            score = progress.validation[-1]["return"]
            tell(
                f"{min(1, progress.steps / budget):.0%} of the steps, validation return {score:.2f}"
            )

    def _stage(self) -> int:
        return self.progress.steps * self.course.settings.checkpoints // self.course.settings.steps

    def update(self) -> None:
        """Play one batch of episodes, and learn from it."""
        settings, progress = self.course.settings, self.progress
        key = ("training", self.seed, len(progress.curve))
        rng = chance.generator(*key)
        player = self.course.player(self._agent, Choice(sampled=True, key=key))
        left = 1 - progress.steps / settings.steps if settings.decay else 1
        self.optimizer.learning_rate = settings.learning_rate * left
        lesson = Lesson(
            self.network, self.optimizer, player, self._draw_episodes(rng), settings, rng
        )
        row = import_object(f"{method_module(settings.method)}:learn")(lesson)
        progress.steps += row["steps"]
        progress.curve.append({**row, "steps": progress.steps})

    def _draw_episodes(self, rng: np.random.Generator) -> Schedule:
        """Runs of consecutive train seeds, one for each cue, so that every update is balanced."""
        task, train, count = self.course.task, self.course.train, self.course.settings.episodes
        block = max(1, len(task.cues))
        starts = rng.integers(max(1, len(train) - block + 1), size=-(-count // block))
        offsets = (starts[:, None] + np.arange(block)).ravel()[:count] % len(train)
        return Schedule.balanced(task, train.start + offsets)

    def _checkpoint(self) -> None:
        result = self.course.validate(self._agent, self.seed)
        name = f"step-{self.progress.steps:09d}.safetensors"
        save_network(self.network, self.folder / name)
        self.progress.validation.append({"file": name, "steps": self.progress.steps, **result})
        self.progress.save(self._resume_file, self.optimizer)
