"""`do: occlude` and `do: swap`: edits of what an agent sees, which need nothing inside it."""

from abc import abstractmethod
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from gymnasium import spaces
from pydantic import StringConstraints, model_validator

from lesion.agents.base import STATE
from lesion.agents.hooks import REMEMBERED, Hook, HookFn
from lesion.errors import Unavailable
from lesion.experiments.donors import DonorKind, Donors
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.intervention import Intervention, Trial
from lesion.study.fields import Index, KeyMistake, Number
from lesion.tasks.base import Task
from lesion.tasks.parts import OLDER_FRAMES, Part, bad_slice, is_slice
from lesion.tasks.spaces import OBSERVATION, Space, is_text, parts_of

_UNCHANGED = "the edit changed nothing, as that part is the same in every episode at each step."
_CONSTANT = "this part never changes, so it tells the agent nothing. Hiding it could only upset it."


class ObservationEdit(Intervention):
    """Edits a part of the observation; with no `part`, `key`, `channel` or `slice`, all of it."""

    part: str | None = None
    """A name from `task.parts`."""
    key: str | None = None
    """A part of a Dict or Tuple observation; a nested one is `outer.inner`."""
    channel: Index | None = None
    """An index on the last axis."""
    slice: Annotated[str, StringConstraints(strip_whitespace=True)] | None = None
    """As in NumPy, such as `2:5` or `0:3, :, 1`."""
    into: Literal["both", "memory"] = "both"
    """With `memory`, the agent acts on the true observation, and its state takes in the edit."""
    site: Literal["observation"] = "observation"

    categorical_options = ("part", "key", "channel", "slice", "into")

    @model_validator(mode="after")
    def _check_part_options(self) -> Self:
        if self.slice is not None and self.channel is not None:
            raise KeyMistake(("slice",), "give a channel or a slice, not both.")
        if self.part is not None and (self.key, self.channel, self.slice) != (None, None, None):
            raise KeyMistake(("part",), "a named part takes no key, channel or slice.")
        if self.slice is not None and not is_slice(self.slice):
            raise KeyMistake(("slice",), bad_slice(self.slice))
        return self

    @property
    def used_sites(self) -> dict[str, str]:
        return {STATE: "site"} if self.into == "memory" else {}

    @property
    def names_read(self) -> tuple[str, ...]:
        return () if self.part is None else ("parts",)

    def picked(self, task: Task) -> Part:
        """Returns the part of the task's observation that the options pick."""
        return Part.at(dict(self), task)

    @abstractmethod
    def edit(self, trial: Trial, site: str = OBSERVATION) -> HookFn:
        """Returns the function that replaces what is `picked` of the observation's array `site`."""

    def check_task(self, task: Task) -> None:
        self.picked(task).check(task.observation_space)

    def hooks(self, trial: Trial) -> list[Hook]:
        task = trial.lab.task
        part, when = self.picked(task), trial.timing.firing(trial.first)
        if self.into == "memory" and trial.lab.mode.stacked and not part.is_new(task):
            raise Unavailable(OLDER_FRAMES)
        trial.objections.append(lambda: None if trial.changed.any() else _UNCHANGED)
        stem = REMEMBERED if self.into == "memory" else OBSERVATION
        hooks = []
        for site in part.arrays(task.observation_space):
            hook_fn = partial(_edit_part, part.index, self.edit(trial, site))
            hooks.append(Hook(site.replace(OBSERVATION, stem, 1), when, hook_fn))
        return hooks


def _edit_part(
    index: Any, hook_fn: HookFn, values: np.ndarray, episodes: np.ndarray, step: int
) -> np.ndarray:
    """Applies `hook_fn` to `values[index]` in place, and returns `values`."""
    values[index] = hook_fn(values[index].copy(), episodes, step)
    return values


class Occlude(ObservationEdit):
    """Hides part of the observation behind a constant."""

    value: Number = 0
    """The constant, or the nearest value that the space holds. Text becomes empty."""

    methods_phrase = "hiding part of the observation"

    @property
    def plain_label(self) -> str:  # type: ignore[override]
        if self.into == "memory":
            return "a part of the observation hidden from its memory"
        return "a part of the observation hidden"

    def hooks(self, trial: Trial) -> list[Hook]:
        part, space = self.picked(trial.lab.task), trial.lab.task.observation_space
        if not any(_varies(trial.lab.test, site, part.index) for site in part.arrays(space)):
            raise Unavailable(_CONSTANT, "constant")
        return super().hooks(trial)

    def edit(self, trial: Trial, site: str = OBSERVATION) -> HookFn:
        space = parts_of(trial.lab.task.observation_space)[site]
        picked = blank_of(space, self.value)[None][self.picked(trial.lab.task).index]
        return lambda values, episodes, step: picked


def _varies(split: EpisodeSet, site: str, index: Any) -> bool:
    """Whether a part of one of the observation's arrays ever changes, in time or between episodes.
    A few episodes of random play mostly show that, and spare playing the control again."""
    samples = split.runner.task.observed_in_random_play.get(site)
    if samples:
        seen = np.concatenate(samples)[index]
        if (seen != seen[0]).any():
            return True
    first, varies = None, False

    def compare(values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        nonlocal first, varies
        if first is None:
            first = values[index][0]
        varies = varies or bool((values[index] != first).any())

    split.observe([Hook.always(site, compare)])
    return varies


def blank_of(space: Space, value: float) -> np.ndarray:
    """Returns the element of the space that is nearest to `value` throughout; empty text."""
    if is_text(space):
        return np.array("", object)
    return np.asarray(np.clip(np.full(space.shape or (), value), *_bounds(space)))


def _bounds(space: Space) -> tuple[Any, Any]:
    """Returns the lowest and the highest value that the space holds."""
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
    def plain_label(self) -> str:  # type: ignore[override]
        owners = {"any": "another episode's", "twin": "the twin's"}
        whose = owners.get(self.donor, f"a donor's ({self.donor} cue)")
        where = " in its memory" if self.into == "memory" else ""
        return f"a part of {whose} observation{where}"

    @property
    def needs_cues(self) -> bool:  # type: ignore[override]
        return self.donor != "any"

    def edit(self, trial: Trial, site: str = OBSERVATION) -> HookFn:
        donors = Donors(trial.lab.test, self.donor, site, trial.timing)
        trial.keep_only(donors.usable)
        return donors.playback(loop=True, part=self.picked(trial.lab.task).index)
