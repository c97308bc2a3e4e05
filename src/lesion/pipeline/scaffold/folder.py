"""Lays out a study folder, with copies of the user's files. It appears whole or not at all."""

import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lesion.agents.sources.base import Source
from lesion.agents.sources.registry import companions_of, find_runs, without_companions
from lesion.agents.sources.runs import NoMatch
from lesion.bundled import ROOT
from lesion.errors import LesionError, unknown
from lesion.pipeline.local_modules import local_modules
from lesion.study.config import CONFIG, STUDIES

# What each study folder gets from lesion's own project, unchanged.
_COPIED = ("Snakefile", "profiles", ".gitignore", "dvc.yaml")
_COPIED_FOR_DVC = (".dvc/config", ".dvc/plots", ".dvc/.gitignore")
_SCRIPTS = ".dvc/tmp/scripts"


def bundled_study(name: str) -> str:
    """Returns the text of a built-in study or an example."""
    paths = [*(ROOT / STUDIES).glob("*.yaml"), *(ROOT / "examples").glob("*.yaml")]
    by_name = {path.stem: path for path in sorted(paths)}
    if name not in by_name:
        raise LesionError(unknown("study", name, by_name))
    return re.sub(r"# yaml-language-server.*\n", "", by_name[name].read_text(encoding="utf-8"))


def copy_example_code(study: str, draft: Path) -> None:
    """Copies the bundled examples' scripts and modules that the text of a study names."""
    uncommented = re.sub(r"#.*", "", study)
    copy_modules(re.findall(r"(\w+)(?:\.py\b|:\w)", uncommented), [ROOT / "examples"], draft)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yields a draft to fill, which becomes `folder` if all goes well."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        what = "is not empty" if folder.is_dir() else "is a file"
        raise LesionError(f"{folder} {what}, and nothing is ever overwritten. Name a new folder.")
    with tempfile.TemporaryDirectory(prefix="lesion-") as draft:
        yield Path(draft)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for path in Path(draft).iterdir():
                shutil.move(path, folder)
        except OSError as error:
            raise LesionError(f"{folder} cannot be written ({error}).") from None
    _put_under_git(folder)


def fill(folder: Path, name: str, study: str) -> None:
    """Writes all that `snakemake report` and `dvc repro` need to run one study, given as text."""
    (folder / STUDIES).mkdir(parents=True)
    for path in (*_COPIED, *_COPIED_FOR_DVC):
        copy(ROOT / path, folder / path)
    # The folder has no .venv of its own, in which dvc.yaml would look for Snakemake.
    (folder / _SCRIPTS).parent.mkdir()
    (folder / _SCRIPTS).symlink_to(sysconfig.get_path("scripts"))
    config = (
        f"preset: quick # smoke, quick, full or paper\nstudies: # files in {STUDIES}\n  - {name}\n"
    )
    texts = {CONFIG: config, STUDIES / f"{name}.yaml": study}
    for file, text in texts.items():
        (folder / file).write_text(text, encoding="utf-8")


def _put_under_git(folder: Path) -> None:
    """Makes the folder a git repository, unless it lies in one that does not ignore it. DVC needs
    that, or else to be told that there is none."""

    def git(*arguments: str) -> int:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True).returncode

    not_ignored_by_a_repository_above = 1
    if shutil.which("git"):
        if git("check-ignore", "dvc.yaml") == not_ignored_by_a_repository_above:
            return
        if git("init") == 0:
            return
    with (folder / ".dvc/config").open("a", encoding="utf-8") as config:
        config.write("    no_scm = true\n")


def named_files(
    patterns: Iterable[str], folders: bool = False, source: Source | None = None
) -> list[Path]:
    """Returns the runs that the command line names, in order. With `folders`, a folder counts if a
    source recognises it. A name may leave out `.zip`, which `model.save()` adds by itself."""
    by_real_path: dict[Path, Path] = {}
    for pattern in patterns:
        paths = [Path(pattern)] if Path(pattern).is_file() else _matches(pattern, folders, source)
        by_real_path |= {path.resolve(): path for path in paths}
    return without_companions(list(by_real_path.values()), source)


def _matches(pattern: str, folders: bool, source: Source | None) -> list[Path]:
    """Returns the runs that a pattern finds, or else `<pattern>.zip`. Raises if there are none."""
    with suppress(NoMatch):
        return find_runs(pattern, source, folders)
    if Path(f"{pattern}.zip").is_file():
        return [Path(f"{pattern}.zip")]
    if Path(pattern).is_dir():
        raise LesionError(
            f"{pattern} is a folder, but no RL Zoo run: it has no <environment>/args.yml. "
            f"Name its files, as in '{pattern}/*.zip'."
        )
    raise LesionError(f"there is no file '{pattern}'.")


def copy_files(files: list[Path], draft: Path, folder: str, source: Source | None = None) -> str:
    """Copies each run's file, and the companion files that are loaded with it, into that folder of
    the draft. Returns the pattern that finds the runs again, in the same order."""
    (draft / folder).mkdir(parents=True)
    runs = [[file, *companions_of(file, source)] for file in files]
    if source is None and all(str(path).startswith(str(run[0])) for run in runs for path in run):
        for number, run in enumerate(runs):
            for path in run:
                copy(path, draft / folder / f"{number}-{path.name}")
        return f"{folder}/*"
    # A source may find a file by its name or its place, so each run keeps its own layout.
    for number, run in enumerate(runs):
        paths = [Path(os.path.normpath(path.absolute())) for path in run]
        root = os.path.commonpath([path.parent for path in paths])
        for path in paths:
            copy(path, draft / folder / str(number) / path.relative_to(root))
    suffixes = {file.suffix for file in files}
    return f"{folder}/**/*{suffixes.pop() if len(suffixes) == 1 else ''}"


def copy_modules(modules: list[str], folders: list[Path], draft: Path) -> None:
    """Copies those of the modules that lie in `folders`, and in turn all that they import from
    there. A package is copied whole."""
    for path in local_modules(modules, folders):
        copy(path, draft / path.name)


def copy(source: Path, target: Path) -> None:
    """Copies a file or a folder, without its caches and its git history."""
    if not source.exists():
        raise LesionError(f"there is no file '{source}'.")
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        skipped = shutil.ignore_patterns("__pycache__", ".git")
        shutil.copytree(source, target, ignore=skipped, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, target)
