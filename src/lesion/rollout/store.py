"""Stores an array for each episode and step, on disk once memory would fill up."""

import os
import tempfile
import weakref
from array import array
from collections.abc import Callable
from math import prod
from typing import IO, Any

import numpy as np
import pyarrow as pa

MOST_BYTES = 100_000_000  # of one store in memory; beyond that, it moves to disk
_MAX_UNCOMPRESSED_BYTES = 1024  # to unpack a smaller record would take longer than to read it
_CODEC = pa.Codec("lz4")
Playback = Callable[[np.ndarray, np.ndarray, int], np.ndarray]
"""A hook's function: (values, episodes, step) → the values with stored ones in their place."""


class StepStore:
    """Holds records of one shape, each for an episode and an index.

    With `keep`, the index is the step. With `append`, it counts the episode's records so far.
    Either can serve as a hook's function.
    """

    def __init__(self, episodes: int) -> None:
        self.counts = np.zeros(episodes, np.int64)
        """How many records each episode has had appended."""
        self._record_numbers = np.full((episodes, 1), -1)
        """[episode, index], with −1 where there is no record."""
        self._in_memory: list[np.ndarray] = []
        self._records = self._bytes = 0
        self._file: IO[bytes] | None = None
        self._offsets = array("q", [0])
        """Record i lies in the file between the offsets i and i + 1."""
        self._dtypes: list[tuple[int, np.dtype]] = []
        """Each dtype in the file, after its first record: an initial state may have its own."""

    def keep(self, values: np.ndarray, episodes: np.ndarray, index: np.ndarray | int) -> None:
        """Stores `values` [row, …] for `episodes` [row], at this index."""
        width = self._record_numbers.shape[1]
        if np.max(index) >= width:
            padding = [(0, 0), (0, max(int(np.max(index)) + 1 - width, width))]
            self._record_numbers = np.pad(self._record_numbers, padding, constant_values=-1)
        self._record_numbers[episodes, index] = self._records + np.arange(len(values))
        self._records += len(values)
        self._bytes += values.nbytes
        self._in_memory.append(values.copy())
        self._shape = values.shape[1:]
        if self._bytes > MOST_BYTES and values.dtype != object:
            self._move_to_disk()

    def append(self, values: np.ndarray, episodes: np.ndarray, step: int = 0) -> None:
        """Stores `values` [row, …] as the next record of each of `episodes` [row]."""
        self.keep(values, episodes, self.counts[episodes])
        self.counts[episodes] += 1

    def has(self, episodes: np.ndarray, index: np.ndarray | int) -> np.ndarray:
        """Returns whether each record exists [row]. The episode −1 has none."""
        last = self._record_numbers.shape[1] - 1
        numbers = self._record_numbers[episodes, np.minimum(index, last)]
        return (episodes >= 0) & (index <= last) & (numbers >= 0)

    def read(self, episodes: np.ndarray, index: np.ndarray | int) -> np.ndarray:
        """Returns these records [row, …], which must all exist."""
        numbers = self._record_numbers[episodes, index]
        if self._file is None:
            if len(self._in_memory) > 1:
                self._in_memory = [np.concatenate(self._in_memory)]
            return self._in_memory[0][numbers]
        first_records, dtypes = zip(*self._dtypes, strict=True)
        sections = np.searchsorted(first_records, numbers, "right") - 1
        values = np.empty((len(numbers), *self._shape), np.result_type(*dtypes))
        for section in np.unique(sections):
            values[sections == section] = self._load(numbers[sections == section], dtypes[section])
        return values

    def overlay(
        self, values: np.ndarray, episodes: np.ndarray, index: np.ndarray | int, part: Any = ...
    ) -> np.ndarray:
        """Returns a copy of `values` [row, …] in which each row that has a record is replaced with
        it, or with the `part` of it that this NumPy index picks."""
        result, exists = values.copy(), self.has(episodes, index)
        if exists.any():
            records = self.read(episodes[exists], np.broadcast_to(index, len(values))[exists])
            result[exists] = records[part]
        return result

    def playback(self, sources: np.ndarray, loop: bool = False, part: Any = ...) -> Playback:
        """Returns a hook's function for one play. The k-th time that it is called for episode e, it
        overlays the k-th record that was appended for `sources[e]`.

        When those run out, it leaves the values as they are, or with `loop` starts over.
        """
        calls = np.zeros(len(sources), np.int64)

        def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            index = calls[episodes]
            calls[episodes] += 1
            if loop:
                index %= np.maximum(self.counts[sources[episodes]], 1)
            return self.overlay(values, sources[episodes], index, part)

        return hook_fn

    def _move_to_disk(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile(prefix="lesion-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        for values in self._in_memory:
            if not self._dtypes or self._dtypes[-1][1] != values.dtype:
                self._dtypes.append((len(self._offsets) - 1, values.dtype))
            records = [row.tobytes() for row in values.reshape(len(values), -1)]
            if values[:1].nbytes > _MAX_UNCOMPRESSED_BYTES:
                records = [_CODEC.compress(record, asbytes=True) for record in records]
            for record in records:
                self._offsets.append(self._offsets[-1] + len(record))
            self._file.writelines(records)
        self._file.flush()
        self._in_memory = []

    def _load(self, numbers: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Reads these records [row, …] from the file. All are of that dtype."""
        assert self._file is not None
        file, offsets = self._file.fileno(), self._offsets
        records = [
            os.pread(file, offsets[i + 1] - offsets[i], offsets[i]) for i in numbers.tolist()
        ]
        size = prod(self._shape) * dtype.itemsize
        if size > _MAX_UNCOMPRESSED_BYTES:
            records = [_CODEC.decompress(record, size, asbytes=True) for record in records]
        return np.frombuffer(b"".join(records), dtype).reshape(len(numbers), *self._shape)
