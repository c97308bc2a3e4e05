"""Batched observations of any Gymnasium space: their parts, stacking, and flattening to numbers."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import spaces

from lesion import chance
from lesion.errors import LesionError

Observation = Any
"""An array, batch first; a dict or tuple of them for a Dict or Tuple space."""

OBSERVATION = "observation"
"""The name of a whole observation; its parts are `observation.<key>`."""

Space = spaces.Space[Any]
Encode = Callable[[np.ndarray], np.ndarray]
_NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_TEXT_SIZE = 32
_CHANNELS, _LARGE_SIDE = (1, 3, 4), 32
_FAR_IN_SPREADS = 1000  # this far from 0, float32 keeps only four digits of a change


def is_text(space: Space) -> bool:
    """Gymnasium's Text, or a space of strings such as MiniGrid's missions."""
    return space.dtype is not None and space.dtype.kind == "U"


def stack(space: Space, items: Sequence[Any]) -> Observation:
    """Single observations of `space` as one batch."""
    if isinstance(space, spaces.Dict):
        return {key: stack(part, [item[key] for item in items]) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(stack(part, [item[i] for item in items]) for i, part in enumerate(space))
    if isinstance(space, _NUMERIC):
        return _as_declared(np.array(items), space)
    return np.fromiter(items, object, len(items))


def parts_of(space: Space, name: str = OBSERVATION) -> dict[str, Space]:
    """The spaces inside any nesting of Dict and Tuple, by name."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return {name: space}
    inside = (parts_of(part, f"{name}.{key}") for key, part in _items(space))
    return {inner: found for parts in inside for inner, found in parts.items()}


def values_of(space: Space, observation: Observation) -> dict[str, np.ndarray]:
    """The arrays inside an observation, under the names that `parts_of` gives."""
    return dict(zip(parts_of(space), _values(space, observation), strict=True))


def edited(observation: Observation, edits: Mapping[str, Encode], name: str = OBSERVATION) -> Any:
    """The observation with a copy of each named part passed through its edit."""
    if isinstance(observation, dict):
        return {key: edited(part, edits, f"{name}.{key}") for key, part in observation.items()}
    if isinstance(observation, tuple):
        return tuple(edited(part, edits, f"{name}.{i}") for i, part in enumerate(observation))
    return edits[name](observation.copy()) if name in edits else observation


