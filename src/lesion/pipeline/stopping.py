"""Ends all the processes that this one has started, however far down."""

import ctypes
import signal
import sys
from collections.abc import Collection
from contextlib import suppress

import psutil

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SECONDS_TO_CLOSE = 5  # that a process gets to end after each signal
# Linux's number for this option of prctl
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Keeps a process whose parent has crashed among this one's descendants. It needs Linux."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def descendants() -> list[psutil.Process]:
    """Returns the children of this process, their children, and so on."""
    return psutil.Process().children(recursive=True)


def end_descendants(spared: Collection[psutil.Process] = ()) -> None:
    """Sends SIGTERM to each descendant, and after a few seconds kills those that are left."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        running = [process for process in descendants() if process not in spared]
        _send(number, running)
        psutil.wait_procs(running, _SECONDS_TO_CLOSE)


def stop_on_signals() -> None:
    """Makes SIGTERM and SIGINT reach all descendants, and then interrupt this process. Snakemake
    would wait for its running jobs, which can take hours."""

    def stop(*_: object) -> None:
        for number in STOP_SIGNALS:  # a second one would interrupt the cleaning up
            signal.signal(number, lambda *_: None)
        _send(signal.SIGTERM, descendants())
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        signal.signal(number, stop)


def signal_name(number: int) -> str:
    """Returns a signal's name and meaning, as in "SIGSEGV (Segmentation fault)"."""
    names = {known.value: known.name for known in signal.Signals}
    return f"{names.get(number, f'signal {number}')} ({signal.strsignal(number)})"


def _send(number: int, processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
