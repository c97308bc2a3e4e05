"""Records what this process imports, opens, lists and asks after, as the uses of `usage.py`."""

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
from typing import Any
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
_SEARCHING = re.compile(r"^<frozen importlib|/importlib[/_]metadata/|/pkg_resources/|/pkgutil.py$")
_WORKFLOWS_OWN = (".snakemake", "results/.work", "results/.store")
_PYTHONS_OWN = ("sitecustomize", "usercustomize")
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
    """Each thing is hashed when it is first used, so an edit made while the job runs leaves the job
    stale.

    `journal` keeps the notes, for a later attempt that resumes this one's work. Without `indirect`,
    a package that only another package imports does not count.
    """

    def __init__(
        self, ignored: Iterable[str] = (), journal: Path | None = None, indirect: bool = True
    ) -> None:
        self.code, self.files, _ = read_journal(journal) if journal else Used({}, {})
        self.packages = StudyPackages(indirect)
        self._present, self._root = Hashes(), Path.cwd()
        self._ignored = [self._root / path for path in (*ignored, *_WORKFLOWS_OWN)]
        self._system = [Path(os.path.expanduser(path)) for path in _SYSTEM]  # noqa: PTH111
        self._journal = journal and journal.absolute()
        self._written: set[str] = set()
        self._handed_over: dict[str, str] = {}
        self._is_on, self._started = False, time.time()
        self._busy_threads: set[int] = set()

    @contextmanager
    def recording(self, settings: Mapping[str, Any]) -> Iterator[None]:
        """`settings` are the job's, whose `inputs` and options may name further things."""
        self._note_settings(settings)
        self._note_modules()
        sys.addaudithook(self._hear)
        # Neither a stat nor a failed import raises an audit event.
        marks = {"stat": "?", "lstat": "?", "access": "?", "readlink": "@"}
        probes = {name: partial(self._probe, getattr(os, name), marks[name]) for name in marks}
        sys.meta_path.append(self)
        self._is_on = True
        try:
            with (
                patch.multiple(os, **probes),  # type: ignore[call-overload]
                self.packages.following_imports(),
                _fresh_bytecode(self.packages.is_studys),
            ):
                yield
        finally:
            self._is_on = False
            sys.meta_path.remove(self)
        self._note_modules()
        self._present.fingerprints.save()

    def uses(self) -> Used:
        """A file that the job wrote counts only if it read it first, and then as it left it."""
        files, now = {}, Hashes()
        # The job itself has changed the names in these, and so may the next one.
        filled = {f"{Path(key).parent}/*" for key in self._written}
        for key, was in self.files.items():
            if key in filled and now.data(key) != was:
                continue
            if key in self._written:
                if was != MISSING:
                    files[key] = now.data(key)
                continue
            was_temporary = is_outside(key) and was != MISSING and now.data(key) == MISSING
            if not was_temporary:
                files[key] = was
        for key, was in self._handed_over.items():
            if key not in self._written and now.data(key) == was:  # else it is a log, or the like
                files[key] = was
        root = str(self._root) if any(map(is_outside, [*self.code, *files])) else None
        return Used(dict(sorted(self.code.items())), dict(sorted(files.items())), root)

    def add(self, code: Iterable[str], files: Iterable[str]) -> None:
        """Uses that are known otherwise, as far as they still exist."""
        for key in (key for key in code if self._present.code(key) != MISSING):
            self._note("code", key)
        for key in (key for key in files if self._present.data(key) != MISSING):
            self._note("files", key)

    def _note_settings(self, settings: Mapping[str, Any]) -> None:
        for path in settings.get("inputs", []):
            self._note("files", f"{Path(path).as_posix()}/**")
        for name, is_secret in variables_in(settings):
            if not is_secret:  # a new token is no reason to train again
                self._note("files", VARIABLE + name)
        self._hand_over(mentions.in_options(settings))

    def _note_modules(self) -> None:
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if isinstance(file, str) and name not in _PYTHONS_OWN and self._is_code(file):
                self._note_code(_absolute(file))
                if is_users(file):
                    named = filter(os.path.isfile, mentions.in_module(module))
                    self._hand_over(path for path in named if path.stat().st_mtime < self._started)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS or not self._listening or isinstance(arguments[0], int):
            return
        with self._not_listening():
            if event in _HANDING_OVER:
                if self._study_is_behind():
                    self._hand_over(mentions.in_command(arguments[_HANDING_OVER[event]]))
                return
            path = _absolute(arguments[0] or ".")
            if event == "open":
                self._opened(path, *arguments[1:])
            elif event == "os.mkdir":
                self._wrote(path)
            else:
                self._asked(path, "*")

    @property
    def _listening(self) -> bool:
        return self._is_on and get_ident() not in self._busy_threads

    @contextmanager
    def _not_listening(self) -> Iterator[None]:
        """To this thread, while it hashes what it has heard of."""
        self._busy_threads.add(get_ident())
        try:
            yield
        finally:
            self._busy_threads.remove(get_ident())

    def _opened(self, path: Path, mode: str | None, flags: int) -> None:
        if path.parent.name == "__pycache__":
            with suppress(ValueError):
                self._opened(Path(source_from_cache(str(path))), "r", os.O_RDONLY)
        elif flags & _WRITING and not (mode or "").startswith("r"):
            self._wrote(path)
        elif path.suffix == ".py" and self._is_code(str(path)) and path.is_file():
            self._note_code(path)
        elif path.is_relative_to(PACKAGE):
            self._note("code", f"lesion:{path.relative_to(PACKAGE).as_posix()}")
        elif not self._counts(path):
            return
        elif path.is_file():
            if path.is_relative_to(self._root) or self._study_is_behind():
                self._note("files", self._key(path))
        elif mode and not path.exists():
            self._asked(path, "")

    def _wrote(self, path: Path) -> None:
        for key in (self._key(path), f"{self._key(path)}/?"):
            self._written.add(key)
            self._write_down("written", key, "")

    def _hand_over(self, names: Iterable[str | Path]) -> None:
        """Notes the files among these, since nothing here can see them read."""
        for path in map(_absolute, filter(os.path.isfile, names)):
            if self._counts(path):
                self._handed_over.setdefault(self._key(path), self._present.data(self._key(path)))

    def _probe(
        self, function: Callable[..., Any], mark: str, path: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if self._listening and not isinstance(path, int) and kwargs.get("dir_fd") is None:
            with self._not_listening():
                place = _absolute(path)
                if is_content(place.name) and not self._root.is_relative_to(place):
                    self._asked(place, mark)
        return function(path, *args, **kwargs)

    def _asked(self, path: Path, mark: str) -> None:
        """A library looks for many things outside the project folder that are no input."""
        if self._counts(path) and self._study_is_behind(not path.is_relative_to(self._root)):
            self._note("files", f"{self._key(path)}/{mark}" if mark else self._key(path))

    def find_spec(self, name: str, folders: Sequence[str] | None, *_: Any, **__: Any) -> None:
        """As the last finder, it is asked only for modules that are not there."""
        if not self._listening or not is_users(next(f for f in _callers() if "importlib" not in f)):
            return
        with self._not_listening():
            for folder, suffix in product(folders or sys.path, (".py", "/__init__.py")):
                path = _absolute(f"{folder or '.'}/{name.rpartition('.')[2]}{suffix}")
                if path.is_relative_to(self._root) and self._counts(path):
                    self._note("files", f"{self._key(path)}/?")

    def _note_code(self, path: Path) -> None:
        if path.is_relative_to(PACKAGE):
            name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
            if not name.startswith(_LAUNCHING):
                self._note("code", name.removesuffix(".__init__"))
        elif path.suffix == ".py" and not is_library(str(path)):
            self._note("code", self._key(path))
        elif path.is_file():
            self._note("files", self._key(path))

    def _note(self, kind: str, key: str) -> None:
        uses = getattr(self, kind)
        if key not in uses and key not in self._written:
            uses[key] = self._present.code(key) if kind == "code" else self._present.data(key)
            self._write_down(kind, key, uses[key])

    def _write_down(self, *entry: str) -> None:
        if self._journal and (entry[0] != "written" or entry[1] in self.files):
            with self._journal.open("a", encoding="utf-8") as journal:
                journal.write(json.dumps(entry) + "\n")

    def _is_code(self, file: str) -> bool:
        return self.packages.is_studys(file) or file.startswith(f"{PACKAGE}{os.sep}")

    def _counts(self, path: Path) -> bool:
        """Whether it is a place where a study's data can lie."""
        if is_library(str(path)):
            return self.packages.holds(str(path)) and path.is_file()
        if any(map(path.is_relative_to, self._ignored)):
            return False
        return path.is_relative_to(self._root) or not any(map(path.is_relative_to, self._system))

    def _study_is_behind(self, directly: bool = False) -> bool:
        """Whether the study's code made this call, and not lesion or Python's search for packages.
        `directly` allows only Python's own library in between."""
        for file in _callers():
            if _SEARCHING.search(file) or file.startswith(f"{PACKAGE}{os.sep}"):
                return False
            if self.packages.is_studys(file):
                return True
            if directly and path_in_library(file):
                return False
        return True  # in a thread; lesion starts none

    def _key(self, path: Path) -> str:
        if inside := path_in_library(str(path)):
            return INSTALLED + inside
        return Path(os.path.relpath(path, self._root)).as_posix()


def _absolute(path: Any) -> Path:
    """Links stay as they are, so that it is seen when one leads elsewhere."""
    return Path(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100


def _callers() -> Iterator[str]:
    """The files of the calls that led here, innermost first."""
    files = (frame.f_code.co_filename for frame, _ in walk_stack(sys._getframe()))
    return (file for file in files if file not in (__file__, packages.__file__))


@contextmanager
def _fresh_bytecode(is_studys: Callable[[str], bool]) -> Iterator[None]:
    """Python takes cached bytecode for current if its source has the same size and the same second.
    A quick edit would so be recorded, and yet not run."""
    from_cache = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if is_studys(loader.path):
            source, cached = Path(loader.path), Path(cache_from_source(loader.path))
            if cached.exists() and source.stat().st_ctime_ns >= cached.stat().st_ctime_ns:
                return loader.source_to_code(source.read_bytes(), loader.path)
        return from_cache(loader, name)

    with patch.object(SourceFileLoader, "get_code", get_code):
        yield


def read_journal(path: Path) -> Used:
    """What an earlier attempt noted. A kill may have cut the last line."""
    lines = path.read_text(encoding="utf-8").split("\n") if path.exists() else []
    entries = []
    for line in lines:
        with suppress(ValueError):
            entries.append(tuple(json.loads(line)))
    written = {key for kind, key, _ in entries if kind == "written"}
    read = [entry for entry in entries if entry[1] not in written]
    code = {key: was for kind, key, was in read if kind == "code"}
    return Used(code, {key: was for kind, key, was in read if kind == "files"})
