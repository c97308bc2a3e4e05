"""Reads a study's variables from `info` as episodes are played, and turns them into numbers."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from typing import Any

import numpy as np

from lesion.agents.base import to_numpy
from lesion.agents.hooks import Hook, StepContext
from lesion.agents.random_policy import UniformPolicy
from lesion.errors import LesionError, unknown
from lesion.experiments.episodes import EpisodeSet
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.selector import ActionSelector
from lesion.tasks.base import NO_ANSWER, BatchedTask, Cue, Frame, Info, Task

MOST_NUMBERS = 256
_FEW_VALUES, _MOST_CATEGORIES = 12, 32
_TRIALS = ((4, 32), (16, 1000))  # episodes and steps of random play
Value = np.ndarray | str | None
"""Numbers, a category, or None where a variable has no value."""


class BadVariable(LesionError):
    """A variable that cannot be probed."""


class VariableLog:
    """Its `hook` keeps the task's variables at the steps that `when` marks. A value holds until
    `info` gives another."""

    def __init__(self, split: EpisodeSet, when: Callable[[StepContext], np.ndarray]) -> None:
        task, self._when, self._seeds = split.runner.task, when, split.schedule.seeds
        self.values: dict[str, dict[tuple[int, int], Value]] = {
            name: {} for name in task.study_names.variables
        }
        """By variable, and then by episode and step."""
        self._keys: dict[Hashable, None] = {}
        self._latest: dict[tuple[str, int], Value] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}
        labelled = isinstance(task, BatchedTask) and task.cues and self.values
        self._cues, self._own_cues = task.cues, split.control.cues if labelled else None
        self.hook = Hook("", self._note, lambda values, episodes, step: None)

    def column(self, name: str, episodes: np.ndarray, steps: np.ndarray) -> list[Value]:
        places = zip(episodes.tolist(), steps.tolist(), strict=True)
        return [self.values[name].get(place) for place in places]

    def absent(self) -> list[str]:
        return [name for name in self.values if name not in self._keys]

    def constant(self) -> list[str]:
        def distinct(own: Mapping[Any, Value]) -> int:
            return len({_key(value) for value in own.values() if value is not None})

        return [name for name, own in self.values.items() if distinct(own) < 2]

    def check_present(self) -> None:
        for name in self.absent():
            cause = unknown("variable", name, self._keys).replace("Valid:", "info holds:")
            raise BadVariable(
                f"{cause} A variable must be in info before an episode's end; give it as None "
                "while it has no value."
            )

    def about(self, name: str, fault: str) -> str:
        """A message, which lists the keys of `info`."""
        return f"the variable '{name}' {fault}. info holds: {', '.join(map(str, self._keys))}."

    def _note(self, context: StepContext) -> np.ndarray:
        kept = self._when(context)
        for row in np.flatnonzero(context.active).tolist() if self.values else ():
            episode = int(context.episodes[row])
            info = self._info(context.frame, row, episode)
            self._keys.update(dict.fromkeys(info))
            for name, own in self.values.items():
                if name in info:
                    where = f"at step {context.step} of episode {self._seeds[episode]}"
                    self._latest[name, episode] = self._value(name, info[name], where)
                if kept[row]:
                    own[episode, context.step] = self._latest.get((name, episode))
        return np.zeros_like(context.active)

    def _info(self, frame: Frame, row: int, episode: int) -> Info:
        """A batched task's labels stand in its frames."""
        flags = {"cue_visible": frame.cue_visible, "decision": frame.decision}
        info: Info = {}
        if self._own_cues:
            cue: Cue = self._own_cues[episode] if frame.cue is None else self._cues[frame.cue[row]]
            info["cue"] = str(cue)
        if frame.infos is None:
            info |= {key: flag[row] for key, flag in flags.items() if flag is not None}
            if frame.answer is not None:
                info["answer"] = None if frame.answer[row] == NO_ANSWER else frame.answer[row]
        return info | (frame.infos[row] if frame.infos else {})

    def _value(self, name: str, given: Any, where: str) -> Value:
        if given is None or isinstance(given, str | Enum):
            return given and str(given.name if isinstance(given, Enum) else given)
        values = np.array(None)
        with suppress(ValueError):  # a ragged list
            values = np.array(to_numpy(given))
        if values.dtype.kind in "US":
            return str(given)
        if values.dtype.kind not in "biuf":
            fault = f"should be a number, a vector or a category, but is {given!r:.40} {where}"
        elif self._shapes.setdefault(name, values.shape) != values.shape:
            fault = f"changes its shape, from {self._shapes[name]} to {values.shape} {where}"
        elif not 0 < values.size <= MOST_NUMBERS:
            fault = f"has {values.size:,} numbers; it can have 1 to {MOST_NUMBERS}"
        elif not np.isfinite(values).all():
            kind = "NaN" if np.isnan(values).any() else "infinite"
            fault = f"is {kind} {where}; give None while it has no value"
        else:
            return values.ravel()
        raise BadVariable(self.about(name, fault))


