"""What a job really used, as in a compiler's dependency file; and what has become of it since.

A use is a key with a hash. The key tells what is hashed:

    lesion.rollout.runner        a module, by its fingerprint
    lesion:report/templates/x    another file of lesion's
    envs/maze.py                 a user's module, by its path from the project folder
    data/maze.txt                a file that was opened, or looked for in vain
    data/flag/?                  whether there is such a file or folder, where that was asked
    data/*                       the names in a folder that was listed
    data/**                      the file, or all in the folder, that a study's `inputs` name

Installed libraries do not count; receipts note their versions.
"""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.machinery import PathFinder
from importlib.util import source_from_cache
from itertools import product
from pathlib import Path
from traceback import walk_stack
from typing import Any, NamedTuple
from unittest.mock import patch

from lesion.bundled import PACKAGE, is_library, is_users
from lesion.files import data_hash, file_hash
from lesion.parts import locate
from lesion.pipeline.fingerprint import Fingerprints

MISSING = "missing"
Uses = dict[str, str]
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# How a job was started is no part of its result.
_LAUNCHING = ("lesion.pipeline.launch", "lesion.cli")
_PYTHONS_OWN = ("sitecustomize", "usercustomize")
_WORKFLOWS_OWN = {"results", "reports", "logs", "dvc.lock", "__pycache__"}


class Used(NamedTuple):
    """All that a job used: its modules and lesion's files, and the project's other files."""

    code: Uses
    files: Uses


def is_lesions(key: str) -> bool:
    """Whether the use is of one of lesion's own modules or files."""
    return key == "lesion" or key.startswith(("lesion.", "lesion:"))


def lesion_is_installed() -> bool:
    """Whether it is a library here. Its source inside the project folder is the user's code."""
    return is_library(str(PACKAGE)) or not PACKAGE.resolve().is_relative_to(Path.cwd().resolve())


class Hashes:
    """Hashes each thing once, so that one instance sees one state of the project."""

    def __init__(self) -> None:
        self.fingerprints, self._root = Fingerprints(), Path.cwd()
        self._hashes: dict[tuple[str, str], str] = {}

    def file(self, path: str) -> str:
        return self._once("file", path)

    def code(self, key: str) -> str:
        return self._once("code", key)

    def _once(self, kind: str, key: str) -> str:
        if (kind, key) not in self._hashes:
            try:
                found = self._code(key) if kind == "code" else self._file(key)
            except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
                found = MISSING
            self._hashes[kind, key] = found
        return self._hashes[kind, key]

    def _code(self, key: str) -> str:
        if key.startswith("lesion:"):
            return file_hash(PACKAGE / key.partition(":")[2])
        if is_lesions(key):
            stem = PACKAGE.joinpath(*key.split(".")[1:])
            path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
        elif key.endswith(".py"):
            path = self._root / key
        else:  # receipts of format 1 give a user's module by its name
            path = Path(getattr(locate(key), "origin", None) or "")
        return self.fingerprints.of(path)

    def _file(self, key: str) -> str:
        path = self._root / key
        if path.name == "?":
            return "present" if path.parent.exists() else MISSING
        if path.name == "*":
            return data_hash(sorted(filter(_counts, os.listdir(path.parent))))  # noqa: PTH208
        if path.name != "**":
            return file_hash(path)
        if not path.parent.is_dir():
            return file_hash(path.parent)
        return data_hash({name: file_hash(path.parent / name) for name in _inside(path.parent)})

    def is_shadowed(self, key: str, import_path: list[str]) -> bool:
        """Whether its module's name now leads to a file in an earlier folder."""
        for place, folder in enumerate(import_path):
            if key.endswith(".py") and Path(key).is_relative_to(folder):
                top = Path(key).relative_to(folder).parts[0].removesuffix(".py")
                earlier = PathFinder.find_spec(
                    top, [str(self._root / f) for f in import_path[:place]]
                )
                return bool(earlier and earlier.origin)
        return False


