"""Separates the installed packages that a study adds from those that lesion itself needs.

A study's packages count as user code: changing one makes the jobs that used it stale. Lesion's
own only have their versions noted, since otherwise each upgrade of torch would repeat all training.
"""

import builtins
import importlib
import platform
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from typing import Any
from unittest.mock import patch

from lesion.bundled import is_users

# Their versions are noted for every job, since a forked one also holds what others have imported.
_ALWAYS_NOTED = (
    *("lesion", "gymnasium", "matplotlib", "minigrid", "numpy", "pandas", "pyarrow", "pydantic"),
    *("safetensors", "scikit-learn", "scipy", "statsmodels", "torch", "typst"),
)
_LESIONS_LIBRARIES = {*_ALWAYS_NOTED, "sklearn", "PIL", "psutil", "rich", "typing_extensions"} - {
    "minigrid"
}
# The names under which packages are installed, where they are imported under another.
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "PIL": "pillow", "cv2": "opencv-python"}
# The modules that import what a study names.
_IMPORTING_FOR_A_STUDY = ("lesion.parts", "gymnasium.envs.registration")


class StudyPackages:
    """Collects the `names` of the packages that a study names or that the user's code imports. With
    `indirect`, it also collects all that these import."""

    def __init__(self, indirect: bool) -> None:
        self.names: set[str] = set()
        self._counts_as_importer = self.is_study_code if indirect else is_users

    @contextmanager
    def following_imports(self) -> Iterator[None]:
        """Notes each import made inside. It wraps both ways to import, since a finder would not
        hear of a module that was loaded before."""
        original_statement = builtins.__import__
        original_function = importlib.import_module

        def import_statement(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            if globals and not level:
                self._note_import(name, globals)
            return original_statement(name, globals, locals, fromlist, level)

        def import_module(name: str, package: str | None = None) -> Any:
            self._note_import(name, sys._getframe(1).f_globals)
            return original_function(name, package)

        with (
            patch.object(builtins, "__import__", import_statement),
            patch.object(importlib, "import_module", import_module),
        ):
            yield

    def note_loading(self, file: str, callers: list[str]) -> None:
        """Notes that another process has read this file of an installed package. It counts if the
        study's code imports it, or the program itself does. `callers` are innermost first."""
        importers = [caller for caller in callers if "importlib" not in caller]
        is_import = bool(callers) and "importlib" in callers[0] and file.endswith((".py", ".pyc"))
        if is_import and (len(set(importers)) < 2 or self._counts_as_importer(importers[0])):
            package = _package_of(file.removeprefix("__pycache__/").replace("/", "."))
            self.names.update(filter(None, [package]))

    def contains_file(self, file: str) -> bool:
        """Whether the file belongs to one of the collected packages."""
        inside = path_in_library(file)
        if not inside or not self.names:
            return False
        return _package_of(inside.replace("/", ".")) in self.names

    def is_study_code(self, file: str) -> bool:
        """Whether the file is the user's code, or belongs to one of the study's packages."""
        return is_users(file) or self.contains_file(file)

    def _note_import(self, name: str, importer_globals: Mapping[str, Any]) -> None:
        """Adds the module's package to `names`, if the study names it or the study's code imports
        it."""
        package = _package_of(name)
        if package and package not in self.names:
            is_named = importer_globals.get("__name__") in _IMPORTING_FOR_A_STUDY
            if is_named or self._counts_as_importer(
                str(importer_globals.get("__file__") or "<none>")
            ):
                self.names.add(package)


def _package_of(module: str) -> str | None:
    """Returns a module's package, or None if that is Python's or one that lesion runs on. Each
    family of Gymnasium's environments counts as a package."""
    parts = module.split(".")
    if parts[:2] == ["gymnasium", "envs"] and parts[2:3] not in ([], ["registration"]):
        return ".".join(parts[:3])
    return (
        None if parts[0] in _LESIONS_LIBRARIES or parts[0] in sys.stdlib_module_names else parts[0]
    )


def path_in_library(file: str) -> str | None:
    """Returns an installed file's path from its `site-packages`, and None for any other file."""
    for folder in ("/site-packages/", "/dist-packages/"):
        if folder in file:
            return file.rpartition(folder)[2]
    return None


def versions(packages: Iterable[str] = ()) -> dict[str, str]:
    """Returns the installed versions of Python, of lesion's libraries and of these packages."""
    names = sorted({*_ALWAYS_NOTED, *(_DISTRIBUTIONS.get(name, name) for name in packages)})
    installed = {name: version for name in names if (version := _version(name))}
    return {"python": platform.python_version(), **installed}


@cache
def _version(distribution: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(distribution)
    return None
