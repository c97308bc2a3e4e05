"""One run's agent, on its validation and its test episodes."""

import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lesion.agents.base import Agent
from lesion.agents.random_policy import UniformPolicy
from lesion.agents.stacked import StackedAgent
from lesion.agents.stand_in import StandInAgent
from lesion.errors import NO_STATE, Unavailable
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.hidden_state import hides_memory
from lesion.results.witnesses import Witnesses, named_under
from lesion.rollout.plain_loop import check_plain_loop
from lesion.rollout.repeats import (
    play_again,
    why_agent_varies,
    why_batch_is_no_sample,
    why_slots_interact,
    why_task_varies,
)
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.selector import ActionSelector
from lesion.rollout.trace import Trace
from lesion.study.conditions import STAND_INS
from lesion.study.fields import Options
from lesion.study.metrics import GREEDY_RETURN
from lesion.study.task import TaskSettings
from lesion.tasks.base import BatchedTask, Task
from lesion.tasks.make import make_task

Loader = Callable[[str, Task], Agent]
"""(checkpoint, task) → agent; raises Unavailable for a checkpoint that the run lacks."""
Cached = TypeVar("Cached")


@dataclass(frozen=True)
class PlayMode:
    """How a run has to be played, as the checks of its control found."""

    singly: str | None
    """Why episodes are played one at a time, if they are."""
    clips: bool
    hides_memory: bool
    stacked: bool
    """Whether a frame stack is part of its state."""
    unreachable: str | None
    """Describes any history in the observation that no edit of the state can reach."""
    unpaired: str | None = None
    """Why the task does not repeat its episodes, if it does not."""
    unrepeatable: str | None = None
    """Why the agent does not repeat its actions, if it does not."""


class Lab:
    """One run's agent on its task. Fit anything, such as a probe, on the episodes `validation`,
    and take results from the episodes `test`.

    Unless its `mode` is known, making one plays the control and checks it against a plain loop.
    `witnesses` is the folder of the run's locked witnesses, in a job that may play those. `made`
    is the task, if it exists already.
    """

    def __init__(
        self,
        load: Loader,
        task: TaskSettings,
        splits: dict[str, range],
        run: int,
        sampled: bool = False,
        checkpoint: str = "selected",
        mode: PlayMode | None = None,
        witnesses: Path | None = None,
        made: Task | None = None,
    ) -> None:
        self.run = run
        self.witnesses = witnesses
        self.settings = task
        self._load, self._splits = load, splits
        self._sampled, self._checkpoint = sampled, checkpoint
        self._variants: dict[str, Lab] = {}
        self._cache: dict[Hashable, Any] = {}
        self.task = made or make_task(task)
        if checkpoint in STAND_INS:
            self.agent: Agent = _locked_stand_in(witnesses, STAND_INS.index(checkpoint), self.task)
        else:
            self.agent = load(checkpoint, self.task)
        selector = ActionSelector(sampled, ("test", run))
        runner = Runner(self.task, self.agent, task.max_steps, selector)
        validation = Schedule.for_testing(self.task, splits["validation"])
        test = Schedule.for_testing(self.task, splits["test"])
        control = None
        if mode is None:
            mode, control = self._find_mode(runner, validation, test)
        self.mode = mode
        self.task.actions.clips = mode.clips
        agent = StackedAgent(self.agent, self.task) if mode.stacked else self.agent
        runner = replace(runner, agent=agent, singly=bool(mode.singly), records=bool(mode.unpaired))
        greedy = self.agent.greedy() if control else None
        if control and greedy:
            control.metrics[GREEDY_RETURN] = replace(runner, agent=greedy).play(test).returns
        limits = mode.hides_memory, mode.unpaired, mode.unrepeatable
        self.validation = EpisodeSet(runner, validation, None, *limits)
        self.test = EpisodeSet(runner, test, control, *limits)

    def _find_mode(
        self, runner: Runner, validation: Schedule, test: Schedule
    ) -> tuple[PlayMode, Trace]:
        """Plays the control, and finds out how the run has to be played. Returns both."""
        checked = check_plain_loop(runner, test)
        runner, control = checked.runner, checked.control
        again = play_again(runner, test)
        unpaired = why_task_varies(control, again)
        if not unpaired and self.task.episodes_depend_on_batch and not runner.singly:
            unpaired = why_slots_interact(runner, test, control)
        singly = checked.cause
        if unpaired:
            singly = singly or why_batch_is_no_sample(runner, test, control)
            runner = replace(runner, singly=bool(singly))
            if singly or not control.recorded:
                control = replace(runner, records=True).play(test, replayable=True)
            # The agent can still be checked, on the episodes as they were recorded.
            runner, validation = runner.showing(control), test
            again = runner.play(test)
        unrepeatable = why_agent_varies(control, again)
        history = self.task.observed_history
        mode = PlayMode(
            singly=singly,
            clips=self.task.actions.clips,
            hides_memory=not unrepeatable
            and hides_memory(runner, validation, control.length.mean()),
            stacked=False,
            unreachable=history.unreachable,
            unpaired=unpaired,
            unrepeatable=unrepeatable,
        )
        if not history.stacks or isinstance(self.agent, UniformPolicy):
            return mode, control
        # The frames were found in random play, so they must prove right on the agent's too.
        stacked = replace(runner, agent=StackedAgent(self.agent, self.task))
        if np.array_equal(stacked.play(test).actions, control.actions):
            return replace(mode, stacked=True), control
        reason = "the observation seems to stack frames, but not at every step"
        return replace(mode, unreachable=reason), control

    def once(self, key: Hashable, make: Callable[[], Cached]) -> Cached:
        """Returns `make()`, cached under `key` for the other levels of a sweep."""
        if key not in self._cache:
            self._cache[key] = make()
        return self._cache[key]

    def variant(self, options: Options | None = None, checkpoint: str = "selected") -> "Lab":
        """Returns the same run on a task with other `options`, or at another checkpoint."""
        if not options and checkpoint == self._checkpoint:
            return self
        key = json.dumps([options or {}, checkpoint])
        if key not in self._variants:
            task = self.settings.changed(options or {})
            # An option may be what upsets a batch of Gymnasium environments.
            same_mode = isinstance(self.task, BatchedTask) or not options
            mode = self.mode if same_mode else None
            same_run = self._splits, self.run, self._sampled
            made = None if options else self.task
            lab = Lab(self._load, task, *same_run, checkpoint, mode, self.witnesses, made)
            self._variants = {key: lab}  # the latest only: a sweep must not pile up traces
        return self._variants[key]


def _locked_stand_in(folder: Path | None, index: int, task: Task) -> StandInAgent:
    """Returns a stand-in among the witnesses in that folder: the one that sees only the present for
    the index 0, and the one that sees past frames for 1. Raises Unavailable if there is none."""
    if folder is None:
        raise Unavailable(NO_STATE, "stateless")
    witnesses = Witnesses.in_folder(folder)
    if index >= len(witnesses.stand_ins):
        witnesses.raise_missing("stand-in", "a few past frames gave no further stand-in.")
    return StandInAgent(task, named_under(f"stand-in.{index}", witnesses.arrays(folder)))
