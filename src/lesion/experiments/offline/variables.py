"""Reads a study's variables from `info` while episodes are played."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any

import numpy as np

from lesion.agents.hooks import Hook, StepContext
from lesion.agents.random_policy import UniformPolicy
from lesion.errors import LesionError, unknown
from lesion.experiments.episodes import EpisodeSet
from lesion.methods.features import Value, category_of
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.selector import ActionSelector
from lesion.tasks.base import NO_ANSWER, BatchedTask, Frame, Info, Task
from lesion.tasks.trees import to_numpy

_MAX_VARIABLE_SIZE = 256
_RANDOM_PLAYS = ((4, 32), (16, 1000))  # (episodes, steps) of the short play and the long one


class BadVariable(LesionError):
    """A variable that cannot be probed."""


class VariableLog:
    """Its `hook` keeps the task's variables at the steps that `when` marks, in a play of the split.

    A value holds until `info` gives another.
    """

    def __init__(self, split: EpisodeSet, when: Callable[[StepContext], np.ndarray]) -> None:
        task = split.runner.task
        self.names = list(dict.fromkeys(task.study_names.variables))
        self._when, self._seeds, self._task_cues = when, split.schedule.seeds, task.cues
        self._values: dict[str, dict[tuple[int, int], Value]] = {name: {} for name in self.names}
        """By variable, and then by episode and step."""
        self._latest: dict[tuple[str, int], Value] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._info_keys: dict[Hashable, None] = {}
        self._episode_cues = None
        if isinstance(task, BatchedTask) and task.cues and self.names:
            self._episode_cues = split.control.cues
        # A hook's `when` is shown the whole frame, so that does the work; it marks no row.
        self.hook = Hook("", self._note_step, lambda values, episodes, step: None)

    def values_at(self, name: str, episodes: np.ndarray, steps: np.ndarray) -> list[Value]:
        """Returns the variable's value at each of these `episodes` and `steps` [row]."""
        places = zip(episodes.tolist(), steps.tolist(), strict=True)
        return [self._values[name].get(place) for place in places]

    def constant(self) -> list[str]:
        """Returns the variables that took fewer than two values."""
        return [
            name
            for name, values in self._values.items()
            if len({category_of(value) for value in values.values() if value is not None}) < 2
        ]

    def check_present(self) -> None:
        """Raises BadVariable if a variable was never in `info`."""
        for name in self.names:
            if name not in self._info_keys:
                cause = unknown("variable", name, self._info_keys).replace("Valid:", "info holds:")
                raise BadVariable(
                    f"{cause} A variable must be in info before an episode's end; give it as None "
                    "while it has no value."
                )

    def about(self, name: str, fault: str) -> str:
        """Returns a message on a variable's `fault`, which also lists the keys of `info`."""
        keys = ", ".join(map(str, self._info_keys))
        return f"the variable '{name}' {fault}. info holds: {keys}."

    def _note_step(self, context: StepContext) -> np.ndarray:
        if self.names:
            wanted = self._when(context)
            for row in np.flatnonzero(context.active).tolist():
                self._note_row(context, row, wanted[row])
        return np.zeros_like(context.active)

    def _note_row(self, context: StepContext, row: int, wanted: bool) -> None:
        """Updates one episode's latest values from its `info`, and stores them if `wanted`."""
        episode = int(context.episodes[row])
        info = self._info(context.frame, row, episode)
        self._info_keys.update(dict.fromkeys(info))
        for name in self.names:
            if name in info:
                where = f"at step {context.step} of episode {self._seeds[episode]}"
                self._latest[name, episode] = self._checked(name, info[name], where)
            if wanted:
                self._values[name][episode, context.step] = self._latest.get((name, episode))

    def _info(self, frame: Frame, row: int, episode: int) -> Info:
        """Returns one episode's `info`. A batched task gives its labels in the frame instead."""
        info: Info = {}
        if self._episode_cues and frame.cue is None:
            info["cue"] = str(self._episode_cues[episode])
        elif self._episode_cues and frame.cue is not None:
            info["cue"] = str(self._task_cues[frame.cue[row]])
        if frame.infos is not None:
            return info | frame.infos[row]
        if frame.cue_visible is not None:
            info["cue_visible"] = frame.cue_visible[row]
        if frame.decision is not None:
            info["decision"] = frame.decision[row]
        if frame.answer is not None:
            info["answer"] = None if frame.answer[row] == NO_ANSWER else frame.answer[row]
        return info

    def _checked(self, name: str, given: Any, where: str) -> Value:
        """Returns what `info` gave as a Value, or raises BadVariable."""
        if given is None:
            return None
        if isinstance(given, Enum):
            return given.name
        if isinstance(given, str):
            return str(given)
        try:
            values = np.array(to_numpy(given))
        except ValueError:  # a ragged list
            values = np.array(None)
        if values.dtype.kind in "US":
            return str(given)
        if values.dtype.kind not in "biuf":
            fault = f"should be a number, a vector or a category, but is {given!r:.40} {where}"
        elif self._shapes.setdefault(name, values.shape) != values.shape:
            fault = f"changes its shape, from {self._shapes[name]} to {values.shape} {where}"
        elif not 0 < values.size <= _MAX_VARIABLE_SIZE:
            fault = f"has {values.size:,} numbers; it can have 1 to {_MAX_VARIABLE_SIZE}"
        elif not np.isfinite(values).all():
            kind = "NaN" if np.isnan(values).any() else "infinite"
            fault = f"is {kind} {where}; give None while it has no value"
        else:
            return values.ravel()
        raise BadVariable(self.about(name, fault))


def in_random_play(task: Task, seeds: Sequence[int], max_steps: int) -> VariableLog:
    """Logs the variables in a short random play, or in a long one if any is constant in that."""
    runner = Runner(task, UniformPolicy(task), max_steps, ActionSelector(sampled=True))
    runner = replace(runner, singly=bool(task.unbatchable), detailed=False)
    for episodes, steps in _RANDOM_PLAYS:
        shortened = replace(runner, max_steps=min(max_steps, steps))
        split = EpisodeSet(shortened, Schedule.balanced(task, seeds[:episodes]))
        log = VariableLog(split, lambda context: context.active)
        shortened.play(split.schedule, [log.hook])
        if not log.constant():
            break
    return log
