"""What the workflow needs to know of DVC, which tells a stage neither of these things."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil


def is_forcing() -> bool:
    """Whether this process is a stage of `dvc repro --force`."""
    if "DVC_ROOT" not in os.environ:
        return False
    for parent in psutil.Process().parents():
        words = parent.cmdline()
        if "dvc" in (Path(word).name for word in words[:4]):
            return any(re.fullmatch(r"--force|-[a-zA-Z]*f[a-zA-Z]*", word) for word in words)
    return False


def not_pulled(folders: Iterable[str]) -> Iterator[str]:
    """The studies' folders that dvc.lock pins, that a remote may hold, and that are not here."""
    lock, config = Path("dvc.lock"), sorted(Path(".dvc").glob("config*"))
    if lock.exists() and any("remote " in path.read_text() for path in config):
        for folder in folders:
            if f"path: {folder}\n" in lock.read_text() and not Path(folder, "receipts").exists():
                yield folder
