"""All that lesion takes from Snakemake beyond its documented language.

pyproject.toml bounds Snakemake's version to those with which this has been tested. Apart from
`is_main` and `source`, nothing here is known until the DAG is being built.
"""

from typing import Any


class Internals:
    """A narrow view of Snakemake's `workflow` object."""

    def __init__(self, workflow: Any) -> None:
        self._workflow, self._folder = workflow, workflow.current_basedir

    def source(self, path: str) -> Any:
        """A file of the workflow, as `report` needs it when an input function calls it."""
        return self._folder.join(path)

    @property
    def is_main(self) -> bool:
        """False in a cluster's job, which reads the Snakefile again."""
        return bool(self._workflow.is_main_process)

    @property
    def is_run(self) -> bool:
        """A dry or a real one; not a graph, a summary or a lint."""
        return self.is_main and self._workflow.executor_plugin is not None

    @property
    def is_real(self) -> bool:
        return self.is_run and not self._workflow.dryrun

    @property
    def is_local(self) -> bool:
        return bool(self._workflow.local_exec)

    def forced(self) -> tuple[set[str], set[str]]:
        """The rules and the files that `--forceall`, `--force` and `-R` name."""
        dag = self._workflow.dag
        return {rule.name for rule in dag.forcerules}, set(map(str, dag.forcefiles))

    def force(self, file: str) -> None:
        """Runs the job that makes it, if the targets need that. `-R` would make it a target too."""
        self._workflow.dag.forcefiles.add(file)

    def offer(self, resource: str, amount: int) -> None:
        """As `--resources` does, unless the user has."""
        if resource not in self._workflow.global_resources:
            self._workflow.register_resource(resource, amount)

    def lift_rate_limit(self) -> None:
        """With a limit, which no flag turns off, each finished job leaves a timer that makes the
        scheduler go over all waiting jobs every second. Call it from `onstart`."""
        self._workflow.scheduler.job_rate_limiter = None
