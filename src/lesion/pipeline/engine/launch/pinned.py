"""Calls a function in a process that is set up like a job's, so that it gives the same bytes."""

import faulthandler
import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import forkserver
from typing import Any, TypeVar
from unittest.mock import patch

import numpy as np

from lesion.errors import LesionError, blaming_users_code
from lesion.pipeline.stopping import stop_on_signals
from lesion.tasks.instances import closing_envs

# Sums split over threads round differently, and results must not depend on `--cores`.
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC")
_ONE_THREAD = dict.fromkeys(_THREAD_COUNTS, "1")  # the last is JAX's
# Variables that keep torch, oneDNN, MKL and OpenBLAS to AVX2 instructions.
_AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}
CAN_FORK = sys.platform == "linux"
"""Elsewhere, system libraries do not survive a fork."""
Result = TypeVar("Result")


def job_environment(pin_instructions: bool) -> dict[str, str]:
    """Returns the environment variables that make a job repeatable, to be set before Python starts.

    They allow one thread, and fix the order of a set of strings. `pin_instructions` also keeps the
    libraries to AVX2, so that CPUs with wider instructions give the same bytes.
    """
    variables = {**_ONE_THREAD, "PYTHONHASHSEED": "0"}
    # NumPy's names for these depend on its version, so it is asked for them.
    simd = np.show_config(mode="dicts")["SIMD Extensions"]
    found = [*simd.get("baseline", []), *simd.get("found", [])]
    if not pin_instructions or not {"AVX2", "X86_V3"} & set(found):
        return variables
    optional = [*simd.get("found", []), *simd.get("not found", [])]
    wider = sorted(name for name in optional if name.startswith(("AVX512", "X86_V4")))
    return {**variables, **_AVX2, "NPY_DISABLE_CPU_FEATURES": " ".join(wider)}


def start_pinned(pin_instructions: bool) -> None:
    """Starts the process that `run_pinned` forks from, unless it is running. From now on a signal
    to this process also stops all that it has started."""
    stop_on_signals()
    variables = {**job_environment(pin_instructions), "PYTHONDONTWRITEBYTECODE": "1"}
    if not CAN_FORK:
        os.environ.update(variables)
        return
    forkserver.set_forkserver_preload(["torch"])
    with patch.dict(os.environ, variables):
        forkserver.ensure_running()


def run_pinned(function: Callable[..., Result], *arguments: Any) -> Result:
    """Calls a function in a fresh process with a job's environment, and returns its result. Call
    `start_pinned` first. Several threads may call this at once."""
    context = multiprocessing.get_context("forkserver" if CAN_FORK else "spawn")
    with ProcessPoolExecutor(1, context) as pool:
        try:
            return pool.submit(_call, function, *arguments).result()
        except BrokenProcessPool:
            raise LesionError("the process that played the episodes was killed.") from None


def _call(function: Callable[..., Result], *arguments: Any) -> Result:
    """Calls the function in the child process. A user's error comes back as a plain LesionError."""
    faulthandler.enable()
    try:
        with blaming_users_code(), closing_envs(last=True):
            return function(*arguments)
    except LesionError as error:  # a subclass may not survive pickling
        raise LesionError(str(error)) from None
