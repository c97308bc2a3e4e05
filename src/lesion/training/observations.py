"""An update's observations, kept in their own type and flattened only when they are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from io import SEEK_END
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Self

import numpy as np
import torch
from torch import Tensor

from lesion.files import SCRATCH
from lesion.tasks.spaces import Flattener

MOST_IN_MEMORY = 128 * 2**20
"""Bytes of one part of the observations. More go to a temporary file."""


class Column:
    """One part of the observations: rows are appended, and then read in any order."""

    def __init__(self) -> None:
        self._pieces: list[np.ndarray] = []
        self._bytes = 0
        self._file: IO[bytes] | None = None

    def append(self, rows: np.ndarray) -> None:
        """Adds rows at the end. Beyond MOST_IN_MEMORY bytes, all rows move to a temporary file."""
        self._pieces.append(rows)
        self._bytes += rows.nbytes
        if self._bytes > MOST_IN_MEMORY and rows.dtype != object:
            # Not a memory map, whose pages count as the job's; nor /tmp, which may be memory too.
            self._file = self._file or TemporaryFile(dir=SCRATCH if SCRATCH.is_dir() else Path())  # noqa: SIM115
            self._file.seek(0, SEEK_END)
            self._file.writelines(piece.tobytes() for piece in self._pieces)
            self._pieces = [rows[:0].copy()]

    def read(self, rows: np.ndarray) -> np.ndarray:
        """The rows at these indices, from memory or from the file."""
        if len(self._pieces) > 1:
            self._pieces = [np.concatenate(self._pieces)]
        (held,) = self._pieces
        if self._file is None:
            return held.take(rows, axis=0)
        values = np.empty((len(rows), *held.shape[1:]), held.dtype)
        for row, target in zip(rows.tolist(), values.reshape(len(rows), -1), strict=True):
            self._file.seek(row * target.nbytes)
            self._file.readinto(target)  # type: ignore[attr-defined]
        return values


@dataclass(frozen=True)
class Observations:
    """Some `rows` of an update's observations. A slice of it is a flattened tensor [row,
    feature]."""

    columns: Sequence[Column]
    flattener: Flattener
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> Tensor:
        return torch.as_tensor(self.flattener.of_parts(self.raw(part)))

    def raw(self, part: slice) -> list[np.ndarray]:
        """Those rows of each column, in its own type."""
        return [column.read(self.rows[part]) for column in self.columns]

    def index_select(self, axis: int, rows: Tensor) -> Self:
        """Those of its rows. It has a tensor's signature, so that a buffer treats all its fields
        alike."""
        return replace(self, rows=self.rows[rows.numpy(force=True)])
