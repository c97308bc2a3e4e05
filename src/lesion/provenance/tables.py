"""Parquet files that carry their format version."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from lesion.provenance.files import FORMAT, check_format


def write_table(path: Path, table: pa.Table) -> None:
    versioned = table.replace_schema_metadata({"lesion_format": str(FORMAT)})
    pq.write_table(versioned, path, compression="zstd")


def read_table(path: Path) -> pa.Table:
    with pq.ParquetFile(path) as file:
        table = file.read()
    check_format(path, int(table.schema.metadata[b"lesion_format"]))
    return table
