"""Batched observations of any Gymnasium space: their parts, stacking, and flattening to numbers."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial, reduce
from itertools import pairwise
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces

from lesion import chance
from lesion.errors import LesionError
from lesion.tasks.trees import Path, flatten, map_with_path

Observation = Any
"""An array, batch first; a dict or tuple of them for a Dict or Tuple space."""

OBSERVATION = "observation"
"""The name of a whole observation; its parts are `observation.<key>`."""

Space = spaces.Space[Any]
Encode = Callable[[np.ndarray], np.ndarray]
_NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_TEXT_SIZE = 32  # numbers in the vector of a text
_CHANNELS, _LARGE_SIDE = (1, 3, 4), 32  # either marks an array of bytes as a picture
_NUMBERS_PER_COMPILED_BATCH = 2**18
_FAR_IN_SPREADS = 1000  # this far from 0, float32 keeps only four digits of a change


def is_text(space: Space) -> bool:
    """Whether it is Gymnasium's Text, or a space of strings such as MiniGrid's missions."""
    return space.dtype is not None and space.dtype.kind == "U"


def is_numeric(space: Space) -> bool:
    """Whether it is an array of numbers or of categories."""
    return isinstance(space, _NUMERIC)


def byte_scale(space: Space, plain_bytes: bool) -> int:
    """What `Flattener` divides the numbers of this part by."""
    return 255 if _is_picture(space) or (_is_bytes(space) and not plain_bytes) else 1


def stack(space: Space, items: Sequence[Any]) -> Observation:
    """Joins single observations of `space` into one batch, with its keys in the space's order."""

    def stack_part(path: Path, part: Space) -> np.ndarray:
        values = items
        for key in path:
            values = [value[key] for value in values]
        if isinstance(part, _NUMERIC):
            return _as_declared(np.array(values), part)
        return np.fromiter(values, object, len(values))

    return map_with_path(stack_part, space)


def as_batch(space: Space, observation: Observation) -> Observation:
    """A simulator's batch of observations in the form that `stack` gives, in new arrays."""

    def copy_part(path: Path, part: Space) -> np.ndarray:
        values = reduce(getitem, path, observation)
        if isinstance(part, _NUMERIC):
            return _as_declared(np.array(values), part)
        return np.fromiter(values, object, len(values))

    return map_with_path(copy_part, space)


def compiled_batch_size(space: Space) -> int:
    """The one batch size at which JAX code is called, since it compiles anew for each. Smaller
    batches are padded and larger ones split, so an episode rounds alike in all of them."""
    fitting = np.clip(_NUMBERS_PER_COMPILED_BATCH / max(1, flat_size(space)), 8, 256)
    return 2 ** int(np.log2(fitting))


def parts_of(space: Space, name: str = OBSERVATION) -> dict[str, Space]:
    """The spaces inside any nesting of Dict and Tuple, by names such as `observation.image`."""
    paths, parts, _ = flatten(space)
    return {_dotted(name, path): part for path, part in zip(paths, parts, strict=True)}


def values_of(space: Space, observation: Observation) -> dict[str, np.ndarray]:
    """The arrays inside an observation, with the names and in the order of `parts_of`."""
    if isinstance(observation, np.ndarray):  # the usual case, which the runner meets at every step
        return {OBSERVATION: observation}
    paths = flatten(space)[0]
    return {_dotted(OBSERVATION, path): reduce(getitem, path, observation) for path in paths}


def edited(observation: Observation, edits: Mapping[str, Encode], name: str = OBSERVATION) -> Any:
    """The observation, with a copy of each part that `edits` names passed through its edit."""

    def edit_part(path: Path, part: np.ndarray) -> np.ndarray:
        edit = edits.get(_dotted(name, path))
        return part if edit is None else edit(part.copy())

    return map_with_path(edit_part, observation)


def with_arrays(observation: Observation, arrays: dict[str, np.ndarray]) -> Observation:
    """Returns the observation with these of its arrays replaced, by their names in `parts_of`."""
    return edited(observation, {name: lambda _, new=new: new for name, new in arrays.items()})


