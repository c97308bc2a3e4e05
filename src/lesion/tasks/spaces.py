"""Batched observations of any Gymnasium space: stacking, and flattening to numbers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

Observation = Any
"""An array, batch first; a dict or tuple of them for a Dict or Tuple space."""
Space = spaces.Space[Any]
_NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def minigrid_view(size: int) -> spaces.MultiDiscrete:
    """Each cell is an object (of 11), a colour (of 6) and a state (of 3)."""
    return spaces.MultiDiscrete(np.tile([11, 6, 3], (size, size, 1)), np.uint8)  # type: ignore[arg-type]


def stack(space: Space, items: Sequence[Any]) -> Observation:
    if isinstance(space, spaces.Dict):
        return {key: stack(part, [item[key] for item in items]) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(stack(part, [item[i] for item in items]) for i, part in enumerate(space))
    return np.array(items, dtype=space.dtype if isinstance(space, _NUMERIC) else object)


def flatten(space: Space, observation: Observation) -> np.ndarray:
    """[batch, features], float32. Categories become one-hot and pixels 0 … 1; text is left out."""
    parts = [_numbers(part, value) for _, part, value in _leaves(space, observation)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def flat_size(space: Space) -> int:
    sizes = (
        part.nvec.astype(np.int64).sum()
        if isinstance(part, spaces.MultiDiscrete)
        else spaces.flatdim(part)
        for _, part, _ in _leaves(space)
    )
    return int(sum(sizes))


def channel_names(space: Space) -> list[str]:
    """A name for each column of `flatten`, such as `observation.image[3, 2, 0]`."""
    names = []
    for name, part, _ in _leaves(space):
        if isinstance(part, spaces.Discrete):
            names += [name] * int(part.n)
        elif isinstance(part, spaces.MultiDiscrete):
            for index in np.ndindex(part.shape):
                names += [f"{name}{list(index)}"] * int(part.nvec[index])
        else:
            names += [f"{name}{list(index)}" for index in np.ndindex(part.shape or ())]
    return names


def _leaves(
    space: Space, value: Any = None, name: str = "observation"
) -> Iterator[tuple[str, Space, Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, part in parts:
            yield from _leaves(part, None if value is None else value[key], f"{name}.{key}")
    elif isinstance(space, _NUMERIC):
        yield name, space, value


def _numbers(space: Space, value: np.ndarray) -> np.ndarray:
    value = value.reshape(len(value), -1)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        counts = counts.astype(np.int64)
        hot = np.zeros((len(value), counts.sum()), np.float32)
        columns = value.astype(np.int64) - np.ravel(space.start) + np.cumsum(counts) - counts
        np.put_along_axis(hot, columns, 1, axis=1)
        return hot
    if isinstance(space, spaces.Box) and space.dtype == np.uint8 and space.high.max() == 255:
        return value.astype(np.float32) / 255
    return value.astype(np.float32, copy=False)
