"""`do: occlude` and `do: swap`: edits of what an agent sees, which need nothing inside it."""

import builtins
import re
from abc import abstractmethod
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import StringConstraints, model_validator

from lesion.agents.hooks import Hook, HookFn
from lesion.errors import SettingError, unknown
from lesion.experiments.abilities import Unavailable
from lesion.experiments.donors import DonorKind, Donors
from lesion.experiments.intervention import Intervention, Trial
from lesion.study.fields import Index, KeyMistake, Number
from lesion.tasks.base import Task
from lesion.tasks.spaces import OBSERVATION, Space, is_text, parts_of

_IDLE = "the edit changed nothing, as that part is the same in every episode at each step."
_AXIS = re.compile(r"\.\.\.|-?\d{1,9}|(-?\d{1,9})?:(-?\d{1,9})?")


class ObservationEdit(Intervention):
    """With no `key`, `channel` or `slice`, it edits the whole observation."""

    key: str | None = None
    """A part of a Dict or Tuple observation; a nested one is `outer.inner`."""
    channel: Index | None = None
    """An index on the last axis."""
    slice: Annotated[str, StringConstraints(strip_whitespace=True)] | None = None
    """As in NumPy, such as `2:5` or `0:3, :, 1`."""
    site: Literal["observation"] = "observation"

    categorical_options = ("key", "channel", "slice")

    @model_validator(mode="after")
    def _one_index(self) -> Self:
        if self.slice is not None and self.channel is not None:
            raise KeyMistake(("slice",), "give a channel or a slice, not both.")
        if not all(map(_AXIS.fullmatch, self._axes())):
            cause = f"should be like '2:5' or '0:3, :, 1', in quotes, but is '{self.slice}'."
            raise KeyMistake(("slice",), cause)
        return self

    @property
    def used_sites(self) -> dict[str, str]:
        return {}

    @property
    def index(self) -> tuple[Any, ...]:
        """Of a batch of the part."""
        if self.channel is not None:
            return builtins.slice(None), ..., self.channel
        return builtins.slice(None), *map(_axis, self._axes())

    @abstractmethod
    def edit(self, trial: Trial, site: str = OBSERVATION) -> HookFn:
        """For one part of the observation: the function that replaces what `index` picks."""

    def check_task(self, task: Task) -> None:
        parts, key = self._parts(task), "slice" if self.channel is None else "channel"
        if len(parts) > 1 and len(self.index) > 1:
            raise SettingError((key,), f"say of which part, with key: {', '.join(_keys(task))}.")
        for name, space in parts.items():
            try:
                picked = np.zeros((1, *(space.shape or ())), bool)[self.index].size
            except IndexError:
                picked = 0
            if not picked:
                raise SettingError((key,), f"lies outside {name}, of shape {space.shape or ()}.")

    def hooks(self, trial: Trial) -> list[Hook]:
        trial.objections.append(lambda: None if trial.changed.any() else _IDLE)
        when = trial.timing.firing(trial.first)
        return [
            Hook(site, when, partial(self._within, self.edit(trial, site)))
            for site in self._parts(trial.lab.task)
        ]

    def _within(
        self, hook_fn: HookFn, values: np.ndarray, episodes: np.ndarray, step: int
    ) -> np.ndarray:
        values[self.index] = hook_fn(values[self.index].copy(), episodes, step)
        return values

    def _axes(self) -> list[str]:
        return [] if self.slice is None else self.slice.replace(" ", "").split(",")

    def _parts(self, task: Task) -> dict[str, Space]:
        parts = parts_of(task.observation_space)
        if self.key is None:
            return parts
        if (name := f"{OBSERVATION}.{self.key}") not in parts:
            raise SettingError(("key",), unknown("key of the observation", self.key, _keys(task)))
        return {name: parts[name]}


def _keys(task: Task) -> list[str]:
    return [name.partition(".")[2] for name in parts_of(task.observation_space) if "." in name]


def _axis(text: str) -> Any:
    if text == "...":
        return ...
    ends = [int(end) if end else None for end in text.split(":")]
    return builtins.slice(*ends) if len(ends) == 2 else ends[0]


class Occlude(ObservationEdit):
    """Hides part of the observation behind a constant."""

    value: Number = 0
    """The constant, or the nearest value that the space holds. Text becomes empty."""

    methods_phrase = "hiding part of the observation"

    def edit(self, trial: Trial, site: str = OBSERVATION) -> HookFn:
        space = parts_of(trial.lab.task.observation_space)[site]
        if is_text(space):
            return lambda values, episodes, step: np.full(len(values), "", object)
        blank = np.clip(np.full(space.shape or (), self.value), *_bounds(space))
        return lambda values, episodes, step: np.asarray(blank)[None][self.index]


def _bounds(space: Space) -> tuple[Any, Any]:
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.Discrete):
        return space.start, space.start + space.n - 1
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    if isinstance(space, spaces.MultiBinary):
        return 0, 1
    raise Unavailable(f"no constant can stand for a {type(space).__name__}; use swap.")


class Swap(ObservationEdit):
    """Shows a donor's part of the observation: a value that does occur, but tells nothing true."""

    donor: DonorKind = "any"

    invents_values = False
    methods_phrase = "showing part of another episode's observation"

    @property
    def needs_cues(self) -> bool:  # type: ignore[override]
        return self.donor != "any"

    def edit(self, trial: Trial, site: str = OBSERVATION) -> HookFn:
        donors = Donors(trial.lab.test, self.donor, site, trial.timing, self.index)
        trial.keep_only(donors.usable)
        return partial(donors.values, loop=True)