def _counts(name: str) -> bool:
    """Hidden files and backups are a file manager's or an editor's."""
    return not name.startswith(".") and not name.endswith("~") and name not in _WORKFLOWS_OWN


def _inside(folder: Path) -> list[str]:
    found = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if name != "__pycache__" and name[0] != "."]
        found += [Path(parent, name) for name in files if name[0] != "."]
    return sorted(path.relative_to(folder).as_posix() for path in found)


class UsageRecorder:
    """Notes what this process imports, opens and lists. Each thing is hashed when it is first
    used, so an edit made while the job runs leaves the job stale.

    `journal` keeps the notes, for a later attempt that resumes this one's work.
    """

    def __init__(self, ignored: Iterable[str] = (), journal: Path | None = None) -> None:
        self.code, self.files = read_journal(journal) if journal else Used({}, {})
        self._present, self._root = Hashes(), Path.cwd()
        self._ignored = [self._root / path for path in (*ignored, ".snakemake", "results/.work")]
        self._journal = journal and journal.absolute()
        self._written: set[str] = set()
        self._listening = False

    @contextmanager
    def recording(self, declared: Iterable[str] = ()) -> Iterator[None]:
        for path in declared:
            self._note("files", f"{Path(path).as_posix()}/**")
        self._note_modules()
        sys.addaudithook(self._hear)
        self._listening = True
        # Neither a stat nor a failed import raises an audit event.
        probes = {n: partial(self._probe, getattr(os, n)) for n in ("stat", "lstat", "access")}
        sys.meta_path.append(self)
        try:
            with patch.multiple(os, **probes):  # type: ignore[call-overload]
                yield
        finally:
            self._listening = False
            sys.meta_path.remove(self)
        self._note_modules()

    def uses(self) -> Used:
        """A file that the job wrote counts only if it read it first, and then as it left it."""
        files, now = dict(sorted(self.files.items())), Hashes()
        for key in self._written & files.keys():
            if files[key] == MISSING:
                del files[key]
            else:
                files[key] = now.file(key)
        return Used(dict(sorted(self.code.items())), files)

    def add(self, code: Iterable[str], files: Iterable[str]) -> None:
        """Uses that are known otherwise, as far as they still exist."""
        for key in (key for key in code if self._present.code(key) != MISSING):
            self._note("code", key)
        for key in (key for key in files if self._present.file(key) != MISSING):
            self._note("files", key)

    def _note_modules(self) -> None:
        for name, module in list(sys.modules.items()):
            file = str(getattr(module, "__dict__", {}).get("__file__"))
            if file.endswith(".py") and self._is_code(file) and name not in _PYTHONS_OWN:
                self._note_source(Path(os.path.abspath(file)))  # noqa: PTH100

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._listening and event in ("open", "os.listdir", "os.scandir", "os.mkdir"):
            if isinstance(arguments[0], int):
                return
            self._listening = False
            try:
                path = Path(os.path.abspath(os.fsdecode(arguments[0] or ".")))  # noqa: PTH100
                if event == "open":
                    self._opened(path, *arguments[1:])
                elif event == "os.mkdir":
                    self._wrote(path)
                else:
                    self._listed(path)
            finally:
                self._listening = True

    def _opened(self, path: Path, mode: str | None, flags: int) -> None:
        if path.parent.name == "__pycache__":
            with suppress(ValueError):
                self._opened(Path(source_from_cache(str(path))), "r", os.O_RDONLY)
        elif flags & _WRITING and not (mode or "").startswith("r"):
            self._wrote(path)
        elif path.suffix == ".py" and self._is_code(str(path)) and path.is_file():
            self._note_source(path)
        elif path.is_relative_to(PACKAGE):
            self._note("code", f"lesion:{path.relative_to(PACKAGE).as_posix()}")
        elif self._is_projects(path) and (path.is_file() or (mode and _user_asked())):
            self._note("files", self._key(path))

    def _wrote(self, path: Path) -> None:
        for key in (self._key(path), f"{self._key(path)}/?"):
            self._written.add(key)
            self._write_down("written", key, "")

    def _probe(self, function: Callable[..., Any], path: Any, *args: Any, **kwargs: Any) -> Any:
        if self._listening and not isinstance(path, int) and kwargs.get("dir_fd") is None:
            self._looked_for(os.fsdecode(path), _user_asked)
        return function(path, *args, **kwargs)

    def find_spec(self, name: str, folders: Sequence[str] | None, *_: Any, **__: Any) -> None:
        """As the last finder, it is asked only for modules that are not there."""
        stem = name.rpartition(".")[2]
        for folder, suffix in product(folders or sys.path, (".py", "/__init__.py")):
            if self._listening:
                self._looked_for(f"{folder or '.'}/{stem}{suffix}", _user_imports)

    def _looked_for(self, name: str, by_user: Callable[[], bool]) -> None:
        path, self._listening = Path(os.path.abspath(name)), False  # noqa: PTH100
        try:
            if path != self._root and self._is_projects(path) and _counts(path.name) and by_user():
                self._note("files", f"{self._key(path)}/?")
        finally:
            self._listening = True

    def _listed(self, path: Path) -> None:
        if self._is_projects(path) and _user_asked():
            self._note("files", f"{self._key(path)}/*")

    def _note_source(self, path: Path) -> None:
        if not path.is_relative_to(PACKAGE):
            self._note("code", self._key(path))
            return
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        if not name.startswith(_LAUNCHING):
            self._note("code", name.removesuffix(".__init__"))

    def _note(self, kind: str, key: str) -> None:
        uses = getattr(self, kind)
        if key not in uses and key not in self._written:
            uses[key] = self._present.code(key) if kind == "code" else self._present.file(key)
            self._write_down(kind, key, uses[key])

    def _write_down(self, *entry: str) -> None:
        if self._journal and (entry[0] != "written" or entry[1] in self.files):
            with self._journal.open("a", encoding="utf-8") as journal:
                journal.write(json.dumps(entry) + "\n")

    def _is_code(self, file: str) -> bool:
        return is_users(file) or file.startswith(f"{PACKAGE}{os.sep}")

    def _is_projects(self, path: Path) -> bool:
        inside = path.is_relative_to(self._root) and not is_library(str(path))
        return inside and not any(map(path.is_relative_to, self._ignored))

    def _key(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._root)).as_posix()


