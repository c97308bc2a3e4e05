"""Runs a function in a new process that is set up as a job's is, so that it plays as a job did."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import forkserver
from typing import Any, TypeVar
from unittest.mock import patch

from lesion.errors import LesionError, blaming_users_code
from lesion.plan.pinning import job_environment

Result = TypeVar("Result")


def start_pinned(pin_instructions: bool) -> None:
    """Starts the process that the others are forked from, unless it is running."""
    forkserver.set_forkserver_preload(["torch"])
    with patch.dict(os.environ, job_environment(pin_instructions), PYTHONDONTWRITEBYTECODE="1"):
        forkserver.ensure_running()


def run_pinned(pin_instructions: bool, function: Callable[..., Result], *arguments: Any) -> Result:
    start_pinned(pin_instructions)
    return run_started(function, *arguments)


def run_started(function: Callable[..., Result], *arguments: Any) -> Result:
    """After `start_pinned`; it may be called from several threads."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        try:
            return pool.submit(_call, function, *arguments).result()
        except BrokenProcessPool:
            raise LesionError("the process that played the episodes was killed.") from None


def _call(function: Callable[..., Result], *arguments: Any) -> Result:
    try:
        with blaming_users_code():
            return function(*arguments)
    except LesionError as error:  # a subclass may not survive pickling
        raise LesionError(str(error)) from None
