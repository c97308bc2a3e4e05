"""Forks each job from one process that has imported the heavy libraries already.

Importing torch or scikit-learn takes longer than most jobs. The server imports those libraries, and
forks a server for each rule, which adds lesion's code for that rule's step. So a job holds, and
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
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from lesion.pipeline.engine.launch.supervisor import supervise, work
from lesion.pipeline.engine.launch.worker import preload_step, step_of
from lesion.pipeline.job import Job
from lesion.pipeline.stopping import adopt_orphans

# By rule: libraries that are slow to import, and start no thread that a forked child would miss.
# JAX does start threads, so it is never imported here, nor is any code of a study.
_COMMON = ("gymnasium", "scipy.special", "pydantic.main", "pydantic.fields")
_PROBING = ("sklearn.linear_model", "sklearn.ensemble", "sklearn.kernel_ridge", "pandas")
_STATISTICS = ("pandas", "statsmodels.stats.proportion", "statsmodels.stats.weightstats")
_DRAWING = ("matplotlib.figure", *_STATISTICS)
_SHARED = {
    "pilot": ("torch",),
    "train": ("torch",),
    "validate": ("torch",),
    "over_training": ("torch", "pandas"),
    "witness": ("torch", "sklearn.cluster", "pandas"),
    "suffices": ("torch", "pandas"),
    "control": ("torch", *_PROBING),
    "experiment": ("torch", *_PROBING),
    "audit": _PROBING,
    "statistics": _STATISTICS,
    "claims": _STATISTICS,
    "figures": _DRAWING,
    "replay": ("torch", *_DRAWING),
    "pdf": _DRAWING,
}


def _serve(listener: socket.socket, rules: list[str]) -> None:
    """Hands each client that connects to the server of its job's step, after importing what `rules`
    need."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps finished jobs
    for rule in rules:
        _warm_up(rule)
    channels: dict[str, socket.socket] = {}
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        with connection, suppress(OSError, ValueError):  # a client that was killed meanwhile
            folder, spec_file = json.loads(connection.makefile("rb").readline())
            os.chdir(folder)
            job = _job_of(spec_file)
            if step_of(job) not in channels:
                _warm_up(job.rule)
                channels[step_of(job)], channel = socket.socketpair()
                with channel:
                    if os.fork() == 0:
                        for inherited in (listener, connection, *channels.values()):
                            inherited.close()
                        _serve_step(job, channel)
            socket.send_fds(channels[step_of(job)], [b"\0"], [connection.fileno()])


def _serve_step(example: Job, channel: socket.socket) -> NoReturn:
    """Imports the step of such jobs, and forks a supervisor for each client that `channel` hands
    over."""
    try:
        preload_step(example)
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


def _warm_up(rule: str) -> None:
    """Imports the libraries that the rule's jobs need."""
    for name in (*_COMMON, *_SHARED.get(rule, ())):
        with suppress(Exception):  # the job's to report
            importlib.import_module(name)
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
