"""Tells Snakemake which jobs are stale.

Snakemake judges by modification times, which a clone, a pull or a `touch` upsets.
So receipts decide, and the times are made to agree: a current job's inputs are
`ancient`, and a stale job gets one more input that is newer than its outputs.
"""

import atexit
import os
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from snakemake.io import ancient

from lesion.errors import LesionError
from lesion.plan.devices import gpu_count
from lesion.plan.project import Plan
from lesion.plan.warm import start_server
from lesion.provenance import fingerprint
from lesion.provenance.files import data_hash, file_hash, write_atomically
from lesion.provenance.fingerprint import Fingerprints
from lesion.provenance.job import Job
from lesion.provenance.lock import SCRATCH, lock_project
from lesion.provenance.receipts import receipt_matches

_CLIENT = Path(__file__).parents[1] / "steps" / "launch" / "client.py"
_WILDCARDS = ("preset", "study", "split", "agent", "run")
_CLOCK_SLACK = 2  # seconds; some file systems keep times no finer


class Flow:
    """What the Snakefile and its rules ask of the plan."""

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._workflow = workflow
        fingerprints = Fingerprints(SCRATCH / f"parsed-{file_hash(Path(fingerprint.__file__))[:8]}")
        try:
            self.plan = Plan(dict(config), fingerprints)
        except LesionError as error:
            _stop(str(error))
        fingerprints.save()
        self.preset, self.suffix = self.plan.preset, self.plan.suffix
        self.step = [sys.executable, "-I", "-S", str(_CLIENT)]
        on_gpu = any(job.device != "cpu" for job in self.plan.graph.jobs.values())
        if on_gpu and workflow.local_exec and "gpu" not in workflow.global_resources:
            workflow.register_resource("gpu", max(1, gpu_count()))

    def inputs(self, rule: str) -> Callable[[Any], list[Any]]:
        def function(wildcards: Any) -> list[Any]:
            job = self._job(rule, wildcards)
            paths = list(dict.fromkeys(map(self._declared, job.inputs.values())))
            if not self._workflow.is_main_process:
                return paths
            if self.plan.graph.is_current(job):
                return [ancient(path) for path in paths]
            self._backdate(job)
            return [*paths, str(self._trigger)]

        return function

    def ticket(self, rule: str) -> Callable[[Any], str]:
        """The file that tells a job's process what to do, as it was planned."""

        def function(wildcards: Any) -> str:
            if self._workflow.dryrun:
                return "ticket"
            job = self._job(rule, wildcards)
            content = replace(job, device=_device(job)).to_json()
            path = SCRATCH / "jobs" / f"{data_hash(content.decode())[:24]}.json"
            if not path.exists():
                write_atomically(path, content)
            return str(path)

        return function

    def gpus(self, rule: str) -> Callable[[Any], int]:
        """A job's share of the resource `gpu`."""

        def function(wildcards: Any) -> int:
            return int(_device(self._job(rule, wildcards)) == "cuda")

        return function

    def results(self, wildcards: Any) -> list[str]:
        """The last files of each study under `results/`."""
        ends = [job for jobs in self.plan.studies for job in (jobs.claims, jobs.selection)]
        return [job.receipt for job in ends]

    def report(self, wildcards: Any) -> str:
        # At exit, because a run with nothing to do skips `onsuccess`.
        atexit.unregister(self._announce)
        atexit.register(self._announce)
        return self.plan.pdf.outputs["pdf"]

    def figures(self, wildcards: Any) -> list[str]:
        """For `snakemake --report`. Which figures there are is known only once they are drawn."""
        if not self.plan.graph.is_current(self.plan.pdf):
            return []
        folders = (Path(jobs.figures.outputs["figures"]) for jobs in self.plan.studies)
        return [str(path) for folder in folders for path in sorted(folder.glob("*.svg"))]

    def start(self) -> None:
        """Called once before the first job."""
        try:
            self._lock = lock_project()
            self._check_devices()
        except LesionError as error:
            atexit.unregister(self._announce)
            _stop(str(error))
        self._guard_training()
        self._warn_if_not_pulled()
        self._warn_about_agents()
        # A cluster's job inherits the environment, and must not find a server in it.
        start_server(self._workflow.local_exec)

    def _guard_training(self) -> None:
        """When a cluster's job fails, Snakemake deletes the receipt of the training before it."""
        for job in (job for jobs in self.plan.studies for job in jobs.training.values()):
            if (path := Path(job.receipt).absolute()).exists():
                atexit.register(_put_back, path, path.read_bytes())

    def _check_devices(self) -> None:
        """A cluster's GPUs are not the submitting machine's, so there each job checks."""
        graph = self.plan.graph
        wanted = {job.device for job in graph.jobs.values() if not graph.is_current(job)}
        if "cuda" in wanted and self._workflow.local_exec and not gpu_count():
            raise LesionError(
                "device is cuda, but torch finds no GPU here. Set it to auto or cpu, as with "
                "--config device=cpu; or install a build of torch with CUDA."
            )

    def _job(self, rule: str, wildcards: Any) -> Job:
        name = "/".join(wildcards[key] for key in _WILDCARDS if key in wildcards.keys())  # noqa: SIM118
        if f"{rule} {name}" not in self.plan.graph.jobs:
            _stop(f"the configured studies have no job '{rule} {name}'.")
        return self.plan.graph.jobs[f"{rule} {name}"]

    def _declared(self, path: str) -> str:
        """Snakemake would delete a declared folder before its job, so its receipt stands in."""
        producer = self.plan.graph.producer(path)
        return producer.receipt if producer and not Path(path).suffix else path

    @cached_property
    def _trigger(self) -> Path:
        """New in name and content each time, or Snakemake would know its checksum."""
        path = SCRATCH / "triggers" / uuid.uuid4().hex
        write_atomically(path, path.name.encode())
        atexit.register(path.unlink, missing_ok=True)
        return path

    def _backdate(self, job: Job) -> None:
        earlier = min(time.time(), self._trigger.stat().st_mtime) - _CLOCK_SLACK
        for path in map(Path, (job.receipt, *job.outputs.values())):
            if path.is_file() and path.stat().st_mtime > earlier:
                os.utime(path, (earlier, earlier))

    def _announce(self) -> None:
        executed = self._workflow.executor_plugin is not None and not self._workflow.dryrun
        if executed and self._workflow.is_main_process:
            graph = self.plan.graph
            if all(graph.is_current(job) or receipt_matches(job) for job in graph.jobs.values()):
                print(self.plan.pdf.outputs["pdf"], flush=True)

    def _warn_about_agents(self) -> None:
        """Only about those that are to be examined now."""
        warnings = (
            jobs.checked.warnings.get(run.partition("/")[0])
            for jobs in self.plan.studies
            for run, job in jobs.experiments.items()
            if not self.plan.graph.is_current(job)
        )
        for warning in dict.fromkeys(filter(None, warnings)):
            print(f"warning: {warning}", file=sys.stderr)

    def _warn_if_not_pulled(self) -> None:
        lock, config = Path("dvc.lock"), sorted(Path(".dvc").glob("config*"))
        if not (lock.exists() and any("remote " in path.read_text() for path in config)):
            return
        for folder in (f"results/{jobs.name}" for jobs in self.plan.studies):
            if f"path: {folder}\n" in lock.read_text() and not Path(folder, "receipts").exists():
                print(
                    f"warning: dvc.lock pins {folder}, but it is not here, so it is being "
                    "computed again. To reuse it, stop now and run `dvc pull`.",
                    file=sys.stderr,
                )


def _device(job: Job) -> str:
    """Settled here, so that a job never takes a GPU that it has not asked for."""
    return job.device if job.device != "auto" else "cuda" if gpu_count() else "cpu"


def _put_back(path: Path, content: bytes) -> None:
    if not path.exists():
        with suppress(OSError):
            write_atomically(path, content)


def _stop(message: str) -> NoReturn:
    print(f"error: {message}", file=sys.stderr)
    raise SystemExit(2)
