"""Reads a YAML file into plain data, and remembers the line of every key."""

import json
import re
import unicodedata
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from lesion.errors import Keys, LesionError

MAX_BYTES = 1_000_000
MAX_VALUES = 100_000  # counted after aliases are expanded
MAX_DEPTH = 30
# Punctuation that starts a value, by which values are counted roughly before parsing.
_BEFORE_A_VALUE = re.compile(rb"[,\[]|[-:?]\x00?\s")
_TAG = "tag:yaml.org,2002:"


class FileError(LesionError):
    """A mistake that has been traced to its file and line."""

    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(f"{path}:{line}: {cause}")
        self.cause = cause


@dataclass
class Document:
    """A file's `data`, and the line of each path of keys in it."""

    path: Path
    data: dict[str, Any] = field(default_factory=dict)
    lines: dict[Keys, int] = field(default_factory=dict)

    def written(self, keys: Keys) -> Keys:
        """Returns the longest prefix of `keys` that stands in the file."""
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return keys

    def line(self, keys: Keys) -> int:
        """Returns the line of a setting, or of the nearest section that would hold it."""
        return self.lines.get(self.written(keys), 1)


def read_document(path: Path) -> Document:
    """Reads UTF-8 or UTF-16 YAML. A mistake is a FileError, with its line."""
    document = Document(path)
    text = _text(path)
    yaml = YAML(typ="safe", pure=True)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            root = yaml.compose(text)
    except MarkedYAMLError as error:
        raise _syntax_error(path, error, text) from None
    except (YAMLError, RecursionError, AssertionError) as error:
        raise FileError(path, 1, f"this is not valid YAML: {str(error).splitlines()[0]}") from None
    if not isinstance(root, MappingNode):
        raise FileError(path, 1, "the file should hold lines of the form `key: value`.")
    document.data = _Reader(document, yaml).read(root, ())
    return document


def _text(path: Path) -> str:
    """Returns the file's text, and raises if it is too large or cannot be decoded."""
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise LesionError(f"{path}: cannot be read ({error.strerror}).") from None
    if len(raw) > MAX_BYTES:
        raise FileError(path, 1, f"the file is larger than the limit of {MAX_BYTES:,} bytes.")
    if len(_BEFORE_A_VALUE.findall(raw)) > MAX_VALUES:  # parsing them all would take a minute
        raise FileError(path, 1, f"the file is past the limit of {MAX_VALUES:,} values.")
    try:  # some systems save an accent apart from its letter
        return unicodedata.normalize("NFC", raw.decode(json.detect_encoding(raw)))
    except UnicodeDecodeError as error:
        line = raw[: error.start].count(b"\n") + 1
        raise FileError(path, line, "this is not UTF-8 text; save the file as UTF-8.") from None


def _syntax_error(path: Path, error: MarkedYAMLError, text: str) -> FileError:
    """Returns the parser's error with its line, and with a hint at a likely cause."""
    mark = error.problem_mark or error.context_mark
    cause = f"this is not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        cause += f" ({error.context} from line {error.context_mark.line + 1})"
    if "'\\t'" in str(error.problem):
        cause += ". Indent with spaces, not tabs"
    if "\u00a0" in text:
        cause += ". The file holds no-break spaces, as copied from a web page; retype them"
    elif "```" in text:
        cause += ". Remove the ``` lines of Markdown"
    elif "mapping values are not allowed" in str(error.problem):
        cause += ". Check the indentation, and put text that holds ': ' in quotes"
    return FileError(path, mark.line + 1 if mark else 1, cause + ".")


class _Reader:
    """Builds data from YAML nodes. Keys stay as they were typed, so `no` and `1e3` are names."""

    def __init__(self, document: Document, yaml: YAML) -> None:
        self.document = document
        self.yaml = yaml
        self.values = self.characters = 0

    def read(self, node: Node, keys: Keys) -> Any:
        """Returns the data of the node at `keys`, and notes the line of each key below it."""
        self._count(node, len(keys))
        if isinstance(node, MappingNode):
            pairs = self._pairs(node, len(keys))
            return {name: self._child(*pair, (*keys, name)) for name, pair in pairs.items()}
        if isinstance(node, SequenceNode):
            return [self._child(item, item, (*keys, i)) for i, item in enumerate(node.value)]
        return self._scalar(node)

    def _child(self, label: Node, node: Node, keys: Keys) -> Any:
        self.document.lines[keys] = label.start_mark.line + 1
        return self.read(node, keys)

    def _pairs(self, node: Node, depth: int) -> dict[str, tuple[Node, Node]]:
        """Returns a mapping's key and value nodes by name, with those that `<<` merges in."""
        self._count(node, depth)
        if not isinstance(node, MappingNode):
            raise self._error(node, "`<<` should name a mapping.")
        merged: dict[str, tuple[Node, Node]] = {}
        direct: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            if not isinstance(key, ScalarNode):
                raise self._error(key, "a key should be plain text.")
            self._count(key, depth)
            if key.tag == _TAG + "merge":
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    merged = {**self._pairs(source, depth + 1), **merged}
            elif key.value in direct:
                first = direct[key.value][0].start_mark.line + 1
                second = key.start_mark.line + 1
                raise self._error(key, f"'{key.value}' is given twice: lines {first} and {second}.")
            else:
                direct[key.value] = (key, value)
        return {**merged, **direct}

    def _scalar(self, node: Node) -> Any:
        """Returns a scalar as text, a number, a bool or None, and raises for any other tag."""
        kind = str(node.tag).removeprefix(_TAG)
        if kind in ("str", "timestamp", "value", "merge"):
            return node.value
        if kind not in ("int", "float", "bool", "null"):
            raise self._error(node, f"the tag {node.tag} is not allowed; quote text starting '!'.")
        try:
            return self.yaml.constructor.construct_object(node)
        except (ValueError, KeyError, IndexError):
            raise self._error(node, f"'{node.value:.60}' is not a valid {kind}.") from None

    def _count(self, node: Node, depth: int) -> None:
        """Counts a node against the limits, which keep aliases from expanding without end."""
        if isinstance(node, ScalarNode) and re.search("[\0\ud800-\udfff]", node.value):
            raise self._error(node, "this holds an escape that is no character; type it as it is.")
        self.values += 1
        self.characters += len(node.value) if isinstance(node, ScalarNode) else 0
        if self.values > MAX_VALUES or self.characters > MAX_BYTES or depth > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values, {MAX_BYTES:,} characters or {MAX_DEPTH} levels"
            raise self._error(node, f"with its aliases expanded, the file is past {limits}.")

    def _error(self, node: Node, cause: str) -> FileError:
        return FileError(self.document.path, node.start_mark.line + 1, cause)