class Flattener:
    """Observations → [batch, features], float32.

    Categories become one-hot, pictures 0 … 1, and text the sum of fixed vectors for its words.
    Without `plain_bytes`, bytes that are no picture become 0 … 1 too. A `centre` [feature] is
    subtracted before the numbers are rounded to float32.
    """

    def __init__(
        self, space: Space, plain_bytes: bool = True, centre: Sequence[float] | None = None
    ) -> None:
        self._space = space
        parts = parts_of(space).values()
        self._encoders = [_encoder(part, plain_bytes) for part in parts]
        if centre:
            ends = np.cumsum([_size(part) for part in parts])
            for index, own in enumerate(np.split(np.array(centre), ends[:-1])):
                if own.any():
                    self._encoders[index] = partial(_centred, own)
        self._last: tuple[Observation, np.ndarray] = (None, np.zeros(0))

    def __call__(self, observation: Observation) -> np.ndarray:
        if observation is not self._last[0]:  # the agent and the recorder each ask for a step's
            self._last = (observation, self.of_parts(_values(self._space, observation)))
        return self._last[1]

    def of_parts(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """The same from the arrays inside an observation, in the order of `parts_of`."""
        parts = [encode(value) for encode, value in zip(self._encoders, values, strict=True)]
        return parts[0] if len(parts) == 1 else np.hstack(parts)


def flat_size(space: Space) -> int:
    """How many numbers `Flattener` makes of one observation."""
    return sum(map(_size, parts_of(space).values()))


def measured_spans(space: Space) -> list[list[int]]:
    """The columns [start, stop) of `Flattener` that have no known scale: those of Boxes."""
    spans, start = [], 0
    for part in parts_of(space).values():
        if isinstance(part, spaces.Box):
            spans.append([start, start + _size(part)])
        start += _size(part)
    return spans


def far_centre(space: Space, samples: Sequence[np.ndarray]) -> list[float] | None:
    """A centre for `Flattener`, from samples of each part; None if it needs none.

    It is 0 except for numbers that lie so far from 0 that float32 would round their changes away,
    as it does those of a timestamp.
    """
    centres = []
    for part, values in zip(parts_of(space).values(), samples, strict=True):
        centre = np.zeros(_size(part))
        if isinstance(part, spaces.Box) and not np.can_cast(part.dtype, np.float32):
            rows = values.reshape(len(values), -1).astype(np.float64)
            median, spread = np.median(rows, axis=0), np.ptp(rows, axis=0)
            spread[spread == 0] = 1  # it may yet change, as a rare cue does
            centre = np.where(abs(median) > _FAR_IN_SPREADS * spread, median, 0)
        centres += centre.tolist()
    return centres if any(centres) else None


def has_plain_bytes(space: Space) -> bool:
    """Whether some part of it is bytes, but no picture."""
    return any(_is_bytes(part) and not _is_picture(part) for part in parts_of(space).values())


def channel_names(space: Space) -> list[str]:
    """A name for each column of the flattened observation, such as `observation.image[3, 2, 0]`."""
    names = []
    for name, part in parts_of(space).items():
        if isinstance(part, spaces.MultiDiscrete):
            for index in np.ndindex(part.shape):
                names += [f"{name}{list(index)}"] * int(part.nvec[index])
        elif isinstance(part, spaces.Box | spaces.MultiBinary):
            names += [f"{name}{list(index)}" for index in np.ndindex(part.shape)]
        else:
            names += [name] * _size(part)
    return names


def _as_declared(values: np.ndarray, space: Space) -> np.ndarray:
    if values.dtype == space.dtype or np.issubdtype(space.dtype, np.floating):
        return values.astype(space.dtype, copy=False)
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        return values  # the runner names the episode and the step
    declared = values.astype(space.dtype)
    if (declared != values).any():
        raise LesionError(
            f"an observation holds {values[declared != values][0]}, which its space's type "
            f"({space.dtype}) cannot. Declare the observation_space that the agent really gets."
        )
    return declared


def _items(space: spaces.Dict | spaces.Tuple) -> Iterator[tuple[Any, Space]]:
    return iter(space.items()) if isinstance(space, spaces.Dict) else enumerate(space)


def _values(space: Space, observation: Observation) -> list[np.ndarray]:
    if not isinstance(observation, dict | tuple):
        return [observation]
    return [v for key, part in _items(space) for v in _values(part, observation[key])]  # type: ignore[arg-type]


def _size(space: Space) -> int:
    if isinstance(space, spaces.MultiDiscrete):
        return int(space.nvec.astype(np.int64).sum())
    return spaces.flatdim(space) if isinstance(space, _NUMERIC) else _TEXT_SIZE * is_text(space)


def _is_bytes(space: Space) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255


def _is_picture(space: Space) -> bool:
    """Bytes in rows and columns: grey, with colours first or last, or large.

    Only the shape can tell, so a grid of small numbers may pass for one.
    """
    shape = space.shape or ()
    if not _is_bytes(space) or len(shape) < 2:
        return False
    is_large = sorted(shape)[-2] >= _LARGE_SIDE
    return is_large or len(shape) == 2 or shape[-1] in _CHANNELS or shape[-3] in _CHANNELS


def _encoder(space: Space, plain_bytes: bool) -> Encode:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        firsts = np.cumsum(counts, dtype=np.int64) - counts - np.ravel(space.start)
        return partial(_one_hot, firsts.astype(np.int64), _size(space))
    if _is_picture(space) if plain_bytes else _is_bytes(space):
        return lambda value: value.reshape(len(value), -1).astype(np.float32) / 255
    if isinstance(space, _NUMERIC):
        return lambda value: value.reshape(len(value), -1).astype(np.float32, copy=False)
    return _texts if is_text(space) else lambda value: np.zeros((len(value), 0), np.float32)


def _centred(centre: np.ndarray, value: np.ndarray) -> np.ndarray:
    return (value.reshape(len(value), -1) - centre).astype(np.float32)


def _one_hot(firsts: np.ndarray, size: int, value: np.ndarray) -> np.ndarray:
    hot = np.zeros((len(value), size), np.float32)
    hot[np.arange(len(value))[:, None], value.reshape(len(value), -1) + firsts] = 1
    return hot


def _texts(value: np.ndarray) -> np.ndarray:
    distinct = {text: i for i, text in enumerate(dict.fromkeys(value))}
    if len(distinct) == 1:
        return _text(value[0])[None].repeat(len(value), axis=0)
    return np.array([_text(text) for text in distinct])[[distinct[text] for text in value]]


@lru_cache(maxsize=4096)
def _text(text: str) -> np.ndarray:
    """Pairs of neighbours count too, and so does the whole, so that any change of text shows."""
    words = re.findall(r"\w+", text.lower())
    pieces = [*words, *map(" ".join, pairwise(words)), repr(text)]
    vectors = [chance.normal("text", piece, np.arange(_TEXT_SIZE)) for piece in pieces]
    return (np.sum(vectors, axis=0) / np.sqrt(len(pieces) * _TEXT_SIZE)).astype(np.float32)
