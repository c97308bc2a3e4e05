"""Where a job builds its outputs, so that only finished work replaces finished work."""

import fcntl
import shutil
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from lesion.files import (
    data_hash,
    file_hash,
    files_in,
    read_json,
    write_atomically,
    write_json,
)
from lesion.pipeline.engine import store
from lesion.pipeline.engine.receipts import (
    Receipt,
    input_hashes,
    read_receipt,
    receipt_matches,
    write_receipt,
)
from lesion.pipeline.engine.tracing import read_journal
from lesion.pipeline.engine.usage import Hashes, Used
from lesion.pipeline.job import TRAINING, Job

# Beside the results, so that a rename reaches them, but outside what DVC tracks.
WORK = Path("results/.work")
_WRITTEN = WORK / "written.json"


class Workspace:
    """A job's scratch folder, which a later attempt with the same inputs takes over."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.inputs = input_hashes(job)
        self._home = WORK / job.rule / job.name
        # What a killed job left is of use only to a job with the same settings and inputs.
        self.folder = self._home / data_hash([job.settings, self.inputs])[:16]
        self.journal = self.folder / "used"  # lists the code and files that an attempt has used
        self._receipt = self.folder / "finished"
        # Nor is an attempt resumed whose code or files have changed since, lesion's included.
        if read_journal(self.journal).changed_since(job.import_path):
            self._clear()
        self.folder.mkdir(parents=True, exist_ok=True)

    def output(self, name: str) -> Path:
        """Returns where to write the job's output `name`."""
        return self.folder / f"{name}{Path(self._job.outputs[name]).suffix}"

    def publish(self, used: Used, packages: Iterable[str]) -> None:
        """Writes the receipt beside the outputs, then moves them all into place.

        Once that receipt exists the work is finished, and `recover` can do the rest.
        """
        for partial in self.folder.rglob(".*.partial"):  # of an attempt that was killed
            partial.unlink()
        staged = {path: self.output(name) for name, path in self._job.outputs.items()}
        with _uninterrupted():
            write_receipt(self._job, self.inputs, used, staged, self._receipt, packages)
            self._move_in()
        self._clear()

    def restore(self, source: Receipt) -> None:
        """Publishes finished training as this job's."""
        (name,) = self._job.outputs
        self._clear()
        store.copy_out(source, self.output(name))
        with _uninterrupted():
            source.for_job(self._job, self.inputs).write(self._receipt)
            self._move_in()
        self._clear()

    def recover(self) -> bool:
        """Finishes the publishing of a job that was killed after its work was done. Returns whether
        the job is now current; if not, it starts afresh."""
        if not self._receipt.exists():
            return False
        with _uninterrupted():
            self._move_in()
        self._clear()
        if receipt_matches(self._job):
            return True
        self.folder.mkdir(parents=True)
        return False

    def _move_in(self) -> None:
        """Moves the outputs into place file by file, so that a user's own files in a folder
        stay."""
        receipt = read_receipt(self._receipt)
        assert receipt, "it was written atomically"
        for name, path in self._job.outputs.items():
            staged, target = self.output(name), Path(path)
            if staged.is_dir():
                target.mkdir(parents=True, exist_ok=True)
                self._remove_outdated(target, receipt)
                for file in files_in(staged):
                    place = target / file.relative_to(staged)
                    place.parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(file, place)
            elif staged.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(staged, target)
        Path(self._job.receipt).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(shutil.copyfile(self._receipt, self.folder / "copy"), self._job.receipt)
        if self._job.rule in TRAINING:
            store.add(receipt, Hashes())

    def _remove_outdated(self, folder: Path, receipt: Receipt) -> None:
        """Deletes the files that an earlier job wrote into the folder, and this one has not."""
        others = [file for file in files_in(folder) if file.as_posix() not in receipt.outputs]
        written = _written(Path(self._job.receipt)) if others else {}
        for file in others:
            if file.as_posix() in written and file_hash(file) == written[file.as_posix()]:
                file.unlink()

    def _clear(self) -> None:
        """Deletes the scratch folder. It is renamed first, since half of a training's scratch files
        would pass for a point to resume from."""
        shutil.rmtree(self.folder.rename(mkdtemp(dir=self._home)))


def note_written(receipts: Iterable[Path]) -> None:
    """Saves the lists of outputs in these receipts, which tell lesion's files in a folder from the
    user's. Snakemake deletes a job's receipt before the job starts."""
    files = {path: digest for path, digest in _written(*receipts).items() if Path(path).exists()}
    write_json(_WRITTEN, {"files": files})


def _written(*receipts: Path) -> dict[str, str]:
    """Returns the hashes of the outputs that were noted before, and of those in these receipts."""
    files = read_json(_WRITTEN)["files"] if _WRITTEN.exists() else {}
    for receipt in filter(None, map(read_receipt, receipts)):
        files |= receipt.outputs
    return files


def mark_forced(jobs: Iterable[Job]) -> None:
    """Marks these jobs, and no others, to run even if they are current."""
    for marker in WORK.glob("*/*/*/*/*.forced"):
        marker.unlink()
    for job in jobs:
        write_atomically(forced_marker(job), b"")


def forced_marker(job: Job) -> Path:
    """Returns the path of the file that tells a current job to run all the same."""
    return WORK / job.rule / f"{job.name}.forced"


@contextmanager
def exclusively(job: Job, on_wait: Callable[[], None]) -> Iterator[None]:
    """Holds the job's lock, and calls `on_wait` if it has to wait for it. A job can outlive a
    killed Snakemake and meet its successor."""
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
    """Ignores SIGINT and SIGTERM inside."""
    stops = (signal.SIGINT, signal.SIGTERM)
    handlers = [signal.signal(stop, signal.SIG_IGN) for stop in stops]
    try:
        yield
    finally:
        for stop, handler in zip(stops, handlers, strict=True):
            signal.signal(stop, handler)
