"""Hashing, atomic writes, versioned JSON, and the lock on a project."""

import errno
import fcntl
import hashlib
import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, Self, TextIO

from pydantic import BaseModel, ConfigDict

from lesion.errors import LesionError

FORMAT = 1
"""The format version of what a run stores. It cannot rise for a split's file, whose hash is an
input of all training."""
NEWEST_FORMAT = 3
"""The format version of receipts and registrations."""
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_NOT_TEXT = re.compile(rb"[\x00-\x08\x0e-\x1a]")  # control characters that mark a binary file
_BYTES_TO_DETECT_TEXT = 8000
_BYTES_AT_ONCE = 2**20
SCRATCH = Path(".snakemake/lesion")
"""lesion's caches and locks in a project. Deleting it loses nothing."""
UNREADABLE = (ValueError, KeyError, TypeError, AttributeError)
"""What reading a JSON file raises if it is damaged, or is not what lesion wrote."""


def file_hash(path: Path) -> str:
    """Returns the SHA-256 of a file, in hex. Text is hashed with LF line endings, since git may
    check it out with others."""
    with path.open("rb") as file:
        return _stream_hash(file)


def files_in(path: Path) -> list[Path]:
    """Returns all files in a folder and below it, in order; or else the path itself."""
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def path_hash(path: Path, hash_file: Callable[[Path], str] = file_hash) -> str:
    """Returns the hash of a file, or one of the names and the hashes of a folder's files."""
    if not path.is_dir():
        return hash_file(path)
    return data_hash(
        {file.relative_to(path).as_posix(): hash_file(file) for file in files_in(path)}
    )


def content_hash(content: bytes) -> str:
    """Returns the `file_hash` of a file with this content."""
    return _stream_hash(io.BytesIO(content))


def _stream_hash(stream: BinaryIO) -> str:
    digest = hashlib.sha256()
    piece = stream.read(_BYTES_TO_DETECT_TEXT)
    is_text = not _NOT_TEXT.search(piece)
    while piece:
        if is_text:  # to the end of the line, so that no CRLF is cut in two
            piece = (piece + stream.readline()).replace(b"\r\n", b"\n")
        digest.update(piece)
        piece = stream.read(_BYTES_AT_ONCE)
    return digest.hexdigest()


def data_hash(data: Any) -> str:
    """Returns the hash of data as JSON. The order of keys counts, as it decides the order of rows
    and figures."""
    return content_hash(json.dumps(data).encode())


def write_atomically(path: Path, content: bytes) -> None:
    """Writes a file so that a reader sees the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_writable() -> None:
    """Raises the OSError that a write to the working folder would, and leaves nothing there."""
    with TemporaryFile(dir=".") as file:
        file.write(bytes(4096))


@contextmanager
def storage_errors() -> Iterator[None]:
    """Turns a full, read-only or lockless file system's error into a message."""
    try:
        yield
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise LesionError(
                f"a file could not be written ({error.strerror}). Nothing finished is lost: make "
                "room, then run the same command."
            ) from None
        if error.errno in _NO_LOCKS:
            raise LesionError(
                f"a file could not be locked ({error.strerror}). lesion needs flock: mount the "
                "file system with it, or work on another."
            ) from None
        if error.errno in (errno.EROFS, errno.EACCES):
            place = Path(error.filename or "").absolute()
            if not place.exists():
                place = place.parent
            raise LesionError(f"{place} cannot be opened or written ({error.strerror}).") from None
        raise


@contextmanager
def exit_on_error() -> Iterator[None]:
    """Ends the program with one message and status 2, where it would print a traceback."""
    try:
        with storage_errors():
            yield
    except LesionError as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(2) from None


def json_bytes(data: Mapping[str, object], version: int = FORMAT) -> bytes:
    """Returns the content of a JSON file, with `format` as its first key."""
    text = json.dumps({"format": version, **data}, indent=2, ensure_ascii=False, allow_nan=False)
    return (text + "\n").encode()


def write_json(path: Path, data: Mapping[str, object], version: int = FORMAT) -> None:
    """Writes `json_bytes` atomically."""
    write_atomically(path, json_bytes(data, version))


def read_json(path: Path) -> dict[str, Any]:
    """Reads what `write_json` wrote, and returns it without its `format`."""
    data = json.loads(path.read_bytes())
    check_format(path, data.pop("format"))
    return data


class Record(BaseModel):
    """The content of a JSON file, or a part of it. Only the fields that were set are written."""

    model_config = ConfigDict(populate_by_name=True, defer_build=True)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.model_validate(read_json(path))

    def save(self, path: Path, version: int = FORMAT) -> None:
        write_json(path, self.model_dump(by_alias=True, exclude_unset=True), version)


def check_format(path: Path, version: int) -> None:
    """Refuses a file that a newer lesion wrote."""
    if version > NEWEST_FORMAT:
        raise LesionError(
            f"{path} has format {version}, but this lesion reads up to {NEWEST_FORMAT}. "
            "Upgrade lesion."
        )


def lock_project() -> TextIO:
    """Locks the project against other runs, for as long as the returned file stays open."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    lock = (SCRATCH / "lock").open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise LesionError(
            "another run is at work in this folder; wait for it, or stop it first."
        ) from None
    return lock
