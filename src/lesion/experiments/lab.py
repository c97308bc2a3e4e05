"""One run's agent, with the benches on which it is examined."""

import json
from collections.abc import Callable
from typing import Any

from lesion.agents.base import Agent
from lesion.experiments.bench import Bench
from lesion.rollout.choice import Choice
from lesion.rollout.runner import Player
from lesion.rollout.schedule import Schedule
from lesion.study.task import TaskSettings
from lesion.tasks.base import Task
from lesion.tasks.opening import open_task

Loader = Callable[[str, Task], Agent]
"""(checkpoint, task) → agent; raises Unavailable for a checkpoint that the run lacks."""


class Lab:
    """Anything fitted (a probe, a spread) comes from `validation`; results come from `test`."""

    def __init__(
        self,
        load: Loader,
        task: TaskSettings,
        splits: dict[str, range],
        run: int,
        sampled: bool = False,
        checkpoint: str = "selected",
    ) -> None:
        self.run = run
        self._load, self.settings, self._splits = load, task, splits
        self._sampled, self._checkpoint = sampled, checkpoint
        self._variants: dict[str, Lab] = {}
        self.task = open_task(task)
        agent = load(checkpoint, self.task)
        player = Player(self.task, agent, task.max_steps, Choice(sampled, ("test", run)))
        self.validation = Bench(player, Schedule.balanced(self.task, splits["validation"]))
        self.test = Bench(player, Schedule.balanced(self.task, splits["test"]))

    def variant(self, options: dict[str, Any] | None = None, checkpoint: str = "selected") -> "Lab":
        """The same run on a changed task, or at another checkpoint."""
        if not options and checkpoint == self._checkpoint:
            return self
        key = json.dumps([options or {}, checkpoint])
        if key not in self._variants:
            task = self.settings.changed(options or {})
            lab = Lab(self._load, task, self._splits, self.run, self._sampled, checkpoint)
            self._variants = {key: lab}  # the latest only: a sweep must not pile up traces
        return self._variants[key]
