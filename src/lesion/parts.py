"""Imports what a study names as `module:object`."""

import importlib
import sys
from functools import reduce
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from lesion.errors import LesionError, described, names_missing_lesion_module, unknown


def extend_import_path(folders: list[str]) -> None:
    """Lets a study name the modules in `folders`, in that order. They go to the end of the import
    path, so that they shadow no library."""
    position = len(sys.path)
    for folder in reversed(folders):
        absolute = Path(folder).resolve()
        earlier = [Path(entry).resolve() for entry in sys.path[:position]]
        if absolute in earlier:  # Snakemake has put the project folder on the path already
            position = earlier.index(absolute)
        else:
            sys.path.insert(position, str(absolute))
    importlib.invalidate_caches()


def locate(name: str) -> ModuleSpec | None:
    """Finds a module without running it or its packages. Returns None if there is none."""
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


def import_module(name: str) -> ModuleType:
    """Imports a module by name, and turns a failure into a message with a remedy."""
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:  # a script may parse its arguments on import
        if names_missing_lesion_module(error):
            raise LesionError(f"module '{name}' failed to import: {described(error)}.") from error
        cause = f"{type(error).__name__}: {error}"
        remedy = f"To see where, run: python -c 'import {name}'"
        if isinstance(error, ModuleNotFoundError):
            remedy = f"Install {error.name}, or put it in the project folder."
        raise LesionError(f"module '{name}' failed to import ({cause}). {remedy}") from error


def import_object(reference: str) -> Any:
    """Imports and returns the object that `module:object` names."""
    module_name, _, name = reference.partition(":")
    module = import_module(module_name)
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [key for key, value in vars(module).items() if callable(value)]
        raise LesionError(unknown(f"name in {module_name}:", name, public)) from None
