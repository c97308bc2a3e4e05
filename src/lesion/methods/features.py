"""Turns variables, pictures and logits into columns of numbers that can be fitted or compared."""

from collections import Counter
from collections.abc import Sequence
from math import ceil, prod
from typing import Any

import numpy as np

Value = np.ndarray | str | None
"""A variable at one step: a flat array, a category, or None where it has no value."""
_FEW_VALUES = 12  # a number with up to this many distinct values is treated as a category
_MOST_CATEGORIES = 32


class VariableEncoder:
    """Encodes a variable as centred columns whose variances have the mean 1, as in `values`.

    Text, and a number that takes only a few values, are categories, with a column for each.
    """

    def __init__(self, values: Sequence[Value]) -> None:
        given = [value for value in values if value is not None]
        counts = Counter(map(category_of, given))
        is_text = any(isinstance(value, str) for value in given)
        takes_few = len(counts) <= _FEW_VALUES and all(np.size(value) == 1 for value in given)
        self.categories: list[str] = []
        if is_text or takes_few:
            self.categories = [category for category, _ in counts.most_common(_MOST_CATEGORIES)]
        raw = self._raw_columns(given)
        self._mean, spread = raw.mean(axis=0), raw.std(axis=0)
        self._varies = spread > 1e-9 * np.abs(self._mean)
        shared_spread = np.sqrt(np.square(spread).mean())
        self._spread = np.where(self._varies, shared_spread if self.categories else spread, 1)

    def encode(self, values: Sequence[Value]) -> np.ndarray:
        """Returns the columns [row, column], with NaN in rows that have no value."""
        given = np.array([value is not None for value in values], bool)
        columns = np.full((len(values), int(self._varies.sum())), np.nan)
        if given.any():
            raw = self._raw_columns([value for value in values if value is not None])
            columns[given] = ((raw - self._mean) / self._spread)[:, self._varies]
        return columns

    def decode(self, columns: np.ndarray) -> list[Value]:
        """Returns the values that a probe's predictions [row, column] stand for."""
        raw = np.tile(self._mean, (len(columns), 1))
        raw[:, self._varies] += columns * self._spread[self._varies]
        if self.categories:
            return [self.categories[row.argmax()] for row in raw]
        return list(raw)

    def _raw_columns(self, given: Sequence[Any]) -> np.ndarray:
        """Returns the values as numbers, or one-hot if they are categories; not yet scaled."""
        if not self.categories:
            return np.array(given, float)
        categories = np.array([category_of(value) for value in given])
        return (categories[:, None] == np.array(self.categories)).astype(float)


def category_of(value: np.ndarray | str) -> str:
    """Returns a text that equal values share, whatever their types."""
    if isinstance(value, str):
        return value
    return ", ".join(f"{number + 0.0:.15g}" for number in value.tolist())  # −0 becomes 0


def sum_pool(values: np.ndarray, most: int) -> np.ndarray:
    """Sums `values` [row, …] over blocks, and returns them flat [row, at most `most`].

    The blocks are found by halving the longest axis until few enough numbers are left.
    """
    sizes = list(values.shape[1:])
    while prod(sizes) > most:
        sizes[int(np.argmax(sizes))] = ceil(max(sizes) / 2)
    for axis, size in enumerate(sizes, 1):
        if size < values.shape[axis]:
            starts = np.arange(size) * values.shape[axis] // size
            values = np.add.reduceat(values, starts, axis, dtype=np.float32)
    return values.reshape(len(values), -1).astype(np.float32)


def centred_logits(logits: np.ndarray, legal: np.ndarray) -> np.ndarray:
    """Returns `logits` [row, action] less their mean over the `legal` actions, and 0 elsewhere."""
    legal = legal & (logits > -1e7)  # the agent may apply a mask of its own
    values = np.where(legal, logits, 0).astype(float)
    means = values.sum(axis=1) / np.maximum(legal.sum(axis=1), 1)
    return (values - means[:, None]) * legal
