"""Hashing, atomic writes and versioned JSON."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from lesion.errors import LesionError

FORMAT = 1
"""The version of everything a run stores."""


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def data_hash(data: Any) -> str:
    """Order counts: it decides the order of rows and figures."""
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, data: dict[str, Any]) -> None:
    text = json.dumps({"format": FORMAT, **data}, indent=2, ensure_ascii=False, allow_nan=False)
    write_atomically(path, (text + "\n").encode())


def read_json(path: Path) -> dict[str, Any]:
    data: dict[str, Any] = json.loads(path.read_bytes())
    check_format(path, data.pop("format"))
    return data


def check_format(path: Path, version: int) -> None:
    if version > FORMAT:
        raise LesionError(
            f"{path} has format {version}, but this lesion reads up to {FORMAT}. Upgrade lesion."
        )
