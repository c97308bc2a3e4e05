"""Converts any pytree that a policy keeps as its state to lesion's form, and back.

In lesion's form it is a dict of NumPy arrays, batch first. Two kinds of leaf need care:

- A leaf that the whole batch shares, such as a counter, is memory, so each episode gets a copy that
an edit can change. The policy is then called once for each value that occurs. - A PRNG key is
chance and not memory, so it is kept apart, where no edit reaches it. It is seeded before each
batch, as any other generator of a policy is.
"""

import sys
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from lesion import chance
from lesion.agents.sources import jax_values
from lesion.agents.sources.array_state import BadState, InitialState, changed_shapes, without_batch
from lesion.tasks import trees

_LARGEST_SHARED = 4096  # numbers in a leaf that the batch shares; more are taken for a mistake
Rows = dict[str, np.ndarray]
"""For each leaf's name, an array [episode, …]."""


class PytreeState:
    """With a `size` the policy is JAX's, and is only ever called with a batch of that size."""

    def __init__(self, initial_state: InitialState, stated_axis: int | None, size: int | None):
        self._initial_state, self._size = initial_state, size
        self._flatten = jax_values.flatten if size else _flatten
        batch = size or 2
        example, _ = self._flatten(initial_state(batch))
        self._key_names = {name for name, leaf in example.items() if jax_values.is_key(leaf)}
        self._axes = self._batch_axes(self._shapes_of(example), batch, stated_axis)
        """For each leaf, the batch's axis; None for one that the batch shares."""
        self._shapes = {n: x.shape[1:] for n, x in self._as_rows(example, batch).items()}
        self._keys: Rows = {}
        self._seed = self._batch = 0

    def initial(self, batch: int) -> Rows:
        """The policy's initial state for that many episodes."""
        size = self._size or batch
        parts = []
        for _ in range(0, batch, size):
            self._latest, self._unflatten = self._flatten(self._initial_state(size))
            parts.append(self._as_rows(self._latest, size))
        self._batch = batch
        self.manual_seed(self._seed)
        memory = [name for name in self._axes if name not in self._key_names]
        return {name: np.concatenate([part[name] for part in parts])[:batch] for name in memory}

    def calls(self, state: Rows) -> list[np.ndarray]:
        """The rows of each call of the policy. Those of one call agree in their shared leaves, and
        are repeated up to the `size`."""
        shared = [values for name, values in state.items() if self._axes[name] is None]
        groups = [np.arange(self._batch)]
        if any((values != values[0]).any() for values in shared):
            by_row = np.hstack([values.reshape(self._batch, -1) for values in shared])
            _, group_of = np.unique(by_row, axis=0, return_inverse=True)
            groups = [np.flatnonzero(group_of == group) for group in range(group_of.max() + 1)]
        if not (size := self._size):
            return groups
        return [np.resize(g[i : i + size], size) for g in groups for i in range(0, len(g), size)]

    def to_policy(self, state: Rows, rows: np.ndarray) -> Any:
        """Those rows of the state, in the types that the policy gave last."""
        restored = []
        for name, like in self._latest.items():
            values, axis = (state | self._keys)[name], self._axes[name]
            values = values[rows[0]] if axis is None else np.moveaxis(values[rows], 0, axis)
            restored.append(_like(np.array(values, order="C"), like))
        return self._unflatten(restored)

    def from_policy(self, state: Any, rows: np.ndarray) -> Rows:
        """The state that the policy gave for those rows. Its keys are kept here."""
        self._latest, self._unflatten = self._flatten(state)
        try:
            values = self._as_rows(self._latest, len(rows))
        except (KeyError, ValueError):  # a new leaf, or one without the batch's axis
            values = {}
        if {n: x.shape for n, x in values.items()} != {
            name: (len(rows), *shape) for name, shape in self._shapes.items()
        }:
            initial, _ = self._flatten(self._initial_state(len(rows)))
            raise changed_shapes(self._shapes_of(self._latest), self._shapes_of(initial))
        for name in self._key_names:
            self._keys[name] = self._keys[name].copy()  # `get_state` may hold the old array
            self._keys[name][rows] = values.pop(name)
        return values

    # As a generator, in torch's words.

    def manual_seed(self, seed: int) -> None:
        self._seed = seed
        for name in self._key_names:
            shape = (self._batch, *self._shapes[name])
            self._keys[name] = chance.generator("key", name, seed).integers(
                2**32, size=shape, dtype=np.uint32
            )

    def get_state(self) -> Any:
        return self._seed, self._batch, dict(self._keys), self._latest, self._unflatten

    def set_state(self, saved: Any) -> None:
        self._seed, self._batch, self._keys, self._latest, self._unflatten = saved

    def _batch_axes(
        self, shapes: dict[str, tuple[int, ...]], batch: int, stated: int | None
    ) -> dict[str, int | None]:
        """Finds each leaf's axis that is as long as the batch. Only if there are several is the
        policy asked for another batch size, for which JAX would compile."""
        other = shapes
        is_clear = self._size and all(shape.count(batch) < 2 for shape in shapes.values())
        if stated is None and not is_clear:
            other = self._shapes_of(self._flatten(self._initial_state(batch + 1))[0])
        axes: dict[str, int | None] = {}
        for name, shape in shapes.items():
            fitting = [axis for axis, length in enumerate(shape) if length == batch]
            growing = [axis for axis in fitting if other[name][axis] != batch or axis == stated]
            axes[name] = next(iter(fitting if is_clear else growing), None)
            if axes[name] is None and prod(shape) > _LARGEST_SHARED:
                raise without_batch(shapes, batch)
        return axes

    def _as_rows(self, by_name: dict[str, Any], batch: int) -> Rows:
        rows = {}
        for name, leaf in by_name.items():
            values, axis = _in_numpy(leaf), self._axes[name]
            if values.dtype == object:
                raise BadState(
                    f"has a {type(leaf).__name__} in its state, which is no array. Use a dict or a "
                    "tuple, or register that class as a pytree of JAX"
                )
            rows[name] = (
                values[None].repeat(batch, axis=0) if axis is None else np.moveaxis(values, axis, 0)
            )
        return rows

    @staticmethod
    def _shapes_of(by_name: dict[str, Any]) -> dict[str, tuple[int, ...]]:
        return {name: tuple(getattr(leaf, "shape", ())) for name, leaf in by_name.items()}


def _flatten(tree: Any) -> tuple[dict[str, Any], Callable[[list[Any]], Any]]:
    """The leaves by name, and the function that puts others in their places."""
    return trees.named_leaves(tree), lambda new: trees.with_leaves(tree, new)


def _in_numpy(leaf: Any) -> np.ndarray:
    """A leaf as real numbers. A complex one, as an LRU keeps, gets an axis for its two parts."""
    values = jax_values.to_numpy(leaf) if jax_values.is_array(leaf) else trees.to_numpy(leaf)
    return np.stack([values.real, values.imag], axis=-1) if values.dtype.kind == "c" else values


def _like(values: np.ndarray, like: Any) -> Any:
    """The inverse of `_in_numpy`, for a leaf of the kind of `like`."""
    if "complex" in str(getattr(like, "dtype", "")):
        values = values[..., 0] + 1j * values[..., 1]
    if jax_values.is_array(like):
        return jax_values.from_numpy(values, like)
    if trees.is_tensor(like):
        return sys.modules["torch"].as_tensor(values).to(like)
    if isinstance(like, np.ndarray):
        return values
    return values[()] if isinstance(like, np.generic) else values.item()
