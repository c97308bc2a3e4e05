"""The units of an activation: how to replace some, and how to rank them by correlation.

A unit is an index on the first axis that is longer than 1: a number of a state or of a layer's
output, and a whole channel of a feature map.
"""

from collections.abc import Sequence

import numpy as np


def unit_count(shape: tuple[int, ...]) -> int:
    """Returns the number of units in one row's value of that shape."""
    return next((size for size in shape if size > 1), 1)


def by_unit(values: np.ndarray) -> np.ndarray:
    """Reshapes `values` [row, …] to [row, unit, the unit's numbers]."""
    return values.reshape(len(values), unit_count(values.shape[1:]), -1)


def replace_units(values: np.ndarray, donor: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Returns `values` [row, …] with the donor's in the `chosen` units, [unit] or [row, unit]."""
    return np.where(chosen[..., None], by_unit(donor), by_unit(values)).reshape(values.shape)


class CorrelationRanking:
    """Ranks units by their correlation with each of some targets, from batches of rows.
    Here each number of the flattened activation is a unit, even in a feature map.

    A target y is [row], or [column, row] if it has several columns, such as one-hot classes. A
    unit x is ranked by ‖Σ (y − ȳ) x‖ / √Σ(x − x̄)², which for one column is in proportion to
    Pearson's |r|. Only sums are kept, as a large network's activations do not fit in memory.
    """

    def __init__(self, targets: Sequence[np.ndarray]) -> None:
        centred = [np.atleast_2d(y - y.mean(axis=-1, keepdims=True)) for y in targets]
        self._count = centred[0].shape[1]
        self._target_ends = np.cumsum([len(columns) for columns in centred])
        self._weights = np.vstack([np.ones(self._count), *centred])
        self._sums = np.zeros(())

    def add(self, values: np.ndarray, rows: np.ndarray, step: int = 0) -> None:
        """Takes in the `values` [row, …] of these `rows`. It can serve as a hook's function."""
        flat = values.reshape(len(rows), -1).astype(float)
        squares = np.einsum("nu,nu->u", flat, flat)
        self._sums = self._sums + np.vstack([squares, self._weights[:, rows] @ flat])

    def ranks(self) -> np.ndarray:
        """Returns the units [target, unit], from the most correlated. Constant ones come last."""
        squares, total = self._sums[:2]
        products = np.split(self._sums[2:], self._target_ends[:-1])
        scatter = squares - total**2 / self._count
        spread = np.sqrt(np.where(scatter > 1e-10 * squares, scatter, np.inf))
        strength = np.array([np.linalg.norm(product, axis=0) for product in products]) / spread
        return np.argsort(-strength, axis=1, kind="stable")
