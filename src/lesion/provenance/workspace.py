"""Where a job builds its outputs, so that only finished work replaces finished work."""

import fcntl
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lesion.provenance.files import data_hash
from lesion.provenance.job import Job
from lesion.provenance.receipts import write_receipt

# Beside the results, so that a rename reaches them, but outside what DVC tracks.
WORK = Path("results/.work")


class Workspace:
    def __init__(self, job: Job, causes: dict[str, Any]) -> None:
        self._job = job
        self._causes = causes
        self._home = WORK / job.rule / job.name
        # What a killed job left is of use only to a job with the same causes.
        self.folder = self._home / data_hash(causes)[:16]
        self.folder.mkdir(parents=True, exist_ok=True)

    def output(self, name: str) -> Path:
        """Where to write the job's output `name`."""
        return self.folder / f"{name}{Path(self._job.outputs[name]).suffix}"

    def publish(self) -> None:
        """Move the outputs into place, then write the receipt."""
        with _uninterrupted():
            for name, path in self._job.outputs.items():
                target = Path(path)
                target.parent.mkdir(parents=True, exist_ok=True)
                if target.is_dir():
                    shutil.rmtree(self.folder / "replaced", ignore_errors=True)
                    shutil.move(target, self.folder / "replaced")
                shutil.move(self.output(name), target)
            write_receipt(self._job, self._causes)
        shutil.rmtree(self._home)


@contextmanager
def exclusively(job: Job, on_wait: Callable[[], None]) -> Iterator[None]:
    """Hold the job's lock: a job can outlive a killed Snakemake and meet its successor."""
    path = WORK / job.rule / f"{job.name}.lock"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            on_wait()
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def _uninterrupted() -> Iterator[None]:
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(stop, signal.SIG_IGN) for stop in stops]
    try:
        yield
    finally:
        for stop, handler in zip(stops, handlers, strict=True):
            signal.signal(stop, handler)