def in_random_play(task: Task, seeds: Sequence[int], max_steps: int) -> VariableLog:
    """The variables in a few steps of it, or in many if one is absent or constant in those."""
    runner = Runner(task, UniformPolicy(task), max_steps, ActionSelector(True))
    runner = replace(runner, singly=bool(task.unbatchable), detailed=False)
    for episodes, steps in _TRIALS:
        short = replace(runner, max_steps=min(max_steps, steps))
        split = EpisodeSet(short, Schedule.balanced(task, seeds[:episodes]))
        log = VariableLog(split, lambda context: context.active)
        short.play(split.schedule, [log.hook])
        if not log.constant():
            break
    return log


class Coding:
    """A variable as centred columns whose variances have the mean 1. Text, and a number that takes
    only a few values, are categories: a column for each."""

    def __init__(self, values: Sequence[Value]) -> None:
        given = [value for value in values if value is not None]
        counts = Counter(map(_key, given))
        text = any(isinstance(value, str) for value in given)
        few = len(counts) <= _FEW_VALUES and all(np.size(value) == 1 for value in given)
        self.categories = [key for key, _ in counts.most_common(_MOST_CATEGORIES) if text or few]
        raw = self._raw(given)
        self._mean, spread = raw.mean(axis=0), raw.std(axis=0)
        self._varies = spread > 1e-9 * np.abs(self._mean)
        common = np.sqrt(np.square(spread).mean())
        self._spread = np.where(self._varies, common if self.categories else spread, 1)

    def encode(self, values: Sequence[Value]) -> np.ndarray:
        """[row, column], with NaN in rows that have no value."""
        given = np.array([value is not None for value in values], bool)
        found = np.full((len(values), int(self._varies.sum())), np.nan)
        if given.any():
            raw = self._raw([value for value in values if value is not None])
            found[given] = ((raw - self._mean) / self._spread)[:, self._varies]
        return found

    def decode(self, columns: np.ndarray) -> list[Value]:
        """What a probe's readings [row, column] stand for."""
        raw = np.tile(self._mean, (len(columns), 1))
        raw[:, self._varies] += columns * self._spread[self._varies]
        return [self.categories[one.argmax()] if self.categories else one for one in raw]

    def _raw(self, given: Sequence[Any]) -> np.ndarray:
        if self.categories:
            return (np.array([*map(_key, given)])[:, None] == np.array(self.categories)) * 1.0
        return np.array(given, float)


def value_text(value: Value) -> str:
    """As a person would write it."""
    if not isinstance(value, np.ndarray):
        return value or ""
    return ", ".join(f"{x:.3g}" if isinstance(x, float) else str(x) for x in value.tolist())


def _key(value: Any) -> str:
    return value if isinstance(value, str) else ", ".join(f"{x + 0.0:.15g}" for x in value.tolist())
