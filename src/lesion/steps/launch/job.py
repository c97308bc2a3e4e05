"""Runs one job: takes its lock, calls its step, and publishes the outputs."""

import importlib
import io
import os
import resource
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from lesion.errors import LesionError, described
from lesion.parts import extend_import_path
from lesion.provenance.files import storage_errors
from lesion.provenance.job import Job
from lesion.provenance.receipts import causes, receipt_matches
from lesion.provenance.usage import Recorder
from lesion.provenance.workspace import Workspace, exclusively, forced_marker
from lesion.steps.context import Context
from lesion.steps.launch.machine import keep_freed_memory, use_device

_SECONDS_BETWEEN_UPDATES = 3


class Voice:
    """Writes everything to the job's log, and shows progress on the terminal now and then."""

    def __init__(self, job: Job, log: BinaryIO) -> None:
        self._job, self._log = job, log
        self._started = self._shown = time.monotonic()

    def say(self, text: str) -> None:
        self.record(text)
        self._shown = time.monotonic()
        try:
            sys.stderr.write(f"{self._job.label}: {text}\n")  # one write, so lines do not mingle
        except OSError:  # the terminal is gone, but the work is worth finishing
            sys.stderr = io.StringIO()

    def tell(self, text: str) -> None:
        due = time.monotonic() - self._shown >= _SECONDS_BETWEEN_UPDATES
        (self.say if due else self.record)(text)

    def record(self, text: str) -> None:
        with suppress(OSError):  # a full disk is the job's to report
            self._log.write(f"{time.monotonic() - self._started:7.1f} s  {text}\n".encode())


def run_job(job: Job, voice: Voice) -> None:
    with exclusively(job, lambda: voice.say("waiting for an earlier copy of this job")):
        prepare(job)
        if not forced_marker(job).exists() and receipt_matches(job):
            voice.say("already current")
            return
        job = replace(job, device=use_device(job.device))
        workspace = Workspace(job, causes(job))
        if workspace.recover():
            voice.say("done (by an earlier copy of this job)")
            return
        inputs = {name: Path(path) for name, path in job.inputs.items()}
        outputs = {name: workspace.output(name) for name in job.outputs}
        recorder = recorder_for(job, workspace.journal)
        with recorder.recording(job.settings.get("inputs", [])):
            step = importlib.import_module(f"lesion.steps.{job.rule}")
            voice.record(f"started ({time.process_time():.2f} s of CPU)")
            step.run(Context(job.settings, inputs, outputs, voice.tell))
        workspace.publish(recorder.uses())
        forced_marker(job).unlink(missing_ok=True)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
        voice.say(f"done ({time.process_time():.1f} s of CPU, {megabytes:,.0f} MB)")


def prepare(job: Job) -> None:
    extend_import_path(job.import_path)
    keep_freed_memory()
    for driver in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER"):  # pygame draws, but needs no screen
        os.environ.setdefault(driver, "dummy")


def recorder_for(job: Job, journal: Path | None = None) -> Recorder:
    """The workflow's own files are the job's inputs, or are reached through their hashes."""
    preset = job.name.partition("/")[0]
    own = [f"{top}/{preset}" for top in ("results", "reports", "logs")]
    return Recorder([*own, *job.inputs.values()], journal)


def main(job: Job, log_path: str) -> int:
    """Returns the exit status."""
    with Path(log_path).open("wb", buffering=0) as log:
        voice = Voice(job, log)
        try:
            with storage_errors():
                run_job(job, voice)
        except KeyboardInterrupt:
            return 130
        except LesionError as error:
            voice.say(f"error: {error}")
            return 1
        except (Exception, SystemExit) as error:  # whatever its code, an exit is no result
            voice.record(traceback.format_exc())
            voice.say(f"error: {described(error)}; the traceback is in {log_path}.")
            return 1
    return 0
