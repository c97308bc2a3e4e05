"""What a job used, as in a compiler's dependency file, and what has become of it since.

A use is a key with a hash. The key tells what is hashed:

    lesion.rollout.runner        one of lesion's modules, by the hash of its syntax tree
    lesion:report/templates/x    another file of lesion's
    envs/maze.py                 a user's module, by its path from the project folder
    installed:mazes/levels.py    a file of an installed package, by its path on the import path
    data/maze.txt                a file that was opened, or looked for in vain
    data/flag/?                  whether there is such a file or folder, where that was asked
    data/latest/@                where a link leads, where that was asked
    data/*                       the names in a folder that was listed
    data/**                      the file, or all in the folder, that a study's `inputs` name
    env:LEVELS                   an environment variable that an option refers to
"""

import os
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

from lesion.bundled import PACKAGE, is_library
from lesion.files import data_hash, file_hash
from lesion.pipeline.engine.fingerprint import Fingerprints
from lesion.study.secrets import digest, without_secrets

MISSING = "missing"
"""The hash of something that is not there."""
INSTALLED, VARIABLE = "installed:", "env:"
Uses = dict[str, str]
"""Hashes, by the keys listed above."""
_WRITTEN_BY_WORKFLOW = {"results", "reports", "logs", "dvc.lock", "__pycache__"}


class Used(NamedTuple):
    """All that a job used. `code` has the user's modules and lesion's, and `files` has the rest."""

    code: Uses
    files: Uses
    root: str | None = None
    """Where the project folder lay, if something outside it was used."""

    def without_lesion(self) -> "Used":
        """Returns the same uses, but for lesion's own modules and files."""
        code = {key: digest for key, digest in self.code.items() if not is_lesions(key)}
        return self._replace(code=code)

    def changed_since(self, import_path: list[str]) -> list[str]:
        """Returns the keys of the uses that are no longer as recorded."""
        return changed_uses(self, Hashes(), import_path, training=False)


def is_lesions(key: str) -> bool:
    """Whether the use is of one of lesion's own modules or files."""
    return key == "lesion" or key.startswith(("lesion.", "lesion:"))


def is_outside(key: str) -> bool:
    """Whether the use lies outside the project folder, and in no installed package."""
    return key.startswith("../")


def is_plain_file(key: str) -> bool:
    """Whether the key is just a file's path, with none of the marks listed above."""
    return Path(key).name not in ("?", "@", "*", "**") and not key.startswith((INSTALLED, VARIABLE))


def lesion_is_installed() -> bool:
    """Whether lesion is a library here. Its source inside the project folder counts as the user's
    code."""
    return is_library(str(PACKAGE)) or not PACKAGE.resolve().is_relative_to(Path.cwd().resolve())


def is_content(name: str) -> bool:
    """Whether a name counts in a folder's listing. The workflow's own files, hidden files and an
    editor's backups do not."""
    is_workflows = name in _WRITTEN_BY_WORKFLOW or name.endswith(".tested.json")
    return not (is_workflows or name.startswith(".") or name.endswith("~"))


