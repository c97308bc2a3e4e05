"""What the workflow needs to know of DVC, which tells a stage none of these things."""

import os
import re
import signal
import threading
import time
from pathlib import Path

import psutil


def is_forcing() -> bool:
    """Whether this process is a stage of `dvc repro --force`."""
    dvc = _dvc_process()
    words = dvc.cmdline() if dvc else []
    return any(re.fullmatch(r"--force|-[a-zA-Z]*f[a-zA-Z]*", word) for word in words)


def end_with_dvc() -> None:
    """Stops this process when DVC ends. DVC does not pass SIGTERM on to its stage, which would then
    run on unseen."""

    def watch(dvc: psutil.Process) -> None:
        while dvc in psutil.Process().parents():
            time.sleep(1)
        os.kill(os.getpid(), signal.SIGTERM)

    if dvc := _dvc_process():
        threading.Thread(target=watch, args=(dvc,), daemon=True).start()


def _dvc_process() -> psutil.Process | None:
    """Returns the DVC process of which this one is a stage, if there is one."""
    if "DVC_ROOT" not in os.environ:
        return None
    for parent in psutil.Process().parents():
        if "dvc" in (Path(word).name for word in parent.cmdline()[:4]):
            return parent
    return None


def pins(folder: str) -> bool:
    """Whether dvc.lock holds the hash of that folder."""
    lock = Path("dvc.lock")
    return lock.exists() and f"path: {folder}\n" in lock.read_text(encoding="utf-8")


def could_pull(folder: str) -> bool:
    """Whether a study's folder of results is not here, but is pinned and may lie on a remote."""
    has_remote = any("remote " in path.read_text() for path in Path(".dvc").glob("config*"))
    return has_remote and pins(folder) and not Path(folder, "receipts").exists()
