"""A value for each episode and turn, kept on disk once memory would fill up."""

import os
import tempfile
import weakref
from array import array
from itertools import accumulate, islice
from math import prod
from typing import IO, Any

import numpy as np
import pyarrow as pa

MOST_BYTES = 100_000_000
_MOST_PLAIN_BYTES = 1024  # to unpack a smaller record would take longer than to read it
_CODEC = pa.Codec("lz4")


class StepStore:
    """A turn is a step, or a count of the events in an episode so far."""

    def __init__(self, episodes: int) -> None:
        self._places = np.full((episodes, 1), -1)
        """[episode, turn]: the number of each record, or −1."""
        self._held: list[np.ndarray] = []
        self._count = self._bytes = 0
        self._file: IO[bytes] | None = None
        self._ends = array("q", [0])
        """Where each record in the file ends."""
        self._types: list[tuple[int, np.dtype]] = []
        """In the file, from which record on: an initial state's may not be the later ones'."""

    def keep(self, values: np.ndarray, episodes: np.ndarray, turns: np.ndarray | int) -> None:
        """`values` [row, …] are those of `episodes` [row]. With steps for turns, this is a hook."""
        if (missing := int(np.max(turns)) + 1 - self._places.shape[1]) > 0:
            more = max(missing, self._places.shape[1])
            self._places = np.pad(self._places, [(0, 0), (0, more)], constant_values=-1)
        self._places[episodes, turns] = self._count + np.arange(len(values))
        self._count, self._bytes = self._count + len(values), self._bytes + values.nbytes
        self._held.append(values.copy())
        self._shape = values.shape[1:]
        if self._bytes > MOST_BYTES and values.dtype != object:
            self._spill()

    def has(self, episodes: np.ndarray, turns: np.ndarray | int) -> np.ndarray:
        """[row]: whether there is such a record. An episode of −1 has none."""
        last = self._places.shape[1] - 1
        return (
            (episodes >= 0)
            & (turns <= last)
            & (self._places[episodes, np.minimum(turns, last)] >= 0)
        )

    def read(self, episodes: np.ndarray, turns: np.ndarray | int) -> np.ndarray:
        """[row, …]: records that it has."""
        places = self._places[episodes, turns]
        if self._file is None:
            if len(self._held) > 1:
                self._held = [np.concatenate(self._held)]
            return self._held[0][places]
        firsts, types = zip(*self._types, strict=True)
        kinds = np.searchsorted(firsts, places, "right") - 1
        values = np.empty((len(places), *self._shape), np.result_type(*types))
        for kind in np.unique(kinds):
            values[kinds == kind] = self._load(places[kinds == kind], types[kind])
        return values

    def replace(
        self, own: np.ndarray, episodes: np.ndarray, turns: np.ndarray | int, part: Any = ...
    ) -> np.ndarray:
        """`own` [row, …], with each row that has a record replaced by that `part` of it."""
        result, found = own.copy(), self.has(episodes, turns)
        if found.any():
            result[found] = self.read(episodes[found], np.broadcast_to(turns, len(own))[found])[
                part
            ]
        return result

    def _spill(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile(prefix="lesion-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        for values in self._held:
            if not self._types or self._types[-1][1] != values.dtype:
                self._types.append((len(self._ends) - 1, values.dtype))
            rows = [row.tobytes() for row in values.reshape(len(values), -1)]
            if values[:1].nbytes > _MOST_PLAIN_BYTES:
                rows = [_CODEC.compress(row, asbytes=True) for row in rows]
            self._ends.extend(islice(accumulate(map(len, rows), initial=self._ends[-1]), 1, None))
            self._file.writelines(rows)
        self._file.flush()
        self._held = []

    def _load(self, places: np.ndarray, kind: np.dtype) -> np.ndarray:
        """[row, …]: records in the file that are all of that type."""
        assert self._file is not None
        file, ends, size = self._file.fileno(), self._ends, prod(self._shape) * kind.itemsize
        rows = [os.pread(file, ends[at + 1] - ends[at], ends[at]) for at in places.tolist()]
        if size > _MOST_PLAIN_BYTES:
            rows = [_CODEC.decompress(row, size, asbytes=True) for row in rows]
        return np.frombuffer(b"".join(rows), kind).reshape(len(places), *self._shape)
