"""Converts a policy's state of NumPy arrays or tensors to lesion's form, with the batch first."""

import sys
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from lesion.agents.base import State
from lesion.agents.submodules import batch_axis
from lesion.errors import LesionError
from lesion.tasks.trees import is_tensor, leaves, with_leaves

InitialState = Callable[[int], Any]


class BadState(LesionError):
    """Says how a policy's state departs from the interface. The policy's name is to come before."""


class ArrayState:
    """Every leaf has a batch axis. Torch's [layers, batch, units] becomes a tuple with a leaf for
    each layer. `stated_axis` is the policy's `batch_axis`, if it has one."""

    def __init__(self, initial_state: InitialState, stated_axis: int | None, batch: int) -> None:
        self._initial_state = initial_state
        if stated_axis is not None:
            self._axes = [stated_axis] * len(leaves(initial_state(batch)))
            return
        try:
            pairs = zip(shapes(initial_state(2)), shapes(initial_state(3)), strict=True)
            self._axes = [batch_axis({2: of_two, 3: of_three}) or 0 for of_two, of_three in pairs]
        except Exception:  # it takes only some batch sizes
            self._axes = [0] * len(leaves(initial_state(batch)))

    def initial(self, batch: int) -> State:
        """The policy's initial state, checked for its shapes."""
        state = self._initial_state(batch)
        self._shapes = shapes(state)
        sizes = [shape[i : i + 1] for shape, i in zip(self._shapes, self._axes, strict=False)]
        if len(self._axes) != len(self._shapes) or any(size != (batch,) for size in sizes):
            raise without_batch(self._shapes, batch)
        return self.from_policy(state)

    def calls(self, state: State) -> None:
        """The policy takes any batch whole, so no rows are set apart."""

    def to_policy(self, state: State, rows: np.ndarray | None = None) -> Any:
        if not any(self._axes):
            return state
        pending = iter(leaves(state))
        restored = []
        for shape, axis in zip(self._shapes, self._axes, strict=True):
            if axis == 1 and shape[0] > 1:
                layers = list(islice(pending, shape[0]))
                library = sys.modules["torch"] if is_tensor(layers[0]) else np
                restored.append(library.stack(layers))
            else:
                leaf = next(pending).swapaxes(0, axis)
                restored.append(leaf.contiguous() if is_tensor(leaf) else leaf)
        return with_leaves(self._latest, restored)

    def from_policy(self, state: Any, rows: np.ndarray | None = None) -> State:
        if shapes(state) != self._shapes:
            raise changed_shapes(shapes(state), self._shapes)
        self._latest = state
        if not any(self._axes):
            return state
        moved = []
        for leaf, axis in zip(leaves(state), self._axes, strict=True):
            has_layers = axis == 1 and leaf.shape[0] > 1
            moved.append(tuple(leaf) if has_layers else leaf.swapaxes(0, axis))
        return with_leaves(state, moved)


def shapes(state: Any) -> list[tuple[int, ...]]:
    """The shape of each leaf."""
    return [tuple(getattr(leaf, "shape", ())) for leaf in leaves(state)]


def without_batch(found: object, batch: int) -> BadState:
    """The error for an initial state whose leaves have those shapes."""
    return BadState(
        f"gave a state with parts of shape {found} from initial_state({batch}); "
        "every part should be an array or tensor with the batch first, or at batch_axis"
    )


def changed_shapes(found: object, initial: object) -> BadState:
    """The error for a step that gave a state of other shapes than the initial one."""
    return BadState(
        f"gave a state of shapes {found} from step(), but {initial} from initial_state(). They "
        "should be the same; start from zeros rather than None"
    )
