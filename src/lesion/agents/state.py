"""Any agent's state as one matrix, a row per episode, so that every edit is written once."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lesion.agents.base import State


def leaves(state: State) -> Iterator[Any]:
    if isinstance(state, dict):
        state = [state[key] for key in sorted(state, key=str)]
    if isinstance(state, tuple | list):
        for part in state:
            yield from leaves(part)
    elif state is not None:
        yield state


def to_numpy(value: Any) -> np.ndarray:
    return np.asarray(value.detach().cpu() if _is_tensor(value) else value)


def flatten_state(state: State, batch: int) -> np.ndarray:
    """A new [batch, size] array, in a float type that holds every part's values."""
    parts = [to_numpy(leaf) for leaf in leaves(state)]
    columns = [part.reshape(batch, part.size // batch) for part in parts]
    return np.concatenate([np.zeros((batch, 0), np.float32), *columns], axis=1)


def unflatten_state(matrix: np.ndarray, like: State) -> State:
    """The inverse of `flatten_state`. Whole-number parts are rounded."""
    sizes = [int(np.prod(leaf.shape[1:])) for leaf in leaves(like)]
    return _rebuild(like, iter(np.split(matrix, np.cumsum(sizes)[:-1], axis=1)))


def _rebuild(like: State, parts: Iterator[np.ndarray]) -> State:
    if like is None:
        return None
    if isinstance(like, dict):
        built = {key: _rebuild(like[key], parts) for key in sorted(like, key=str)}
        return {key: built[key] for key in like}
    if isinstance(like, tuple | list):
        items = [_rebuild(part, parts) for part in like]
        return type(like)(*items) if hasattr(like, "_fields") else type(like)(items)
    dtype = to_numpy(like).dtype
    values = next(parts).reshape(like.shape)
    values = (values if dtype.kind == "f" else np.rint(values)).astype(dtype, order="C")
    return like.new_tensor(values) if _is_tensor(like) else values


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "new_tensor")  # asking torch would mean importing it
