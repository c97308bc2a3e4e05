"""Copies a user's agents and modules into a study folder, so that it stands alone."""

import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from lesion.errors import LesionError
from lesion.plan.outside import find_files
from lesion.provenance.fingerprint import Fingerprints


def named_files(patterns: Iterable[str]) -> list[Path]:
    """In the order given. Stable-Baselines3 adds `.zip` to a name, so that may be left out."""
    found: dict[Path, str] = {}
    for pattern in patterns:
        if Path(pattern).is_dir() and not Path(f"{pattern}.zip").is_file():
            raise LesionError(f"{pattern} is a folder; name its files, as in '{pattern}/*.zip'.")
        zipped = not Path(pattern).is_file() and Path(f"{pattern}.zip").is_file()
        try:
            files = [pattern] if Path(pattern).is_file() else find_files(pattern + ".zip" * zipped)
        except LesionError:
            raise LesionError(f"there is no file '{pattern}'.") from None
        found |= {Path(file).resolve(): file for file in files}
    return [Path(file) for file in found.values()]


def copy_files(files: list[Path], draft: Path, folder: str) -> str:
    """Returns the pattern that finds them again, in the same order."""
    (draft / folder).mkdir(parents=True)
    for run, file in enumerate(files):
        shutil.copyfile(file, draft / folder / f"{run}-{file.name}")
    return f"{folder}/*"


def copy_modules(modules: list[str], folders: list[Path], draft: Path) -> None:
    """Those of them, and of what they import, that lie in `folders`; a package goes whole."""
    folders, path = [folder.resolve() for folder in folders], list(sys.path)
    sys.path += map(str, folders)
    try:
        sources = Fingerprints().of(modules)
    finally:
        sys.path[:] = path
    for name, source in sources.items():
        top = name.partition(".")[0]
        for found in (folder / own for folder in folders for own in (top, f"{top}.py")):
            if source.path.is_relative_to(found) and top != "lesion":
                copy(found, draft / found.name)


def copy(source: Path, target: Path) -> None:
    if not source.exists():
        raise LesionError(f"there is no file '{source}'.")
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        skipped = shutil.ignore_patterns("__pycache__", ".git")
        shutil.copytree(source, target, ignore=skipped, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, target)
