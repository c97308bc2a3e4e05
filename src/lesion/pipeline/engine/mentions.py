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

# Source names many files that a job does not read, so there only the formats count that C reads.
_READ_BY_C = (
    *(".h5", ".hdf5", ".nc", ".parquet", ".feather", ".arrow", ".safetensors", ".onnx"),
    *(".xml", ".mjb", ".urdf", ".sdf", ".stl", ".obj", ".wad", ".png", ".jpg", ".bmp"),
)


def in_options(settings: Any, inside: bool = False) -> Iterator[str]:
    """The texts among a job's settings that are handed to the user's code."""
    if isinstance(settings, dict):
        for key, item in settings.items():
            yield from in_options(item, inside or key in ("options", "wrappers", "task"))
    elif isinstance(settings, list):
        for item in settings:
            yield from in_options(item, inside)
    elif inside and isinstance(settings, str):
        yield settings


def in_command(command: Any) -> Iterator[str]:
    """Each argument of a command or a call, and each word of it, as a shell would get them."""
    for argument in command if isinstance(command, list | tuple) else [command]:
        if isinstance(argument, str | bytes | os.PathLike):
            yield os.fsdecode(argument)
            yield from re.split(r"""[\s'"=<;|&]+""", os.fsdecode(argument))


def in_module(module: ModuleType) -> Iterator[Path]:
    """Its paths and texts, from the working folder, its own, and any that it holds in a global."""
    source = Path(str(module.__file__))
    held = [str(value) for value in vars(module).values() if isinstance(value, str | Path)]
    written = []
    with suppress(OSError, SyntaxError, ValueError):
        nodes = ast.walk(ast.parse(source.read_bytes()))
        written = [str(node.value) for node in nodes if isinstance(node, ast.Constant)]
    folders = [Path(), source.parent, *map(Path, filter(os.path.isdir, held))]
    names = [text for text in [*held, *written] if text.lower().endswith(_READ_BY_C)]
    yield from map(Path, names)
    yield from (folder / name.lstrip("/") for folder, name in product(folders, names))
