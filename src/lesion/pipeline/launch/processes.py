"""Starts the processes in which jobs run, set up so that they give the same bytes."""

import atexit
import faulthandler
import multiprocessing
import os
import shutil
import socket
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import forkserver
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any, TypeVar
from unittest.mock import patch

import numpy as np

from lesion.errors import LesionError, blaming_users_code
from lesion.pipeline.launch.stopping import stop_on_signals
from lesion.tasks.instances import closing_envs

# Sums split over threads round differently, and results must not depend on `--cores`.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}
# Elsewhere than on Linux, system libraries do not survive a fork.
_START_METHOD = "forkserver" if sys.platform == "linux" else "spawn"
EARLY_SERVER = "LESION_EARLY_SERVER"
"""Names a server that Snakemake's caller has started, so that it imports in the meantime."""
Result = TypeVar("Result")


def job_environment(pin_instructions: bool) -> dict[str, str]:
    """To be set before Python starts. The hash seed fixes the order of a set of strings."""
    variables = {**_ONE_THREAD, "PYTHONHASHSEED": "0"}
    # NumPy's names for these depend on its version, so it is asked for them.
    simd = np.show_config(mode="dicts")["SIMD Extensions"]
    found = [*simd.get("baseline", []), *simd.get("found", [])]
    if not pin_instructions or not {"AVX2", "X86_V3"} & set(found):
        return variables
    optional = [*simd.get("found", []), *simd.get("not found", [])]
    wider = sorted(name for name in optional if name.startswith(("AVX512", "X86_V4")))
    return {**variables, **_AVX2, "NPY_DISABLE_CPU_FEATURES": " ".join(wider)}


def start_server(local: bool, environment: dict[str, str]) -> None:
    """Names a server to this process's jobs. Without one, each job starts its own process."""
    os.environ.pop("LESION_SERVER", None)
    early = os.environ.pop(EARLY_SERVER, None)
    if local and (address := early or spawn_server(environment)):
        os.environ["LESION_SERVER"] = address


def spawn_server(environment: dict[str, str], *rules: str) -> str | None:
    """The address of a server that lives as long as this process, and gets ready for `rules`."""
    if _START_METHOD == "spawn" or os.environ.get("LESION_FORK") == "0":
        return None
    folder = tempfile.mkdtemp(prefix="lesion-")  # only this user can reach a socket in it
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    address = str(Path(folder, "server"))
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(address)
        except OSError:  # such as a path too long for a socket
            return None
        listener.listen(socket.SOMAXCONN)
        descriptor, variables = listener.fileno(), {**os.environ, **environment}
        command = [sys.executable, "-P", "-m", "lesion.pipeline.launch.server", str(descriptor)]
        server = Popen([*command, *rules], stdin=PIPE, pass_fds=[descriptor], env=variables)
    atexit.register(_end, server)
    return address


def _end(server: Popen[bytes]) -> None:
    """Waited for, so that its CPU time counts as the workflow's."""
    server.kill()
    server.wait()


def start_pinned(pin_instructions: bool) -> None:
    """Starts the process that the others are forked from, unless it is running."""
    stop_on_signals()
    variables = {**job_environment(pin_instructions), "PYTHONDONTWRITEBYTECODE": "1"}
    if _START_METHOD == "spawn":
        os.environ.update(variables)
        return
    forkserver.set_forkserver_preload(["torch"])
    with patch.dict(os.environ, variables):
        forkserver.ensure_running()


def run_pinned(function: Callable[..., Result], *arguments: Any) -> Result:
    """Calls it in a process that is set up as `start_pinned` says. Several threads may do so."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(_START_METHOD)) as pool:
        try:
            return pool.submit(_call, function, *arguments).result()
        except BrokenProcessPool:
            raise LesionError("the process that played the episodes was killed.") from None


def _call(function: Callable[..., Result], *arguments: Any) -> Result:
    faulthandler.enable()
    try:
        with blaming_users_code(), closing_envs(last=True):
            return function(*arguments)
    except LesionError as error:  # a subclass may not survive pickling
        raise LesionError(str(error)) from None