def _user_asked() -> bool:
    """Whether a user's code is behind this call, rather than lesion or an import."""
    for frame, _ in walk_stack(None):
        file = frame.f_code.co_filename
        if file == __file__:
            continue
        if "importlib" in file or file.startswith(f"{PACKAGE}{os.sep}"):
            return False
        if is_users(file):
            return True
    return False


def _user_imports() -> bool:
    """Whether the import statement that is being run is a user's."""
    files = (frame.f_code.co_filename for frame, _ in walk_stack(None))
    return is_users(next(file for file in files if file != __file__ and "importlib" not in file))


def read_journal(path: Path) -> Used:
    """What an earlier attempt noted. A kill may have cut the last line."""
    lines = path.read_text(encoding="utf-8").split("\n") if path.exists() else []
    entries = []
    for line in lines:
        with suppress(ValueError):
            entries.append(tuple(json.loads(line)))
    written = {key for kind, key, _ in entries if kind == "written"}
    read = [entry for entry in entries if entry[1] not in written]
    return Used(*({key: was for kind, key, was in read if kind == own} for own in Used._fields))


def changed_uses(used: Used, hashes: Hashes, import_path: list[str], training: bool) -> list[str]:
    """The keys whose hashes have changed. An installed lesion is no cause of `training`."""
    exempt = training and lesion_is_installed()
    code = {key: was for key, was in used.code.items() if not (exempt and is_lesions(key))}
    moved = [k for k in code if hashes.code(k) != code[k] or hashes.is_shadowed(k, import_path)]
    return [*moved, *(key for key, was in used.files.items() if hashes.file(key) != was)]
