"""Forks each job from one process that has imported the heavy libraries already.

Importing torch or scikit-learn takes longer than most jobs. The server imports those libraries, and
forks a server for each step, which adds lesion's code for that step alone. So a job holds, and
depends on, no code of another step. A study's own code is imported after the job's fork, so jobs
cannot affect one another. All servers end when the standard input, held by their parent, closes.
"""

import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from lesion.pipeline.engine.launch.supervisor import supervise, work
from lesion.pipeline.engine.launch.worker import preload, step_of
from lesion.pipeline.job import Job
from lesion.pipeline.stopping import adopt_orphans

# By module of `pipeline/steps/`: libraries that are slow to import, and start no thread that a
# forked child would miss. JAX does, so it is never imported here, nor is any code of a study.
_COMMON = ("gymnasium", "scipy.special", "pydantic.main", "pydantic.fields")
_PROBING = ("sklearn.linear_model", "sklearn.ensemble", "sklearn.kernel_ridge", "pandas")
_STATISTICS = ("pandas", "statsmodels.stats.proportion", "statsmodels.stats.weightstats")
_DRAWING = ("matplotlib.figure", "matplotlib.backends.backend_pdf", *_STATISTICS)
_SHARED = {
    "train": ("torch",),
    "validate": ("torch",),
    "witnesses": ("torch", "sklearn.cluster", "pandas"),
    "experiments": ("torch", *_PROBING),
    "statistics": _STATISTICS,
    "figures": _DRAWING,
    "replay": ("torch", *_DRAWING),
    "pdf": _DRAWING,
}


def _serve(listener: socket.socket, expected: list[str]) -> None:
    """Hands each client that connects to the server of its job's step. Those of the `expected`
    steps are started beforehand."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps finished jobs
    _import(_COMMON)
    preload("lesion.pipeline.specs")  # every step reads one
    channels: dict[str, socket.socket] = {}

    def start(step: str, *unwanted: socket.socket) -> None:
        _import(_SHARED.get(step, ()))
        channels[step], channel = socket.socketpair()
        with channel:
            if os.fork() == 0:
                for inherited in (listener, *unwanted, *channels.values()):
                    inherited.close()
                _serve_step(step, channel)

    for step in expected:
        start(step)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        with connection, suppress(OSError, ValueError):  # a client that was killed meanwhile
            step, _ = step_of(_job_of(json.loads(connection.makefile("rb").readline())))
            if step not in channels:
                start(step, connection)
            socket.send_fds(channels[step], [b"\0"], [connection.fileno()])


def _serve_step(step: str, channel: socket.socket) -> NoReturn:
    """Imports the step, and forks a supervisor for each client that `channel` hands over."""
    try:
        preload(f"lesion.pipeline.steps.{step}")
        gc.freeze()
        while descriptors := socket.recv_fds(channel, 1, 1)[1]:
            with socket.socket(fileno=descriptors[0]) as connection:
                if os.fork() == 0:
                    channel.close()
                    _supervise_job(connection)
    finally:
        os._exit(0)


def _job_of(spec_file: str) -> Job:
    return Job.from_json(Path(spec_file).read_bytes())


def _import(libraries: Iterable[str]) -> None:
    gc.disable()  # their objects live to the end
    for name in libraries:
        with suppress(Exception):  # the job's to report
            importlib.import_module(name)
    gc.enable()
    gc.freeze()  # or each child's collector would copy every page


def _supervise_job(connection: socket.socket) -> NoReturn:
    """Takes over the client's streams and environment, forks the job's worker, and reports the
    job's status to the client."""
    try:
        connection.send(b"\0")  # the client now sends the rest
        _, streams, _, _ = socket.recv_fds(connection, 1, 2)
        spec_file, log, folder, environment = json.loads(connection.makefile("rb").readline())
        os.chdir(folder)
        job = _job_of(spec_file)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for target, stream in enumerate(streams, start=1):
            os.dup2(stream, target)
            os.close(stream)
        os.environ.update(environment)
        adopt_orphans()
        worker = os.fork()
        if worker == 0:
            connection.close()
            work(job, log)
        connection.send(bytes([supervise(worker, job, log, connection)]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
    os._exit(0)  # nothing to save, and unloading torch is slow
