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

    def __init__(self, fingerprints: Fingerprints | None = None) -> None:
        self.jobs: dict[str, Job] = {}
        self._producers: dict[str, Job] = {}
        self._fingerprints = fingerprints or Fingerprints()
        self._code = cache(self._code_of)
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
        code, libraries = self._code(frozenset([f"lesion.steps.{rule}", *modules]))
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

    def _code_of(self, roots: frozenset[str]) -> tuple[dict[str, dict[str, str]], list[str]]:
        code = {
            module: {"path": str(source.path), "file": source.file_hash, "tree": source.tree_hash}
            for module, source in self._fingerprints.of(roots).items()
        }
        return code, self._fingerprints.libraries(list(roots))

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
