"""The project's lock. Unlike Snakemake's own, it ends with its process."""

import fcntl
from pathlib import Path
from typing import TextIO

from lesion.errors import LesionError

SCRATCH = Path(".snakemake/lesion")


def lock_project() -> TextIO:
    """Held for as long as the result is open."""
    SCRATCH.mkdir(parents=True, exist_ok=True)
    lock = (SCRATCH / "lock").open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise LesionError(
            "another run is at work in this folder; wait for it, or stop it first."
        ) from None
    return lock
