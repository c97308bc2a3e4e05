"""What the Snakefile and its rules ask of the plan.

Snakemake judges by modification times, which a clone, a pull or a `touch` upsets. So receipts
decide what is stale: a stale job is forced, and a current one's inputs are `ancient`.
"""

import atexit
import faulthandler
import gc
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from snakemake.io import ancient, report

from lesion import files
from lesion.errors import LesionError
from lesion.files import exit_on_error
from lesion.pipeline import dvc, progress
from lesion.pipeline.checks.footprint import check_memory
from lesion.pipeline.engine import Launcher, Retraining
from lesion.pipeline.job import TRAINING, Job
from lesion.pipeline.machine import gpu_count, machine_memory
from lesion.pipeline.plan import Plan
from lesion.pipeline.snakemake_internals import Internals
from lesion.pipeline.stopping import stop_on_signals

_AUTO = "LESION_AUTO_DEVICE"
Function = Callable[[Any], Any]
"""Of a job's wildcards."""


class Flow:
    """The `flow` of the rules. Most methods return an input or a params function."""

    def __init__(self, workflow: Any, config: Mapping[str, object]) -> None:
        self._snakemake = Internals(workflow)
        faulthandler.enable()  # planning makes the user's environments
        sys.dont_write_bytecode = True  # planning imports users' modules, and is to change nothing
        with exit_on_error(), _without_collecting():
            files.check_writable()  # before Snakemake does, with a traceback for each line it logs
            self.plan = Plan(dict(config))
        self.preset, self._graph = self.plan.preset, self.plan.graph
        self._retraining = Retraining(self._graph, self.preset)
        self._launcher = Launcher(self.plan.pin_instructions)
        self._target, self._told = "results/", set[str]()
        self._joined: dict[str, Job | None] = {}
        self._scheduled: dict[str, Job] = {}

    def made(self, pattern: str) -> Function:
        """Snakemake would delete a declared folder before its job, so its receipt stands in."""

        def function(wildcards: Any) -> list[Any]:
            paths = self._graph.made(pattern, dict(wildcards.items())).values()
            return [self._declared(path) for path in paths]

        return function

    def outside(self, rule: str) -> Function:
        """Snakemake asks this of each job that the targets need, so a stale one is forced here."""

        def function(wildcards: Any) -> list[Any]:
            job = self._job(rule, wildcards)
            paths = [path for path in job.inputs.values() if not self._graph.producer(path)]
            paths += job.settings.get("inputs", [])
            if not self._is_due(job):
                return list(map(ancient, paths))
            self._schedule(job)
            earlier = self._due_before(job) if self._snakemake.is_run else None
            return [*paths, earlier.receipt] if earlier else paths

        return function

    def step(self, rule: str) -> Function:
        """Gives the words of a job's shell command."""

        def function(wildcards: Any) -> list[str]:
            job = self._job(rule, wildcards)
            will_run = self._snakemake.is_real or not self._snakemake.is_main
            if will_run:
                job = replace(job, device=self._device(job))
            with exit_on_error():
                return self._launcher.command(job, will_run)

        return function

    def gpus(self, rule: str) -> Function:
        """A job's share of the resource `gpu`."""
        return lambda wildcards: int(self._device(self._job(rule, wildcards)) == "cuda")

    def simulators(self, wildcards: Any) -> int:
        """A job's share of the resource `simulator`, of which there is one."""
        (own,) = (one for one in self.plan.studies if one.checked.name == wildcards.study)
        return int(own.checked.study.task.instances is not None)

    def per_attempt(self, first: int, growth: int = 2) -> Callable[..., int]:
        """A resource that grows each time a cluster tries a job again."""
        return lambda wildcards, attempt: first * growth ** (attempt - 1)

    def suffixed(self, pattern: str) -> str:
        return pattern.replace("{suffix}", self.plan.suffix)

    def results(self, wildcards: Any) -> list[str]:
        """The last files of each study under `results/`."""
        ends = [job for jobs in self.plan.studies for job in (jobs.claims, jobs.selection)]
        return [job.receipt for job in ends]

    def published(self, wildcards: Any) -> list[Any]:
        """The PDF; and for `snakemake --report` the figures, once it is known which there are."""
        self._target = "reports/"
        # At exit, because a run with nothing to do skips `onsuccess`.
        atexit.unregister(self._announce)
        atexit.register(self._announce)
        drawn = not self._snakemake.is_run and self._graph.is_current(self.plan.pdf)
        folders = [Path(jobs.figures.outputs["figures"]) for jobs in self.plan.studies if drawn]
        figures = [path for folder in folders for path in sorted(folder.glob("*.svg"))]
        return [self.plan.pdf.outputs["pdf"], *map(self._captioned, figures)]

    def start(self) -> None:
        """Called once before the first job."""
        atexit.unregister(self._announce)
        with exit_on_error():
            self._lock = files.lock_project()
            self._check_devices()
            self._check_memory()
            forced = [job for job in self._training() if job.label in self._forced]
            self._launcher.prepare(self._graph, self.preset, self._scheduled.values(), forced)
        if self._target == "reports/":
            atexit.register(self._announce)
        self._guard_training()
        stop_on_signals()
        dvc.end_with_dvc()
        self._warn()
        if os.environ.pop(progress.WANTED, None):
            print(progress.announcement(self._scheduled.values()), file=sys.stderr)
        if self._snakemake.is_local:
            self._snakemake.lift_rate_limit()
        self._launcher.start_server(self._snakemake.is_local)

    @cached_property
    def _forced(self) -> set[str]:
        """The jobs that the user forces, and all that follow from them.

        Each stage of DVC forces its own part, or the report's would train everything again.
        """
        (rules, paths), by_dvc = self._snakemake.forced(), dvc.is_forcing()
        forced: set[str] = set()
        for job in self._graph.jobs.values():
            named = job.rule in rules or not paths.isdisjoint([job.receipt, *job.outputs.values()])
            follows = forced and any(one.label in forced for one in self._graph.before(job))
            if named or follows or (by_dvc and job.receipt.startswith(self._target)):
                forced.add(job.label)
        return forced

    def _is_due(self, job: Job) -> bool:
        return self._snakemake.is_main and (
            job.label in self._forced or not self._graph.is_current(job)
        )

    def _due_before(self, job: Job) -> Job | None:
        """Snakemake ignores the forcing of a job that comes after another that runs, unless an
        input that is not `ancient` joins the two. This is such a job, to be joined to."""
        if job.label not in self._joined:
            before = self._graph.before(job)
            further = filter(None, map(self._due_before, before))
            self._joined[job.label] = next(chain(filter(self._is_due, before), further), None)
        return self._joined[job.label]

    def _schedule(self, job: Job) -> None:
        self._snakemake.force(job.receipt)
        if not self._snakemake.is_run:
            return
        self._scheduled[job.label] = job
        if self._snakemake.is_local and self._device(job) == "cuda":
            self._snakemake.offer("gpu", max(1, gpu_count()))
        if any(one.checked.study.task.instances for one in self.plan.studies):
            self._snakemake.offer("simulator", 1)
        if job.rule in TRAINING and (agent := job.name.rpartition("/")[0]) not in self._told:
            self._told.add(agent)
            self._say_why(agent)

    def _say_why(self, agent: str) -> None:
        seeds: dict[tuple[str, str], list[str]] = {}
        runs = (one for one in self._training() if one.rule == "train")
        for job in (one for one in runs if one.name.startswith(f"{agent}/")):
            if outlook := self._outlook(job):
                seeds.setdefault(outlook, []).append(job.name.rpartition("/")[2])
        for (action, cause), own in seeds.items():
            named = f"{'runs' if len(own) > 1 else 'run'} {', '.join(own)}"
            print(f"will {action} {agent}, {named}: {cause}", file=sys.stderr)

    def _outlook(self, job: Job) -> tuple[str, str] | None:
        """What will become of a run that was trained before, and why."""
        if job.label in self._forced and Path(job.receipt).exists():
            return "retrain", "it is forced."
        if self._graph.is_current(job):
            return None
        if self._retraining.restorable(job):
            return "restore", "the same training was done before."
        cause = self._retraining.cause(job)
        return ("retrain", cause) if cause else None

    def _training(self) -> Iterator[Job]:
        return (job for job in self._graph.jobs.values() if job.rule in TRAINING)

    def _device(self, job: Job) -> str:
        """`auto` is settled where the workflow starts, and a cluster's jobs inherit that, so that
        none takes a GPU that it has not asked for."""
        if job.device != "auto":
            return job.device
        if self._snakemake.is_main:
            os.environ[_AUTO] = "cuda" if gpu_count() else "cpu"
        return os.environ.get(_AUTO, "cpu")

    def _guard_training(self) -> None:
        """When a cluster's job fails, Snakemake deletes the receipt of the training before it."""
        for job in self._training():
            for path in map(Path, [job.receipt, *job.outputs.values()]):
                if path.is_file():
                    atexit.register(_put_back, path.absolute(), path.read_bytes())

    def _check_devices(self) -> None:
        """A cluster's GPUs are not the submitting machine's, so there each job checks."""
        wanted = {j.device for j in self._graph.jobs.values() if not self._graph.is_current(j)}
        if "cuda" in wanted and self._snakemake.is_local and not gpu_count():
            raise LesionError(
                "device is cuda, but torch finds no GPU here. Set it to auto or cpu, as with "
                "--config device=cpu; or install a build of torch with CUDA."
            )

    def _check_memory(self) -> None:
        """Of training that is due, unless a cluster's nodes are to do it."""
        for jobs in self.plan.studies if self._snakemake.is_local else ():
            due = (run for run, job in jobs.training.items() if not self._graph.is_current(job))
            agents = list(dict.fromkeys(run.partition("/")[0] for run in due))
            check_memory(jobs.checked, agents, machine_memory())

    def _declared(self, path: str) -> Any:
        job = self._graph.producer(path)
        assert job
        declared = path if Path(path).suffix else job.receipt
        return declared if self._is_due(job) else ancient(declared)

    def _job(self, rule: str, wildcards: Any) -> Job:
        with exit_on_error():
            return self._graph.job_of(rule, dict(wildcards.items()))

    def _announce(self) -> None:
        """Prints the PDF's path, if the run has brought everything up to date."""
        if self._snakemake.is_real and self._graph.has_finished():
            print(self.plan.pdf.outputs["pdf"], flush=True)

    def _warn(self) -> None:
        """Prints the warnings about the agents and the tasks that are to be examined now."""
        warnings = []
        for jobs in self.plan.studies:
            for run, control in jobs.controls.items():
                if not self._graph.is_current(control):
                    warnings.append(jobs.checked.warnings.get(run.partition("/")[0]))
        for jobs in self.plan.studies:
            if not self._graph.is_current(jobs.statistics):
                warnings.append(jobs.checked.warnings.get(""))
        for jobs in self.plan.studies:
            if dvc.could_pull(f"results/{jobs.name}"):
                warnings.append(
                    f"dvc.lock pins results/{jobs.name}, but it is not here, so it is being "
                    "computed again. To reuse it, stop now and run `dvc pull`."
                )
        for warning in dict.fromkeys(filter(None, warnings)):
            print(f"warning: {warning}", file=sys.stderr)

    def _captioned(self, figure: Path) -> Any:
        caption = self._snakemake.source("captions/figure.rst")
        labels = {"result": f"figure: {figure.stem}"}
        return report(str(figure), caption=caption, category=figure.parent.name, labels=labels)


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Planning imports large libraries. Their objects live to the end, so the garbage collector
    would go over them again and again in vain."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _put_back(path: Path, content: bytes) -> None:
    if not path.exists():
        with suppress(OSError):
            files.write_atomically(path, content)
