"""Finds the files that a job may hand to a C library or to another process.

Python is not told when those open a file. So a file counts as read if an option, a command or the
user's source names it.
"""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any

from lesion.study.fields import as_list

# Source code names many files that a job does not read. So a name in it counts only if it has one
# of these endings, of formats that C libraries read.
_READ_BY_C = (
    *(".h5", ".hdf5", ".nc", ".parquet", ".feather", ".arrow", ".safetensors", ".onnx"),
    *(".xml", ".mjb", ".urdf", ".sdf", ".stl", ".obj", ".wad", ".png", ".jpg", ".bmp"),
)


def in_options(settings: Any, is_option: bool = False) -> Iterator[str]:
    """Yields the texts among a job's settings that are handed to the user's code."""
    if isinstance(settings, dict):
        for key, item in settings.items():
            yield from in_options(item, is_option or key in ("options", "wrappers", "task"))
    elif isinstance(settings, list):
        for item in settings:
            yield from in_options(item, is_option)
    elif is_option and isinstance(settings, str):
        yield settings


def in_command(command: Any) -> Iterator[str]:
    """Yields each argument of a command or a call, and each word in it as a shell would see it."""
    for argument in as_list(command):
        if isinstance(argument, str | bytes | os.PathLike):
            yield os.fsdecode(argument)
            yield from re.split(r"""[\s'"=<;|&]+""", os.fsdecode(argument))


def in_module(module: ModuleType) -> Iterator[Path]:
    """Yields the paths that a module may mean by its literals and its globals. Each name is tried
    from the working folder, from the module's folder, and from any folder that a global holds."""
    source = Path(str(module.__file__))
    in_globals = [str(value) for value in vars(module).values() if isinstance(value, str | Path)]
    literals = []
    with suppress(OSError, SyntaxError, ValueError):
        nodes = ast.walk(ast.parse(source.read_bytes()))
        literals = [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    folders = [Path(), source.parent, *map(Path, filter(os.path.isdir, in_globals))]
    names = [text for text in [*in_globals, *literals] if text.lower().endswith(_READ_BY_C)]
    yield from map(Path, names)
    yield from (folder / name.lstrip("/") for folder, name in product(folders, names))
