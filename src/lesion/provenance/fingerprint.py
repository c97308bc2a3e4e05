"""Fingerprints of code: the syntax trees of some modules and of all they import.

Comments, docstrings and layout do not count. Nor do installed libraries, whose
versions are recorded instead. Modules are read, never imported.
"""

import ast
import hashlib
import json
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, find_spec, resolve_name
from pathlib import Path
from symtable import symtable
from typing import Any

from lesion.errors import LesionError
from lesion.provenance.files import file_hash, write_atomically


@dataclass(frozen=True)
class Source:
    path: Path
    file_hash: str
    tree_hash: str
    imports: tuple[str, ...]


class Fingerprints:
    """Reads each module once, so one instance sees one state of the code.

    Parsing takes most of a plan's time, so the workflow keeps what it found in the file `memo`.
    """

    def __init__(self, memo: Path | None = None) -> None:
        self._sources: dict[str, Source | None] = {}
        self._is_library = cache(_is_library)
        self._closure = cache(self._walk)
        self._memo = memo
        self._parsed: dict[str, list[Any]] = {}
        with suppress(OSError, ValueError):
            self._parsed = json.loads(memo.read_bytes()) if memo else {}
        self._known = len(self._parsed)

    def of(self, modules: Iterable[str]) -> dict[str, Source]:
        """The sources of `modules` and of everything they import, by module name."""
        return self._closure(frozenset(modules))

    def save(self) -> None:
        if self._memo and len(self._parsed) > self._known:
            with suppress(OSError):  # a folder that cannot be written can still be planned
                write_atomically(self._memo, json.dumps(self._parsed).encode())

    def _walk(self, modules: frozenset[str]) -> dict[str, Source]:
        found: dict[str, Source | None] = {}
        pending = list(modules)
        while pending:
            name = pending.pop()
            if name and name not in found:
                source = found[name] = self._source(name)
                if source:
                    pending += source.imports
                if source or not self._is_library(name.partition(".")[0]):
                    pending.append(name.rpartition(".")[0])
        return {name: source for name, source in sorted(found.items()) if source}

    def _read(self, name: str, path: Path) -> Source:
        key = f"{name} {file_hash(path)}"
        if key not in self._parsed:
            source = read_source(name, path)
            key = f"{name} {source.file_hash}"
            self._parsed[key] = [source.tree_hash, source.imports]
        tree, imports = self._parsed[key]
        return Source(path, key.rpartition(" ")[2], tree, tuple(imports))

    def libraries(self, modules: list[str]) -> list[str]:
        """What `modules` and their sources import from installed libraries."""
        names = {*modules, *(n for source in self.of(modules).values() for n in source.imports)}
        tops = {name: name.partition(".")[0] for name in names}
        return sorted(
            name
            for name, top in tops.items()
            if top and top not in sys.stdlib_module_names and self._is_library(top)
        )

    def _source(self, name: str) -> Source | None:
        if name not in self._sources:
            spec = None if self._is_library(name.partition(".")[0]) else locate(name)
            origin = spec.origin if spec else None
            is_python = origin and origin.endswith(".py")
            self._sources[name] = self._read(name, Path(str(origin))) if is_python else None
        return self._sources[name]


def locate(name: str) -> ModuleSpec | None:
    """Find a module without running it or its packages."""
    parent, _, last = name.rpartition(".")
    if not parent:
        try:
            return find_spec(name)
        except (ImportError, ValueError):
            return None
    package = locate(parent)
    folders = package.submodule_search_locations if package else None
    # Looked up by its last part: a namespace package's full name needs its parent imported.
    return PathFinder.find_spec(last, list(folders)) if folders else None


def defined_names(module: str) -> list[str] | None:
    """The names that a module binds at its top, or None if only running it can tell."""
    origin = getattr(locate(module), "origin", None) or ""
    if not origin.endswith(".py"):
        return None
    read_source(module, Path(origin))  # names a syntax error
    text = decode_source(Path(origin).read_bytes())
    if "import *" in text or "__getattr__" in text or "globals()" in text:
        return None
    return [
        one.get_name() for one in symtable(text, origin, "exec").get_symbols() if one.is_local()
    ]


def read_source(name: str, path: Path) -> Source:
    content = path.read_bytes()
    try:
        tree = ast.parse(content)
    except SyntaxError as error:
        raise LesionError(f"{path}:{error.lineno}: {error.msg}.") from None
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    try:
        meaning = _canonical(tree).encode()
    except RecursionError:  # such as a very long sum; then every byte counts
        meaning = content
    return Source(
        path,
        hashlib.sha256(content).hexdigest(),
        hashlib.sha256(meaning).hexdigest(),
        tuple(_imports(tree, package)),
    )


@cache
def _library_folders() -> tuple[Path, ...]:
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return tuple(Path(folder) for folder in folders)


def _is_library(top: str) -> bool:
    if top == "lesion":
        return False
    spec = None if top in sys.stdlib_module_names else locate(top)
    if spec is None:
        return True
    place = Path(spec.origin or next(iter(spec.submodule_search_locations or []), ""))
    installed = {"site-packages", "dist-packages"} & set(place.parts)  # another environment's, too
    return bool(installed) or any(place.is_relative_to(folder) for folder in _library_folders())


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        if package or not node.level:
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)
    elif not isinstance(node, ast.expr):
        for_types_only = isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test)
        for child in getattr(node, "orelse", []) if for_types_only else ast.iter_child_nodes(node):
            yield from _imports(child, package)


def _canonical(node: Any) -> str:
    """Like `ast.dump`, but equal across Python versions, which add empty fields."""
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, list):
        return "[" + ",".join(_canonical(item) for item in node if not _is_idle_text(item)) + "]"
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = dict(ast.iter_fields(node))
    if isinstance(node, ast.JoinedStr):  # 3.12 leaves empty pieces in f-strings
        fields["values"] = [part for part in node.values if getattr(part, "value", None) != ""]
    texts = {name: _canonical(value) for name, value in fields.items() if value is not None}
    inside = ",".join(f"{name}={text}" for name, text in sorted(texts.items()) if text != "[]")
    return f"{type(node).__name__}({inside})"


def _is_idle_text(node: Any) -> bool:
    """A docstring of any kind: a string that stands alone as a statement."""
    return (
        isinstance(node, ast.Expr)
        and isinstance(node.value, ast.Constant)
        and isinstance(node.value.value, str)
    )
