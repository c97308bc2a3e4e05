"""Parts of an observation: those that a study names, or else a split of our own."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import spaces

from lesion.errors import SettingError, unknown
from lesion.study.conditions import Point, spell
from lesion.study.fields import blame
from lesion.tasks.base import Task
from lesion.tasks.spaces import OBSERVATION, Space, flat_size, parts_of

_END = r"(-?\d{1,9})?"
_AXIS = re.compile(rf"\.\.\.|-?\d{{1,9}}|{_END}:{_END}(:[1-9]\d{{0,8}})?")
_MOST_CHANNELS = 6  # a last axis up to this long is split by channel
_SLICES = 4  # how many pieces a longer axis is cut into
OLDER_FRAMES = "this part lies in the older frames of a stack, which are memory already."
THE_REST = "the rest"
Masks = dict[str, np.ndarray]
"""For each of the observation's arrays, by its name in `parts_of`: which elements are marked."""
Sweep = dict[str, list[Any]]
"""One of the options `part`, `key`, `channel` and `slice` with its values; empty for the whole."""


@dataclass(frozen=True)
class Part:
    """A piece of the observation. With no `key`, `channel` or `slice` it is the whole."""

    key: str | None = None
    channel: int | None = None
    slice: str | None = None

    @classmethod
    def parse(cls, text: str, space: Space) -> "Part":
        """Reads a part from text such as `2:5`, `key` or `key[2:5]`."""
        keys = _keys(space)
        if text in keys:
            return cls(key=text)
        if both := re.fullmatch(r"(.*?)\s*\[(.*)\]", text):
            return cls(key=both[1] or None, slice=both[2])
        return cls(key=text) if keys and not is_slice(text) else cls(slice=text)

    @classmethod
    def at(cls, level: Point, task: Task) -> "Part":
        """The part that a level of a `Sweep` stands for."""
        name = level.get("part")
        if name is None:
            return cls(level.get("key"), level.get("channel"), level.get("slice"))
        named = task.study_names.parts
        if name not in named:
            raise SettingError(("part",), unknown("part of task.parts:", name, named))
        return cls.parse(named[name], task.observation_space)

    @property
    def index(self) -> tuple[Any, ...]:
        """The NumPy index that picks the part from a batch of one of its `arrays`."""
        if self.channel is not None:
            return slice(None), ..., self.channel
        return slice(None), *map(_axis, _axes(self.slice))

    def arrays(self, space: Space) -> dict[str, Space]:
        """The spaces of the observation's arrays that it lies in, as `parts_of` names them."""
        arrays = parts_of(space)
        if self.key is None:
            return arrays
        name = f"{OBSERVATION}.{self.key}"
        if name not in arrays:
            raise SettingError(("key",), unknown("key of the observation", self.key, _keys(space)))
        return {name: arrays[name]}

    def check(self, space: Space) -> None:
        """Raises unless it picks something of an observation."""
        arrays = self.arrays(space)
        key = "slice" if self.channel is None else "channel"
        if self.slice is not None and not is_slice(self.slice):
            raise SettingError((key,), bad_slice(self.slice))
        if len(arrays) > 1 and len(self.index) > 1:
            raise SettingError((key,), f"say of which part, with key: {', '.join(_keys(space))}.")
        for name, array in arrays.items():
            shape = array.shape or ()
            try:
                picked = np.zeros((1, *shape), bool)[self.index].size
            except IndexError:
                picked = 0
            if not picked:
                too_many_axes = len(self.index) > 1 + len(shape)
                hint = " A comma starts the next axis." if too_many_axes else ""
                raise SettingError((key,), f"lies outside {name}, of shape {shape}.{hint}")

    def masks(self, space: Space) -> Masks:
        """Marks its elements in a batch of one observation."""
        masks = _blank_masks(space)
        for name in self.arrays(space):
            masks[name][self.index] = True
        return masks

    def is_new(self, task: Task) -> bool:
        """Whether any of it lies outside the older frames of a frame stack."""
        newest = _newest_masks(task)
        masks = self.masks(task.observation_space)
        return any((mask & newest[name]).any() for name, mask in masks.items())


def is_slice(text: str) -> bool:
    """Whether it is an index as NumPy's, such as `2:5` or `0:3, :, 1`."""
    return all(map(_AXIS.fullmatch, _axes(text)))


def bad_slice(text: str) -> str:
    """The message for a text that is no slice."""
    return f"should be like '2:5' or '0:3, :, 1', in quotes, but is '{text}'."


def check_named_parts(task: Task) -> None:
    """Raises for a part of `task.parts` that the observation lacks."""
    for name, text in task.study_names.parts.items():
        with blame("parts", name):
            try:
                Part.parse(text, task.observation_space).check(task.observation_space)
            except SettingError as error:  # the text has no keys below it
                cause = error.cause.replace("with key:", f"as key[{text}]. The keys are")
                raise SettingError((), cause) from None


