"""Imports what a study names as `module:object`."""

import importlib
import sys
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from lesion.errors import LesionError, unknown


def extend_import_path(folders: list[str]) -> None:
    """Let a study name the modules in `folders`. They come last, so they shadow no library."""
    sys.path += [
        path for folder in folders if (path := str(Path(folder).resolve())) not in sys.path
    ]
    importlib.invalidate_caches()


def import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:  # a script may parse its arguments on import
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
