"""What the workflow needs to know of DVC, which tells a stage none of these things."""

import os
import re
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil


def is_forcing() -> bool:
    """Whether this process is a stage of `dvc repro --force`."""
    dvc = _dvc_process()
    words = dvc.cmdline() if dvc else []
    return any(re.fullmatch(r"--force|-[a-zA-Z]*f[a-zA-Z]*", word) for word in words)


def end_with_dvc() -> None:
    """DVC does not pass SIGTERM on to its stage, which would then run on unseen."""

    def watch(dvc: psutil.Process) -> None:
        while dvc in psutil.Process().parents():
            time.sleep(1)
        os.kill(os.getpid(), signal.SIGTERM)

    if dvc := _dvc_process():
        threading.Thread(target=watch, args=(dvc,), daemon=True).start()


def _dvc_process() -> psutil.Process | None:
    for parent in psutil.Process().parents() if "DVC_ROOT" in os.environ else []:
        if "dvc" in (Path(word).name for word in parent.cmdline()[:4]):
            return parent
    return None


def not_pulled(folders: Iterable[str]) -> Iterator[str]:
    """The studies' folders that dvc.lock pins, that a remote may hold, and that are not here."""
    lock, config = Path("dvc.lock"), sorted(Path(".dvc").glob("config*"))
    if lock.exists() and any("remote " in path.read_text() for path in config):
        for folder in folders:
            if f"path: {folder}\n" in lock.read_text() and not Path(folder, "receipts").exists():
                yield folder
