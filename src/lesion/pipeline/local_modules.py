"""Finds the user's modules that some code imports, by reading it and without running it."""

import ast
import sys
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

from lesion.bundled import is_library
from lesion.parts import locate


def local_modules(modules: Iterable[str], folders: list[Path]) -> Iterator[Path]:
    """Yields the file or the package of each of the modules that lies in one of the `folders`, and
    in turn of all that those import from there."""
    pending = [name.partition(".")[0] for name in modules]
    seen = {"lesion", *sys.stdlib_module_names}
    while pending:
        name = pending.pop()
        if name in seen:
            continue
        seen.add(name)
        if is_library(getattr(locate(name), "origin", None) or ""):
            continue
        for folder, file_name in product(folders, (f"{name}.py", name)):
            if sources := _sources_of(folder / file_name):
                yield folder / file_name
                pending += [imported for source in sources for imported in _imports_of(source)]
                break


def code_of(
    scripts: Iterable[Path], modules: Iterable[str] = (), folders: Iterable[Path] = ()
) -> list[Path]:
    """Returns those of the scripts that exist, and the files of the user's modules that they or the
    `modules` import: from the working folder, the scripts' own, and the `folders`."""
    scripts = list(filter(Path.is_file, scripts))
    folders = list(dict.fromkeys([Path(), *(script.parent for script in scripts), *folders]))
    names = [*modules, *(name for script in scripts for name in _imports_of(script))]
    found = local_modules(names, folders)
    return [*scripts, *(file for module in found for file in _sources_of(module))]


def _sources_of(module: Path) -> list[Path]:
    """Returns a module's file, or all Python files of a package."""
    return [module] if module.suffix == ".py" and module.is_file() else list(module.rglob("*.py"))


def _imports_of(source: Path) -> Iterator[str]:
    """Yields the top-level name of each module that a Python file imports."""
    try:
        tree = ast.parse(source.read_bytes())
    except SyntaxError:  # it is reported if it is ever imported
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
