"""Lays out a study folder. It appears whole or not at all, and replaces nothing."""

import re
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lesion.bundled import ROOT
from lesion.errors import LesionError, unknown
from lesion.study.config import CONFIG, STUDIES

_COPIED = ("Snakefile", "profiles", ".gitignore", ".dvc/config", ".dvc/.gitignore")


def bundled_study(name: str) -> str:
    """The text of a built-in study or an example."""
    paths = [*(ROOT / STUDIES).glob("*.yaml"), *(ROOT / "examples").glob("*.yaml")]
    found = {path.stem: path for path in sorted(paths)}
    if name not in found:
        raise LesionError(unknown("study", name, found))
    return re.sub(r"# yaml-language-server.*\n", "", found[name].read_text(encoding="utf-8"))


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A draft to fill, which becomes `folder` if all goes well."""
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
    """All that `snakemake report` and `dvc repro` need to run one study."""
    (folder / ".dvc").mkdir()
    (folder / STUDIES).mkdir(parents=True)
    for path in _COPIED:
        (shutil.copytree if (ROOT / path).is_dir() else shutil.copyfile)(ROOT / path, folder / path)
    # The folder has no .venv of its own, in which DVC would look for Snakemake.
    scripts = shlex.quote(sysconfig.get_path("scripts"))
    stages = (ROOT / "dvc.yaml").read_text(encoding="utf-8")
    stages = stages.replace('"$DVC_ROOT/.venv/bin:$PATH"', f'"$PATH":{scripts}')
    config = (
        f"preset: quick # smoke, quick, full or paper\nstudies: # files in {STUDIES}\n  - {name}\n"
    )
    texts = {Path("dvc.yaml"): stages, CONFIG: config, STUDIES / f"{name}.yaml": study}
    for file, text in texts.items():
        (folder / file).write_text(text, encoding="utf-8")


def _put_under_git(folder: Path) -> None:
    """DVC works only in a git repository, unless it is told that there is none."""

    def git(*arguments: str) -> int:
        return subprocess.run(["git", *arguments], cwd=folder, capture_output=True).returncode

    not_ignored_by_a_repository_above = 1
    if shutil.which("git") and (
        git("check-ignore", "dvc.yaml") == not_ignored_by_a_repository_above or not git("init")
    ):
        return
    with (folder / ".dvc/config").open("a", encoding="utf-8") as config:
        config.write("    no_scm = true\n")
