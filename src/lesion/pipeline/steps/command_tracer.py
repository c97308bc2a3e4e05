"""Runs inside each Python process of a user's trainer, as its `sitecustomize`, and appends the
files that it uses to the file `events` beside this one. The job turns those into its receipt.

That Python may be another than lesion's, and older, so this needs only the standard library.
"""

from __future__ import annotations

import json
import os
import sys
import sysconfig
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

_HERE = os.path.dirname(__file__)  # noqa: PTH120
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
_ON_A_PATH = {"open", "os.listdir", "os.scandir", "os.mkdir", "os.rename", "sqlite3.connect"}
_STAT = "os.stat"  # no event of Python's, so that function is wrapped
_told: set[str] = set()


def _is_pythons_own(path: str) -> bool:
    return path.startswith(_STANDARD_LIBRARY) and "-packages" not in path


def _callers() -> list[str]:
    """The files of the calls that led here, innermost first. Of Python's own, only those that
    search for packages are kept."""
    files: list[str] = []
    frame: Any = sys._getframe()
    while frame:
        file = frame.f_code.co_filename
        is_plain = _is_pythons_own(file) or file.startswith(("<frozen", _HERE))
        if (not is_plain or "importlib" in file or "pkgutil" in file) and file not in files[-1:]:
            files.append(file)
        frame = frame.f_back
    return files


def _told_as(event: str, arguments: tuple[Any, ...]) -> list[Any] | None:
    """The event and its arguments as the job is told them, or None if it is of no interest."""
    if event == "subprocess.Popen":
        words = arguments[1] if isinstance(arguments[1], (list, tuple)) else [arguments[1]]
        return [event, ["", list(map(os.fsdecode, words))]]
    named = arguments[1] if event == "os.rename" else arguments[0]
    if isinstance(named, int):
        return None
    path = os.path.abspath(os.fsdecode(named or "."))  # noqa: PTH100
    if _is_pythons_own(path) or path.startswith(_HERE):
        return None
    if event == "os.rename" or (event == "open" and arguments[2] & _WRITING):
        return ["open", [path, "w", os.O_WRONLY]]
    return [event, [path, *arguments[1:]] if event == "open" else [path]]


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _ON_A_PATH or event in ("subprocess.Popen", _STAT):
        with suppress(Exception):  # the trainer is not to fail on this account
            _tell(_told_as(event, arguments))


def _on_stat(stat: Any, path: Any, **options: Any) -> Any:
    if options.get("dir_fd") is None:
        _on_event(_STAT, (path,))
    return stat(path, **options)


def _tell(told: list[Any] | None) -> None:
    if told and str(told) not in _told:
        _told.add(str(told))
        events = os.open(os.path.join(_HERE, "events"), os.O_WRONLY | os.O_APPEND)  # noqa: PTH118
        os.write(events, (json.dumps([*told, _callers()]) + "\n").encode())
        os.close(events)


if __name__ == "sitecustomize":
    # This has hidden any other module of the name, which is to run all the same.
    sys.path[:] = [folder for folder in sys.path if folder != _HERE]
    _this = sys.modules.pop(__name__)
    try:
        import_module(__name__)
    except ModuleNotFoundError:
        sys.modules[__name__] = _this
    sys.addaudithook(_on_event)
    os.stat = partial(_on_stat, os.stat)  # a plain function would bind as a method in old pathlib
    for _abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        _abilities.add(os.stat)
