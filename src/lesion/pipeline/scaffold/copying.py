"""Copies a user's agents and modules into a study folder, so that it stands alone."""

import ast
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from lesion.bundled import is_library
from lesion.errors import LesionError
from lesion.parts import locate
from lesion.pipeline.checks.outside import find_files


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
    """Those of them, and of what their import statements name, that lie in `folders`. A package
    goes whole."""
    pending, seen = (
        [name.partition(".")[0] for name in modules],
        {"lesion", *sys.stdlib_module_names},
    )
    while pending:
        if (top := pending.pop()) in seen:
            continue
        seen.add(top)
        if is_library(getattr(locate(top), "origin", None) or ""):
            continue
        places = (folder / name for folder in folders for name in (f"{top}.py", top))
        for found in (place for place in places if place.exists()):
            if (
                sources := list(found.rglob("*.py"))
                if found.is_dir()
                else [found] * (found.suffix == ".py")
            ):
                copy(found, draft / found.name)
                pending += [name for source in sources for name in _imported(source)]
                break


def _imported(source: Path) -> Iterator[str]:
    try:
        tree = ast.parse(source.read_bytes())
    except SyntaxError:  # it is reported if it is ever imported
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def copy(source: Path, target: Path) -> None:
    if not source.exists():
        raise LesionError(f"there is no file '{source}'.")
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        skipped = shutil.ignore_patterns("__pycache__", ".git")
        shutil.copytree(source, target, ignore=skipped, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, target)
