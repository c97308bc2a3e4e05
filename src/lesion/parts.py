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
    """Let a study name the modules in `folders`, in that order. They shadow no library."""
    place = len(sys.path)
    for folder in reversed(folders):  # Snakemake has put the project folder on the path already
        whole = Path(folder).resolve()
        known = [i for i, one in enumerate(sys.path) if Path(one).resolve() == whole]
        if known and known[0] < place:
            place = known[0]
        else:
            sys.path.insert(place, str(whole))
    importlib.invalidate_caches()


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


def import_module(name: str) -> ModuleType:
    """Imports it by name; a failure becomes a message with a remedy."""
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
    """The object that `module:object` names."""
    module_name, _, name = reference.partition(":")
    module = import_module(module_name)
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        public = [key for key, value in vars(module).items() if callable(value)]
        raise LesionError(unknown(f"name in {module_name}:", name, public)) from None
