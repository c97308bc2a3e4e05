"""One run's agent, with the benches on which it is examined."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from lesion.agents.base import Agent
from lesion.agents.indifferent import Indifferent
from lesion.agents.stacked import StackedAgent
from lesion.experiments.bench import Bench
from lesion.experiments.hiding import hides_memory
from lesion.rollout.choice import Choice
from lesion.rollout.plain_loop import check_plain_loop
from lesion.rollout.runner import Player
from lesion.rollout.schedule import Schedule
from lesion.study.task import TaskSettings
from lesion.tasks.base import BatchedTask, Task
from lesion.tasks.opening import open_task

Loader = Callable[[str, Task], Agent]
"""(checkpoint, task) → agent; raises Unavailable for a checkpoint that the run lacks."""


class Lab:
    """Anything fitted (a probe, a spread) comes from `validation`; results come from `test`.

    Making one plays the control, and checks it against a plain loop. A `parent` has settled that.
    """

    def __init__(
        self,
        load: Loader,
        task: TaskSettings,
        splits: dict[str, range],
        run: int,
        sampled: bool = False,
        checkpoint: str = "selected",
        parent: "Lab | None" = None,
    ) -> None:
        self.run = run
        self._load, self.settings, self._splits = load, task, splits
        self._sampled, self._checkpoint = sampled, checkpoint
        self._variants: dict[str, Lab] = {}
        self.task = open_task(task)
        self.agent = load(checkpoint, self.task)
        player = Player(self.task, self.agent, task.max_steps, Choice(sampled, ("test", run)))
        validation, test = (
            Schedule.for_testing(self.task, splits[s]) for s in ("validation", "test")
        )
        self.singly: str | None = parent.singly if parent else None
        """Why episodes are played one at a time, if they are."""
        if parent:
            self.task.actions.clips = parent.task.actions.clips
            player, control = replace(player, singly=parent.test.player.singly), None
            hides = parent.test.hides_memory
        else:
            checked = check_plain_loop(player, test)
            player, control, self.singly = checked.player, checked.control, checked.cause
            hides = hides_memory(player, validation) and not Bench(player, test).unrepeatable
        self.unreachable = self.task.observed_history.unreachable
        """Names history in the observation that no edit of the state can reach."""
        if self.task.observed_history.stacks and not isinstance(self.agent, Indifferent):
            player = self._with_frames(player, Bench(player, test, control))
        self.validation = Bench(player, validation, hides_memory=hides)
        self.test: Bench = Bench(player, test, control, hides)

    def _with_frames(self, player: Player, plain: Bench) -> Player:
        """The frames were found in random play, so they must prove right on the agent's too."""
        stacked = replace(player, agent=StackedAgent(self.agent, self.task))
        if np.array_equal(stacked.play(plain.schedule).actions, plain.control.actions):
            return stacked
        self.unreachable = "the observation seems to stack frames, but not at every step"
        return player

    def variant(self, options: dict[str, Any] | None = None, checkpoint: str = "selected") -> "Lab":
        """The same run on a changed task, or at another checkpoint."""
        if not options and checkpoint == self._checkpoint:
            return self
        key = json.dumps([options or {}, checkpoint])
        if key not in self._variants:
            task = self.settings.changed(options or {})
            # An option may be what upsets a batch of Gymnasium environments.
            parent = self if isinstance(self.task, BatchedTask) or not options else None
            lab = Lab(self._load, task, self._splits, self.run, self._sampled, checkpoint, parent)
            self._variants = {key: lab}  # the latest only: a sweep must not pile up traces
        return self._variants[key]
