"""Tells the installed packages that a study brings from those that lesion itself runs on.

The first kind count like the user's own code: an edit or an upgrade makes stale what used them. Of
the second kind only the versions are noted, or each upgrade of torch would repeat all training.
"""

import builtins
import importlib
import platform
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from typing import Any
from unittest.mock import patch

from lesion.bundled import is_users

# Noted for every job, since a forked one also holds what other jobs have imported.
_NOTED = (
    *("lesion", "gymnasium", "matplotlib", "minigrid", "numpy", "pandas", "pyarrow", "pydantic"),
    *("safetensors", "scikit-learn", "scipy", "statsmodels", "torch", "typst"),
)
_LESIONS = {*_NOTED, "sklearn", "PIL", "psutil", "rich", "typing_extensions"} - {"minigrid"}
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "PIL": "pillow", "cv2": "opencv-python"}
_IMPORTING_WHAT_IS_NAMED = ("lesion.parts", "gymnasium.envs.registration")


class StudyPackages:
    """Those that a study names or that the user's code imports. With `indirect`, also all that
    these import."""

    def __init__(self, indirect: bool) -> None:
        self.names: set[str] = set()
        self._may_import = self.is_studys if indirect else is_users

    @contextmanager
    def following_imports(self) -> Iterator[None]:
        """A finder would not hear of a module that was loaded before, so both calls are wrapped."""
        statement, by_name = builtins.__import__, importlib.import_module

        def import_statement(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            if globals and not level:
                self._note(name, globals)
            return statement(name, globals, locals, fromlist, level)

        def import_module(name: str, package: str | None = None) -> Any:
            self._note(name, sys._getframe(1).f_globals)
            return by_name(name, package)

        with (
            patch.object(builtins, "__import__", import_statement),
            patch.object(importlib, "import_module", import_module),
        ):
            yield

    def holds(self, file: str) -> bool:
        """Whether it is a file of one of them."""
        inside = path_in_library(file)
        if not inside or not self.names:
            return False
        return _package_of(inside.replace("/", ".")) in self.names

    def is_studys(self, file: str) -> bool:
        """Whether it is the user's code, or that of one of them."""
        return is_users(file) or self.holds(file)

    def _note(self, name: str, importer: Mapping[str, Any]) -> None:
        package = _package_of(name)
        if package and package not in self.names:
            is_named = importer.get("__name__") in _IMPORTING_WHAT_IS_NAMED
            if is_named or self._may_import(str(importer.get("__file__") or "<none>")):
                self.names.add(package)


def _package_of(module: str) -> str | None:
    """None for Python's and lesion's own. Each family of Gymnasium's environments is a package."""
    parts = module.split(".")
    if parts[:2] == ["gymnasium", "envs"] and parts[2:3] not in ([], ["registration"]):
        return ".".join(parts[:3])
    return None if parts[0] in _LESIONS or parts[0] in sys.stdlib_module_names else parts[0]


def path_in_library(file: str) -> str | None:
    """The path of an installed file from its `site-packages`."""
    for folder in ("/site-packages/", "/dist-packages/"):
        if folder in file:
            return file.rpartition(folder)[2]
    return None


def versions(packages: Iterable[str] = ()) -> dict[str, str]:
    """Of Python, of lesion's libraries and of these."""
    found = {"python": platform.python_version()}
    for name in sorted({*_NOTED, *(_DISTRIBUTIONS.get(name, name) for name in packages)}):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
