"""The graph of jobs, and which of them are current."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from lesion.provenance.files import file_hash
from lesion.provenance.fingerprint import Fingerprints
from lesion.provenance.job import Job
from lesion.provenance.receipts import receipt_matches


class Graph:
    """Jobs are added in order, each after those that it reads from."""

    def __init__(self) -> None:
        self.jobs: dict[str, Job] = {}
        self._producers: dict[str, Job] = {}
        self._fingerprints = Fingerprints()
        self._hash = cache(file_hash)
        self._current: dict[str, bool] = {}

    def add(
        self,
        rule: str,
        name: str,
        *,
        settings: dict[str, Any],
        inputs: dict[str, str],
        outputs: dict[str, str],
        receipt: str,
        modules: Iterable[str] = (),
        import_path: Iterable[str] = (),
        device: str = "cpu",
    ) -> Job:
        """`modules` are those that the step imports by name, which no import statement shows."""
        roots = [f"lesion.steps.{rule}", *modules]
        sources, libraries = self._fingerprints.of(roots), self._fingerprints.libraries(roots)
        code = {
            module: {"path": str(source.path), "file": source.file_hash, "tree": source.tree_hash}
            for module, source in sources.items()
        }
        job = Job(
            rule,
            name,
            settings,
            inputs,
            outputs,
            receipt,
            code,
            libraries,
            list(import_path),
            device,
        )
        self.jobs[job.label] = job
        self._producers |= dict.fromkeys([receipt, *outputs.values()], job)
        return job

    def producer(self, path: str) -> Job | None:
        return self._producers.get(path)

    def before(self, job: Job) -> list[Job]:
        found = filter(None, map(self.producer, job.inputs.values()))
        return list({earlier.label: earlier for earlier in found}.values())

    def is_current(self, job: Job) -> bool:
        """Its receipt matches, and so do those of all jobs before it."""
        if job.label not in self._current:
            upstream = all(self.is_current(earlier) for earlier in self.before(job))
            self._current[job.label] = upstream and receipt_matches(job, self._hash)
        return self._current[job.label]

    def rule_edges(self) -> dict[str, list[str]]:
        """For each rule, the rules that it reads from."""
        edges: dict[str, dict[str, None]] = {}
        for job in self.jobs.values():
            edges.setdefault(job.rule, {}).update({one.rule: None for one in self.before(job)})
        return {rule: list(earlier) for rule, earlier in edges.items()}