class Hashes:
    """Hashes each thing once, so that one instance sees one state of the project."""

    def __init__(self, hash_data_file: Callable[[Path], str] | None = None) -> None:
        self.fingerprints = Fingerprints()
        self._hash_data_file = hash_data_file or self.fingerprints.of_data
        self._root = Path.cwd()
        self._hashes: dict[tuple[str, str], str] = {}

    def file(self, path: str) -> str:
        """Returns the hash of a job's input or output."""
        return self._once("file", path, lambda: file_hash(self._root / path))

    def code(self, key: str) -> str:
        """Returns today's hash for a key of `Used.code`."""
        return self._once("code", key, lambda: self._code(key))

    def data(self, key: str) -> str:
        """Returns today's hash for a key of `Used.files`."""
        return self._once("data", key, lambda: self._data(key))

    def _once(self, kind: str, key: str, compute: Callable[[], str]) -> str:
        """Returns the result of `compute`, cached by kind and key; MISSING if the file cannot be
        read."""
        if (kind, key) not in self._hashes:
            try:
                self._hashes[kind, key] = compute()
            except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
                self._hashes[kind, key] = MISSING
        return self._hashes[kind, key]

    def _code(self, key: str) -> str:
        """Hashes the module, or the other file of lesion's, that the key names."""
        if key.startswith("lesion:"):
            return file_hash(PACKAGE / key.partition(":")[2])
        if is_lesions(key):
            stem = PACKAGE.joinpath(*key.split(".")[1:])
            path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
        else:
            path = self._root / key
        return self.fingerprints.of(path)

    def _data(self, key: str) -> str:
        """Hashes what the key's form calls for, as the list at the top of this file gives it."""
        hash_file = self._hash_data_file
        if key.startswith(VARIABLE):
            value = os.environ.get(key.removeprefix(VARIABLE))
            return MISSING if value is None else digest(without_secrets(value))
        if key.startswith(INSTALLED):
            places = (Path(folder, key.removeprefix(INSTALLED)) for folder in sys.path)
            return next((hash_file(place) for place in places if place.is_file()), MISSING)
        path = self._root / key
        match path.name:
            case "?":
                return "present" if path.parent.exists() else MISSING
            case "@":
                return data_hash(path.parent.is_symlink() and str(path.parent.readlink()))
            case "*":
                return data_hash(sorted(filter(is_content, os.listdir(path.parent))))  # noqa: PTH208
            case "**" if path.parent.is_dir():
                names = _files_in(path.parent)
                return data_hash({name: hash_file(path.parent / name) for name in names})
            case "**":
                return hash_file(path.parent)
        return hash_file(path)

    def is_shadowed(self, key: str, import_path: list[str]) -> bool:
        """Whether importing the module at `key` would now find a file in an earlier folder."""
        for place, folder in enumerate(import_path):
            if key.endswith(".py") and Path(key).is_relative_to(folder):
                top = Path(key).relative_to(folder).parts[0].removesuffix(".py")
                earlier = PathFinder.find_spec(
                    top, [str(self._root / f) for f in import_path[:place]]
                )
                return bool(earlier and earlier.origin)
        return False


def _files_in(folder: Path) -> list[str]:
    """Lists the files in a folder and below it, by their paths from it, but for hidden ones."""
    paths = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if name != "__pycache__" and name[0] != "."]
        paths += [Path(parent, name) for name in files if name[0] != "."]
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def changed_uses(used: Used, hashes: Hashes, import_path: list[str], training: bool) -> list[str]:
    """Returns the keys of the uses whose hashes have changed. For `training`, an installed lesion's
    own code does not count, so that an upgrade retrains nothing."""
    skip_lesion = training and lesion_is_installed()
    changed = []
    for key, recorded in used.code.items():
        if skip_lesion and is_lesions(key):
            continue
        if _has_changed(key, recorded, used.root, hashes.code) or hashes.is_shadowed(
            key, import_path
        ):
            changed.append(key)
    for key, recorded in used.files.items():
        if _has_changed(key, recorded, used.root, hashes.data):
            changed.append(key)
    return changed


def _has_changed(key: str, recorded: str, root: str | None, hash_now: Callable[[str], str]) -> bool:
    """Whether a use no longer has its recorded hash, in any of the places where it may lie."""
    digests = {hash_now(place) for place in _places(key, root)} - {MISSING}
    if digests:
        return digests != {recorded}
    # Another machine may lack an optional package or a variable.
    return recorded != MISSING and not key.startswith((INSTALLED, VARIABLE))


def _places(key: str, root: str | None) -> Iterator[str]:
    """Yields where a thing may lie now. The code may have found one outside the project folder by a
    relative or an absolute path, and these differ once the folder has moved."""
    yield key
    if root and is_outside(key):
        yield os.path.relpath(Path(root, key))
