"""Hashes that take long to compute: of a Python file's syntax tree, and of a large file.

Comments, docstrings and layout do not count in a fingerprint. Receipts of every format hold these,
so the way that they are computed may never change.
"""

import ast
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from lesion.files import SCRATCH, content_hash, file_hash, write_atomically

_MEMO = SCRATCH / "fingerprints.json"
_LARGE = 2**20  # bytes, from which a data file's hash is remembered
_CLOCK_TICK = 2  # seconds, on the coarsest file systems


class Fingerprints:
    """Hashes files, and remembers the hashes in the project. Otherwise parsing would take most of a
    short job's time."""

    _known: ClassVar[dict[str, str]] = {}
    """Its keys tell the content, so all instances share it, as does a forked job."""

    def __init__(self) -> None:
        self._memo, saved = _MEMO.absolute(), {}
        with suppress(OSError, ValueError):
            saved = json.loads(self._memo.read_bytes())
        self._known.update(saved)
        self._saved = len(saved)

    def of(self, path: Path) -> str:
        """Returns the fingerprint of a Python file: the hash of its syntax tree."""
        content = path.read_bytes()
        key = content_hash(content)
        if key not in self._known:
            try:
                self._known[key] = fingerprint_of_tree(ast.parse(content))
            except (SyntaxError, ValueError, RecursionError):  # then every byte counts
                self._known[key] = key
        return self._known[key]

    def of_data(self, path: Path) -> str:
        """Returns a data file's hash. A large file is read again only if its inode has changed. An
        edit within one clock tick of the last would not show there, so a fresh file is always
        read."""
        status = path.stat()
        if status.st_size < _LARGE or time.time() - status.st_ctime < _CLOCK_TICK:
            return file_hash(path)
        key = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        if key not in self._known:
            self._known[key] = file_hash(path)
        return self._known[key]

    def save(self) -> None:
        """Writes down what has been hashed, for later processes."""
        if len(self._known) > self._saved:
            with suppress(OSError):  # it only saves time
                write_atomically(self._memo, json.dumps(self._known).encode())


def fingerprint_of_tree(tree: ast.AST) -> str:
    """Returns the fingerprint of a parsed Python file."""
    return content_hash(_canonical(tree).encode())


def _canonical(node: Any) -> str:
    """Returns text like that of `ast.dump`, but equal across Python versions, which add empty
    fields."""
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, list):
        return "[" + ",".join(_canonical(item) for item in node if not _is_docstring(item)) + "]"
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = dict(ast.iter_fields(node))
    if isinstance(node, ast.JoinedStr):  # 3.12 leaves empty pieces in f-strings
        fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
    texts = {name: _canonical(value) for name, value in fields.items() if value is not None}
    inside = ",".join(f"{name}={text}" for name, text in sorted(texts.items()) if text != "[]")
    return f"{type(node).__name__}({inside})"


def _is_docstring(node: Any) -> bool:
    """Whether the node is a string that stands alone as a statement."""
    value = node.value if isinstance(node, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)