def _dotted(name: str, path: Path) -> str:
    return ".".join([name, *map(str, path)])


class Flattener:
    """Turns a batch of observations into [batch, features], float32.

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
            for index, part_centre in enumerate(np.split(np.array(centre), ends[:-1])):
                if part_centre.any():
                    self._encoders[index] = partial(_centred, part_centre)
        self._last: tuple[Observation, np.ndarray] = (None, np.zeros(0))

    def __call__(self, observation: Observation) -> np.ndarray:
        if observation is not self._last[0]:  # the agent and the recorder each ask for a step's
            values = list(values_of(self._space, observation).values())
            self._last = (observation, self.of_parts(values))
        return self._last[1]

    def of_parts(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """Flattens the arrays inside an observation, given in the order of `parts_of`."""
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
    """The values in the space's dtype. Raises if that would change a whole number."""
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


def _size(space: Space) -> int:
    """How many numbers `Flattener` makes of a space that is no Dict or Tuple."""
    if isinstance(space, spaces.MultiDiscrete):
        return int(space.nvec.astype(np.int64).sum())
    if isinstance(space, _NUMERIC):
        return spaces.flatdim(space)
    return _TEXT_SIZE if is_text(space) else 0


def _is_bytes(space: Space) -> bool:
    return isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255


def _is_picture(space: Space) -> bool:
    """Whether it is bytes in rows and columns: grey, with colours first or last, or large.

    Only the shape can tell, so a grid of small numbers may pass for one.
    """
    shape = space.shape or ()
    if not _is_bytes(space) or len(shape) < 2:
        return False
    is_large = sorted(shape)[-2] >= _LARGE_SIDE
    return is_large or len(shape) == 2 or shape[-1] in _CHANNELS or shape[-3] in _CHANNELS


def _encoder(space: Space, plain_bytes: bool) -> Encode:
    """The function that turns a batch of one part into [batch, features]."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        firsts = np.cumsum(counts, dtype=np.int64) - counts - np.ravel(space.start)
        return partial(_one_hot, firsts.astype(np.int64), _size(space))
    if byte_scale(space, plain_bytes) == 255:
        return lambda value: value.reshape(len(value), -1).astype(np.float32) / 255
    if isinstance(space, _NUMERIC):
        return lambda value: value.reshape(len(value), -1).astype(np.float32, copy=False)
    if is_text(space):
        return _text_vectors
    return lambda value: np.zeros((len(value), 0), np.float32)


def _centred(centre: np.ndarray, value: np.ndarray) -> np.ndarray:
    return (value.reshape(len(value), -1) - centre).astype(np.float32)


def _one_hot(firsts: np.ndarray, size: int, value: np.ndarray) -> np.ndarray:
    """Encodes categories [batch, …] as [batch, size]. `firsts` has, for each element, the column
    that stands for the value 0."""
    hot = np.zeros((len(value), size), np.float32)
    hot[np.arange(len(value))[:, None], value.reshape(len(value), -1) + firsts] = 1
    return hot


def _text_vectors(value: np.ndarray) -> np.ndarray:
    distinct = {text: i for i, text in enumerate(dict.fromkeys(value))}
    if len(distinct) == 1:
        return _text_vector(value[0])[None].repeat(len(value), axis=0)
    return np.array([_text_vector(text) for text in distinct])[[distinct[text] for text in value]]


@lru_cache(maxsize=4096)
def _text_vector(text: str) -> np.ndarray:
    """A fixed random vector for the text: the sum of those for its words, for pairs of neighbouring
    words and for the whole, so that any change of text shows."""
    words = re.findall(r"\w+", text.lower())
    pieces = [*words, *map(" ".join, pairwise(words)), repr(text)]
    vectors = [chance.normal("text", piece, np.arange(_TEXT_SIZE)) for piece in pieces]
    return (np.sum(vectors, axis=0) / np.sqrt(len(pieces) * _TEXT_SIZE)).astype(np.float32)
