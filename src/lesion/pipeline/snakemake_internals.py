"""All that lesion takes from Snakemake beyond its documented language.

pyproject.toml bounds Snakemake's version to those with which this has been tested. Apart from
`is_main` and `source`, nothing here is known until the DAG is being built.
"""

from collections.abc import Collection
from typing import Any


class Internals:
    """A narrow view of Snakemake's `workflow` object."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._folder = workflow.current_basedir

    def source(self, path: str) -> Any:
        """Returns a file of the workflow, as `report` needs it when an input function calls it."""
        return self._folder.join(path)

    @property
    def is_main(self) -> bool:
        """Whether this is the process that the user started. A cluster's job reads the Snakefile
        again."""
        return bool(self._workflow.is_main_process)

    @property
    def is_run(self) -> bool:
        """Whether this is a dry or a real run, and not a graph, a summary or a lint."""
        return self.is_main and self._workflow.executor_plugin is not None

    @property
    def is_real(self) -> bool:
        """Whether jobs will really be run."""
        return self.is_run and not self._workflow.dryrun

    @property
    def is_local(self) -> bool:
        """Whether jobs run on this machine, and not on a cluster."""
        return bool(self._workflow.local_exec)

    def forced(self) -> tuple[set[str], set[str]]:
        """Returns the rules and the files that `--forceall`, `--force` and `-R` name."""
        dag = self._workflow.dag
        return {rule.name for rule in dag.forcerules}, set(map(str, dag.forcefiles))

    def makes_any(self, files: Collection[str]) -> bool:
        """Whether some rule has one of these files among its outputs."""
        return any(rule.is_producer(file) for rule in self._workflow.rules for file in files)

    def force(self, file: str) -> None:
        """Runs the job that makes the file, if the targets need it. `-R` would make it a target
        too."""
        self._workflow.dag.forcefiles.add(file)

    def offer(self, resource: str, amount: int) -> None:
        """Provides a resource as `--resources` does, unless the user has done so."""
        if resource not in self._workflow.global_resources:
            self._workflow.register_resource(resource, amount)

    def lift_rate_limit(self) -> None:
        """Removes the limit on jobs a second, which no flag turns off. With it, each finished job
        leaves a timer that makes the scheduler go over all waiting jobs every second. Call this
        from `onstart`."""
        self._workflow.scheduler.job_rate_limiter = None
