"""One run's agent, with the benches on which it is examined."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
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
from lesion.rollout.trace import Trace
from lesion.study.task import TaskSettings
from lesion.tasks.base import BatchedTask, Task
from lesion.tasks.opening import open_task

Loader = Callable[[str, Task], Agent]
"""(checkpoint, task) → agent; raises Unavailable for a checkpoint that the run lacks."""


@dataclass(frozen=True)
class Manner:
    """How a run has to be played, as the checks of its control found."""

    singly: str | None
    """Why episodes are played one at a time, if they are."""
    clips: bool
    hides_memory: bool
    stacked: bool
    """Whether a frame stack is part of its state."""
    unreachable: str | None
    """Names history in the observation that no edit of the state can reach."""


class Lab:
    """Anything fitted (a probe, a spread) comes from `validation`; results come from `test`.

    Unless its `manner` is known, making one plays the control and checks it against a plain loop.
    """

    def __init__(
        self,
        load: Loader,
        task: TaskSettings,
        splits: dict[str, range],
        run: int,
        sampled: bool = False,
        checkpoint: str = "selected",
        manner: Manner | None = None,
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
        control = None
        if manner is None:
            manner, control = self._check(player, validation, test)
        self.manner, self.task.actions.clips = manner, manner.clips
        agent = StackedAgent(self.agent, self.task) if manner.stacked else self.agent
        player = replace(player, agent=agent, singly=bool(manner.singly))
        self.validation = Bench(player, validation, hides_memory=manner.hides_memory)
        self.test = Bench(player, test, control, manner.hides_memory)

    def _check(self, player: Player, validation: Schedule, test: Schedule) -> tuple[Manner, Trace]:
        checked, history = check_plain_loop(player, test), self.task.observed_history
        player, control = checked.player, checked.control
        hides = hides_memory(player, validation) and not Bench(player, test, control).unrepeatable
        manner = Manner(checked.cause, self.task.actions.clips, hides, False, history.unreachable)
        if not history.stacks or isinstance(self.agent, Indifferent):
            return manner, control
        # The frames were found in random play, so they must prove right on the agent's too.
        stacked = replace(player, agent=StackedAgent(self.agent, self.task))
        if np.array_equal(stacked.play(test).actions, control.actions):
            return replace(manner, stacked=True), control
        doubt = "the observation seems to stack frames, but not at every step"
        return replace(manner, unreachable=doubt), control

    def variant(self, options: dict[str, Any] | None = None, checkpoint: str = "selected") -> "Lab":
        """The same run on a changed task, or at another checkpoint."""
        if not options and checkpoint == self._checkpoint:
            return self
        key = json.dumps([options or {}, checkpoint])
        if key not in self._variants:
            task = self.settings.changed(options or {})
            # An option may be what upsets a batch of Gymnasium environments.
            manner = self.manner if isinstance(self.task, BatchedTask) or not options else None
            lab = Lab(self._load, task, self._splits, self.run, self._sampled, checkpoint, manner)
            self._variants = {key: lab}  # the latest only: a sweep must not pile up traces
        return self._variants[key]
