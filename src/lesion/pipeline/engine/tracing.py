"""Records the code and files that this process uses, under the keys that `usage.py` lists.

An audit hook sees each file that is opened and each folder that is listed. Python raises no audit
event when code asks whether a file exists, so those functions of `os` are wrapped.

A key is mostly a module's name or a file's path. After a path, `/?` stands for whether it exists,
`/@` for where a link leads, `/*` for a folder's names, and `/**` for all of its content.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source, source_from_cache
from itertools import product
from pathlib import Path
from threading import get_ident
from traceback import walk_stack
from types import CodeType
from typing import Any, Literal
from unittest.mock import patch

from lesion.bundled import PACKAGE, is_library, is_users
from lesion.pipeline.engine import mentions, packages
from lesion.pipeline.engine.packages import StudyPackages, path_in_library
from lesion.pipeline.engine.usage import (
    INSTALLED,
    MISSING,
    VARIABLE,
    Hashes,
    Used,
    Uses,
    is_content,
    is_outside,
)
from lesion.study.secrets import variables_in

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
# How a job was started is no part of its result.
_LAUNCHING = (
    "lesion.cli",
    "lesion.pipeline.engine.launch",
    "lesion.pipeline.machine",
    "lesion.pipeline.stopping",
)
# The files of Python's own search for packages, whose look-ups are no use by the job.
_PACKAGE_SEARCH = re.compile(
    r"^<frozen importlib|/importlib[/_]metadata/|/pkg_resources/|/pkgutil.py$"
)
_WORKFLOW_FOLDERS = (".snakemake", "results/.work", "results/.store")
_STARTUP_MODULES = ("sitecustomize", "usercustomize")
# These differ from one machine to the next.
_SYSTEM = (
    *("/proc", "/sys", "/dev", "/etc", "/bin", "/sbin", "/lib", "/lib64", "/System", "/Library"),
    *("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/share", "/run/secrets"),
    *(f"{prefix}/{name}" for prefix in (sys.prefix, sys.base_prefix) for name in ("bin", "lib")),
    *("~/.netrc", "~/.ssh", "~/.aws", "~/.gitconfig"),
)
# Audit events, each with the place of an argument whose files C code or another process opens.
_HANDING_OVER = {"sqlite3.connect": 0, "ctypes.dlopen": 0, "os.system": 0, "subprocess.Popen": 1}
_EVENTS = {"open", "os.listdir", "os.scandir", "os.mkdir", *_HANDING_OVER}


class UsageRecorder:
    """Records what the code inside `recording()` uses. Each thing is hashed when it is first used,
    so an edit made while the job runs leaves the job stale.

    Nothing under the `ignored` paths counts. `journal` is a file that keeps the notes, for a later
    attempt that resumes this one's work. Without `indirect`, a package that only another package
    imports does not count.
    """

    def __init__(
        self, ignored: Iterable[str] = (), journal: Path | None = None, indirect: bool = True
    ) -> None:
        self.code, self.files, _ = read_journal(journal) if journal else Used({}, {})
        self.packages = StudyPackages(indirect)
        self._hashes = Hashes()
        self._root = Path.cwd()
        self._ignored = [self._root / path for path in (*ignored, *_WORKFLOW_FOLDERS)]
        self._system = [Path(os.path.expanduser(path)) for path in _SYSTEM]  # noqa: PTH111
        self._journal = journal.absolute() if journal else None
        self._written: set[str] = set()
        self._handed_over: dict[str, str] = {}
        """The files that C code or another process may have read, with their hashes."""
        self._started = time.time()
        self._is_on = False
        self._follows_a_process = False
        self._busy_threads: set[int] = set()
        self._foreign_callers: list[str] | None = None
        """While an event of another process is noted, the files of the calls that led to it."""

    @contextmanager
    def recording(self, settings: Mapping[str, Any]) -> Iterator[None]:
        """Records inside. `settings` are the job's, whose `inputs` and options may name further
        files."""
        self._note_settings(settings)
        self._note_modules()
        sys.addaudithook(self._on_audit_event)
        # Neither a stat nor a failed import raises an audit event.
        marks = {"stat": "?", "lstat": "?", "access": "?", "readlink": "@"}
        wrapped = {name: partial(self._on_query, getattr(os, name), marks[name]) for name in marks}
        sys.meta_path.append(self)
        self._is_on = True
        try:
            with (
                patch.multiple(os, **wrapped),  # type: ignore[call-overload]
                self.packages.following_imports(),
                _fresh_bytecode(self.packages.is_study_code),
            ):
                yield
        finally:
            self._is_on = False
            sys.meta_path.remove(self)
        self._note_modules()
        self._hashes.fingerprints.save()

    def uses(self) -> Used:
        """Returns all that was used. A file that the job wrote counts only if the job read it
        first, and then as the job left it."""
        files = {}
        now = Hashes()
        folders_written_to = {f"{Path(key).parent}/*" for key in self._written}
        logs = self._logs_of_a_process()
        for key, recorded in self.files.items():
            if key in logs:
                continue
            if key in folders_written_to and now.data(key) != recorded:
                continue  # the job itself has changed the names there, and so may the next one
            if key in self._written:
                if recorded != MISSING:
                    files[key] = now.data(key)
                continue
            was_temporary = is_outside(key) and recorded != MISSING and now.data(key) == MISSING
            if not was_temporary:
                files[key] = recorded
        for key, recorded in self._handed_over.items():
            # One that has changed meanwhile is a log, or the like.
            if key not in self._written and now.data(key) == recorded:
                files[key] = recorded
        root = str(self._root) if any(map(is_outside, [*self.code, *files])) else None
        return Used(dict(sorted(self.code.items())), dict(sorted(files.items())), root)

    def inherit(self, code: Uses) -> None:
        """Adds code that was imported and hashed before this process was forked."""
        self.code |= code
        self._add_to_journal(*(("code", key, digest) for key, digest in code.items()))

    def add(self, code: Iterable[str], files: Iterable[str]) -> None:
        """Adds uses that are known from elsewhere, as far as they still exist."""
        for key in code:
            if self._hashes.code(key) != MISSING:
                self._note("code", key)
        for key in files:
            if self._hashes.data(key) != MISSING:
                self._note("files", key)

    def note_foreign_event(self, event: str, arguments: list[Any], callers: list[str]) -> None:
        """Notes an audit event of a process that the job has started, whose paths are absolute.
        `callers` are the files of the calls that led to it, innermost first."""
        self._follows_a_process = True
        if event == "open" and (module := path_in_library(arguments[0])):
            self.packages.note_loading(module, callers)
        self._foreign_callers = callers
        try:
            if event == "os.stat":
                self._on_query(str, "?", arguments[0])
            else:
                self._on_audit_event(event, tuple(arguments))
        finally:
            self._foreign_callers = None

    def _logs_of_a_process(self) -> set[str]:
        """Returns the keys of what another process writes, and of its looks into the folders that
        it writes to, as for the next free run number. Each of its runs finds something else."""
        if not self._follows_a_process:
            return set()
        written = [Path(key) for key in self._written]
        folders = {path.parent for path in written}
        logs = self._written | {f"{folder}/*" for folder in folders}
        logs |= {f"{parent}/?" for path in written for parent in path.parents}
        folders.discard(Path())  # what it looks for in the project folder itself does count
        looks = (Path(key) for key in self.files if key.endswith("/?"))
        return logs | {str(look) for look in looks if look.parent.parent in folders}

    def _note_settings(self, settings: Mapping[str, Any]) -> None:
        """Notes the `inputs`, environment variables and files that the job's settings name."""
        for path in settings.get("inputs", []):
            self._note("files", f"{Path(path).as_posix()}/**")
        for name, is_secret in variables_in(settings):
            if not is_secret:  # a new token is no reason to train again
                self._note("files", VARIABLE + name)
        self._hand_over(mentions.in_options(settings))

    def _note_modules(self) -> None:
        """Notes the modules that have been imported so far, and the files that the user's ones
        name."""
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            is_known = name in _STARTUP_MODULES or name in self.code
            if isinstance(file, str) and not is_known and self._is_code(file):
                self._note_code(_absolute(file))
                if is_users(file):
                    named = filter(os.path.isfile, mentions.in_module(module))
                    self._hand_over(path for path in named if path.stat().st_mtime < self._started)

    def _on_audit_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Notes the use that one of Python's audit events stands for, if any."""
        if event not in _EVENTS or not self._listening or isinstance(arguments[0], int):
            return
        with self._not_listening():
            if event in _HANDING_OVER:
                if self._called_by_study():
                    self._hand_over(mentions.in_command(arguments[_HANDING_OVER[event]]))
                return
            path = _absolute(arguments[0] or ".")
            if event == "open":
                self._note_open(path, *arguments[1:])
            elif event == "os.mkdir":
                self._note_write(path)
            else:
                self._note_query(path, "*")

    @property
    def _listening(self) -> bool:
        """Whether what this thread does now is to be recorded."""
        return self._is_on and get_ident() not in self._busy_threads

    @contextmanager
    def _not_listening(self) -> Iterator[None]:
        """Ignores this thread inside, so that hashing a file is not itself recorded as a use."""
        self._busy_threads.add(get_ident())
        try:
            yield
        finally:
            self._busy_threads.remove(get_ident())

    def _note_open(self, path: Path, mode: str | None, flags: int) -> None:
        """Notes an opened file as written, as code or as data. Cached bytecode stands for its
        source."""
        if path.parent.name == "__pycache__":
            with suppress(ValueError):
                self._note_open(Path(source_from_cache(str(path))), "r", os.O_RDONLY)
        elif flags & _WRITING and not (mode or "").startswith("r"):
            self._note_write(path)
        elif path.suffix == ".py" and self._is_code(str(path)) and path.is_file():
            self._note_code(path)
        elif path.is_relative_to(PACKAGE):
            self._note("code", f"lesion:{path.relative_to(PACKAGE).as_posix()}")
        elif not self._may_be_data(path):
            return
        elif path.is_file():
            if path.is_relative_to(self._root) or self._called_by_study():
                self._note("files", self._key(path))
        elif mode and not path.exists():
            self._note_query(path, "")

    def _note_write(self, path: Path) -> None:
        """Notes that the job wrote this path, so that reading it later is no use of an input."""
        for key in (self._key(path), f"{self._key(path)}/?"):
            self._written.add(key)
            if key in self.files:
                self._add_to_journal(("written", key, ""))

    def _hand_over(self, names: Iterable[str | Path]) -> None:
        """Notes those of the names that are files, since their reading could not be seen here."""
        for path in map(_absolute, filter(os.path.isfile, names)):
            if self._may_be_data(path):
                self._handed_over.setdefault(self._key(path), self._hashes.data(self._key(path)))

    def _on_query(
        self, function: Callable[..., Any], mark: str, path: Any, *args: Any, **kwargs: Any
    ) -> Any:
        """Stands in for a function of `os` that asks about a path. `mark` ends the use's key."""
        if self._listening and not isinstance(path, int) and kwargs.get("dir_fd") is None:
            with self._not_listening():
                place = _absolute(path)
                if is_content(place.name) and not self._root.is_relative_to(place):
                    self._note_query(place, mark)
        return function(path, *args, **kwargs)

    def _note_query(self, path: Path, mark: str) -> None:
        """Notes that the study's code asked about a path. Outside the project folder it must have
        asked directly, since a library looks for many things there that are no input."""
        is_outside_project = not path.is_relative_to(self._root)
        if self._may_be_data(path) and self._called_by_study(directly=is_outside_project):
            self._note("files", f"{self._key(path)}/{mark}" if mark else self._key(path))

    def find_spec(self, name: str, folders: Sequence[str] | None, *_: Any, **__: Any) -> None:
        """Notes where in the project a module would lie that the user's code imports in vain. As
        the last finder on `sys.meta_path`, this is asked only for modules that are not there."""
        if not self._listening:
            return
        importer = next(file for file in _callers() if "importlib" not in file)
        if not is_users(importer):
            return
        with self._not_listening():
            for folder, suffix in product(folders or sys.path, (".py", "/__init__.py")):
                path = _absolute(f"{folder or '.'}/{name.rpartition('.')[2]}{suffix}")
                if path.is_relative_to(self._root) and self._may_be_data(path):
                    self._note("files", f"{self._key(path)}/?")

    def _note_code(self, path: Path) -> None:
        """Notes a module's file: lesion's by its import name, the user's by its path, and an
        installed or compiled one as a data file."""
        if path.is_relative_to(PACKAGE):
            name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            if not name.startswith(_LAUNCHING):
                self._note("code", name.removesuffix(".__init__"))
        elif path.suffix == ".py" and not is_library(str(path)):
            self._note("code", self._key(path))
        elif path.is_file():
            self._note("files", self._key(path))

    def _note(self, kind: Literal["code", "files"], key: str) -> None:
        """Records a key with its present hash, unless it is recorded already or the job wrote
        it."""
        uses = self.code if kind == "code" else self.files
        if key not in uses and key not in self._written:
            uses[key] = self._hashes.code(key) if kind == "code" else self._hashes.data(key)
            self._add_to_journal((kind, key, uses[key]))

    def _add_to_journal(self, *entries: tuple[str, str, str]) -> None:
        """Appends entries, each a kind, a key and a hash."""
        if self._journal:
            with self._journal.open("a", encoding="utf-8") as journal:
                journal.writelines(json.dumps(entry) + "\n" for entry in entries)

    def _is_code(self, file: str) -> bool:
        return self.packages.is_study_code(file) or file.startswith(f"{PACKAGE}{os.sep}")

    def _may_be_data(self, path: Path) -> bool:
        """Whether the path is a place where a study's data can lie."""
        if is_library(str(path)):
            return self.packages.contains_file(str(path)) and path.is_file()
        if any(map(path.is_relative_to, self._ignored)):
            return False
        return path.is_relative_to(self._root) or not any(map(path.is_relative_to, self._system))

    def _called_by_study(self, directly: bool = False) -> bool:
        """Whether the study's code made this call, and not lesion or Python's search for packages.
        `directly` allows only Python's own library in between."""
        for file in _callers() if self._foreign_callers is None else self._foreign_callers:
            if _PACKAGE_SEARCH.search(file) or file.startswith(f"{PACKAGE}{os.sep}"):
                return False
            if self.packages.is_study_code(file):
                return True
            if directly and path_in_library(file):
                return False
        return True  # in a thread; lesion starts none

    def _key(self, path: Path) -> str:
        """Returns a file's key: its path in an installed package, or else from the project
        folder."""
        if inside := path_in_library(str(path)):
            return INSTALLED + inside
        return Path(os.path.relpath(path, self._root)).as_posix()


