"""A job runs in a worker process, under a supervisor that runs none of the user's code.

So however the worker ends, the supervisor can say why, and can end what it has left running.
"""

import os
import select
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from lesion.pipeline.engine.launch.worker import main
from lesion.pipeline.job import Job
from lesion.pipeline.stopping import (
    STOP_SIGNALS,
    end_descendants,
    signal_name,
    stop_on_signals,
)

# A worker's own exit codes. They are not 0 and 1, with which a user's code may exit half way.
_DONE, _FAILED = 90, 91
_STACK_LINES = 6  # of a crash's stack, to show in its message


def work(job: Job, log: str) -> NoReturn:
    """Runs the job in this process, and exits without waiting for any thread."""
    code = 1
    try:
        stop_on_signals()
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
        code = _FAILED if main(job, log) else _DONE
        with suppress(OSError):
            sys.stdout.flush()
    finally:
        os._exit(code)


def supervise(worker: int, job: Job, log: str, client: socket.socket | None = None) -> int:
    """Waits for the worker with that process id, and returns the job's exit status.

    A signal ends the job early, and so does the closing of the `client`'s connection.
    """
    code = _wait_for(worker, client)
    if _has_children():
        end_descendants()
    if code not in (_DONE, _FAILED):
        with suppress(OSError):  # the terminal may be gone
            sys.stderr.write(f"{job.label}: error: {_early_end(code, Path(log))}\n")
    return 0 if code == _DONE else 1


def _wait_for(worker: int, client: socket.socket | None) -> int:
    """Returns the worker's exit code. Signals are read from a pipe and raise nothing, since a stop
    brings several, and an exception from a late one would skip the cleaning up."""
    signals, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (*STOP_SIGNALS, signal.SIGCHLD):
        signal.signal(number, lambda *_: None)
    watched = [signals] if client is None else [signals, client.fileno()]
    while True:
        ended, status = os.waitpid(worker, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
        ready, _, _ = select.select(watched, [], [])
        if ready != [signals] or os.read(signals, 1)[0] in STOP_SIGNALS:
            return _FAILED


def _has_children() -> bool:
    """Whether this process has any child, which is much quicker than listing them."""
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _early_end(code: int, log: Path) -> str:
    """Says why a worker ended with that exit code, which is negative for a signal."""
    if code >= 0:
        return f"The job ended early: its code called os._exit or exit(), with status {code}."
    cause = f"The job was ended by {signal_name(-code)}"
    if -code == signal.SIGKILL:
        return f"{cause}, perhaps for lack of memory."
    # After a crash, faulthandler has written the stack of each thread to the log.
    crashed = log.read_text(errors="replace").partition("Current thread")[2]
    stack = [line for line in crashed.splitlines() if line.startswith("  File")]
    return "\n".join([f"{cause}; see {log}.", *stack[:_STACK_LINES]])
