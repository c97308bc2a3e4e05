"""Parquet files that carry their format version. Large ones are written and read in groups."""

import json
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lesion.errors import LesionError
from lesion.files import FORMAT, check_format

Key = tuple[str, ...]
_VERSION = {"lesion_format": str(FORMAT)}


def write_table(path: Path, table: pa.Table) -> None:
    """Writes a table whole, with its format version."""
    pq.write_table(table.replace_schema_metadata(_VERSION), path, compression="zstd")


def read_table(path: Path) -> pa.Table:
    """Reads a table that `write_table` wrote."""
    with _open_checked(path) as file:
        return file.read()


def write_groups(path: Path, schema: pa.Schema, groups: Iterable[tuple[Key, pa.Table]]) -> None:
    """Writes an ordinary Parquet table with a row group for each key, such as (agent, condition,
    level). A column that a group lacks is null there."""
    keys = []
    schema = schema.with_metadata(_VERSION)
    binary = [field.name for field in schema if field.type != pa.string()]
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        for key, group in groups:
            padded = pa.concat_tables([schema.empty_table(), group], promote_options="default")
            writer.write_table(padded.combine_chunks(), row_group_size=len(padded))
            keys.append(key)
            binary = [name for name in binary if _is_binary(padded[name])]
        writer.add_key_value_metadata({"lesion_groups": json.dumps([keys, binary])})


class Groups:
    """Reads a table that `write_groups` wrote, one group at a time. `keys` lists the groups."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with _open_checked(path) as file:
            self._layout, self.schema = file.metadata, file.schema_arrow
        keys, binary = json.loads(self._layout.metadata.get(b"lesion_groups", "[[], []]"))
        if len(keys) != self._layout.num_row_groups:
            raise LesionError(f"{path} was rewritten by another program.")
        self.keys: dict[Key, int] = {tuple(key): i for i, key in enumerate(keys)}
        self.binary: list[str] = binary
        """The columns that hold nothing but 0 and 1."""

    def read(self, key: Key, columns: list[str] | None = None) -> pa.Table:
        """Returns the rows of one group, with all columns or only those named."""
        with pq.ParquetFile(self._path, metadata=self._layout) as file:
            return file.read_row_group(self.keys[key], columns, use_threads=False)


def _open_checked(path: Path) -> pq.ParquetFile:
    """Opens a Parquet file, and raises unless it has a format version that lesion can read."""
    file = pq.ParquetFile(path)
    if b"lesion_format" not in (file.metadata.metadata or {}):
        raise LesionError(f"{path} was rewritten by another program.")
    check_format(path, int(file.metadata.metadata[b"lesion_format"]))
    return file


def _is_binary(column: pa.ChunkedArray) -> bool:
    """Whether each value is 0, 1, null or NaN."""
    values = pc.unique(column.cast(pa.float64(), safe=False))
    return len(values) <= 4 and all(v in (0, 1, None) or v != v for v in values.to_pylist())