def _absolute(path: Any) -> Path:
    """Makes a path absolute. Links stay as they are, so that it is seen when one leads
    elsewhere."""
    return Path(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100


def _callers() -> Iterator[str]:
    """Yields the files of the calls that led here, innermost first."""
    files = (frame.f_code.co_filename for frame, _ in walk_stack(sys._getframe()))
    return (file for file in files if file not in (__file__, packages.__file__))


@contextmanager
def _fresh_bytecode(is_study_code: Callable[[str], bool]) -> Iterator[None]:
    """Compiles the study's code anew where it is no older than its cached bytecode.

    Python takes that bytecode for current if its source has the same size and the same second. A
    quick edit would then be recorded, and yet not run.
    """
    from_cache = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if is_study_code(loader.path):
            source, cached = Path(loader.path), Path(cache_from_source(loader.path))
            if cached.exists() and source.stat().st_ctime_ns >= cached.stat().st_ctime_ns:
                return loader.source_to_code(source.read_bytes(), loader.path)
        return from_cache(loader, name)

    with patch.object(SourceFileLoader, "get_code", get_code):
        yield


def read_journal(path: Path) -> Used:
    """Returns what an earlier attempt noted. A kill may have cut the last line, which is
    skipped."""
    lines = path.read_text(encoding="utf-8").split("\n") if path.exists() else []
    entries = []
    for line in lines:
        with suppress(ValueError):
            entries.append(tuple(json.loads(line)))
    written = {key for kind, key, _ in entries if kind == "written"}
    read = [entry for entry in entries if entry[1] not in written]
    code = {key: digest for kind, key, digest in read if kind == "code"}
    return Used(code, {key: digest for kind, key, digest in read if kind == "files"})