def seen_parts(task: Task) -> Sweep:
    """How to split the observation: into the study's named parts, or else its keys, its few
    channels or quarters of it."""
    return next(_sweeps(task))


def remembered_parts(task: Task) -> Sweep:
    """As `seen_parts`, but an unnamed split never sets a stack's older frames apart from its
    newest."""
    if task.study_names.parts:
        return seen_parts(task)
    for sweep in _sweeps(task):
        if all(Part.at(level, task).is_new(task) for level in _levels(sweep)):
            return sweep
    return {}


def remembered_masks(task: Task) -> dict[str, Masks]:
    """Each of the `remembered_parts` by its name, and as `THE_REST` whatever none of them covers.
    A part that lies in a stack's older frames is left out, since nothing new arrives there."""
    parts = by_name(remembered_parts(task), task)
    space = task.observation_space
    masks = {name: part.masks(space) for name, part in parts.items() if part.is_new(task)}
    rest = _newest_masks(task)
    for of_part in masks.values():
        rest = {name: mask & ~of_part[name] for name, mask in rest.items()}
    if any(mask.any() for mask in rest.values()):
        masks[THE_REST] = rest
    return masks


def joined_masks(task: Task, names: Iterable[str]) -> Masks:
    """Marks what lies in any of the `remembered_masks` with these names."""
    parts, joined = remembered_masks(task), _blank_masks(task.observation_space)
    for part in names:
        joined = {name: mask | parts[part][name] for name, mask in joined.items()}
    return joined


def flat_mask(space: Space, masks: Masks) -> np.ndarray:
    """Marks the columns of the flattened observation that come from the marked elements."""
    columns = []
    for name, part in parts_of(space).items():
        marked = masks[name].ravel()
        if isinstance(part, spaces.MultiDiscrete):
            columns.append(marked.repeat(part.nvec.ravel()))
        else:
            columns.append(marked.repeat(flat_size(part) // len(marked)))
    return np.concatenate(columns)


def newest_columns(task: Task) -> np.ndarray:
    """The columns of the flattened observation that lie outside the older frames of any stack."""
    return np.flatnonzero(flat_mask(task.observation_space, _newest_masks(task)))


def by_name(sweep: Sweep, task: Task) -> dict[str, Part]:
    """The parts of a sweep, under the names that the tables give them."""
    return {part_name(level): Part.at(level, task) for level in _levels(sweep)}


def part_name(level: Mapping[str, object]) -> str:
    """The name of a level's part, such as `joint angles`, `image` or `channel 2`."""
    named = [spell(level[key]) for key in ("part", "key") if key in level]
    named += [f"{key} {spell(level[key])}" for key in ("channel", "slice") if key in level]
    return " ".join(named) or OBSERVATION


def _blank_masks(space: Space) -> Masks:
    return {
        name: np.zeros((1, *(part.shape or ())), bool) for name, part in parts_of(space).items()
    }


def _newest_masks(task: Task) -> Masks:
    """Marks all but the older frames of any stack."""
    masks = {name: ~blank for name, blank in _blank_masks(task.observation_space).items()}
    for name, stack in task.observed_history.stacks.items():
        masks[name] = stack.joined(~stack.frames(masks[name])[:, :, :-1], masks[name])
    return masks


def _levels(sweep: Sweep) -> list[Point]:
    return [{key: value} for key, values in sweep.items() for value in values] or [{}]


def _sweeps(task: Task) -> Iterator[Sweep]:
    """Yields the ways to split the observation, the best first. The last keeps it whole."""
    space = task.observation_space
    if task.study_names.parts:
        yield {"part": list(task.study_names.parts)}
    if keys := _keys(space):
        yield {"key": keys}
    shape = space.shape or (1,)
    if 1 < shape[-1] <= _MOST_CHANNELS:
        yield {"channel": list(range(shape[-1]))}
    for size, before in ((shape[0], ""), (shape[-1], "..., ")):
        count = min(_SLICES, size)
        ends = [size * i // count for i in range(count + 1)]
        slices = [f"{before}{start}:{stop}" for start, stop in pairwise(ends)]
        yield {"slice": slices} if count > 1 else {}
    yield {}


def _keys(space: Space) -> list[str]:
    return [name.partition(".")[2] for name in parts_of(space) if "." in name]


def _axes(text: str | None) -> list[str]:
    return [] if text is None else text.replace(" ", "").split(",")


def _axis(text: str) -> Any:
    """The index of one axis, from text such as `3`, `2:5` or `...`."""
    if text == "...":
        return ...
    ends = [int(end) if end else None for end in text.split(":")]
    return slice(*ends) if len(ends) > 1 else ends[0]
