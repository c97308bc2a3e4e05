"""Which finished training a run would do again, why, and whether `lesion keep` could spare it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from lesion.pipeline.engine import store
from lesion.pipeline.engine.graph import Graph
from lesion.pipeline.engine.receipts import Receipt, read_receipt
from lesion.pipeline.engine.usage import changed_uses
from lesion.pipeline.job import Job
from lesion.study.config import study_files

_MOST_NAMED = 3  # changed files or settings that a message lists
_CAUSES = {
    "receipt": "its receipt is damaged",
    "settings": "its settings changed ({})",
    "used": "{} changed",
    "input": "{} changed",
    "output": "{} is missing or damaged",
}


class Retraining:
    """Explains a graph's stale training, from the receipts of one preset."""

    def __init__(self, graph: Graph, preset: str) -> None:
        self._graph, self._preset = graph, preset

    def restorable(self, job: Job) -> Receipt | None:
        """Returns the stored training that a stale job will take in place of training again, if
        any."""
        inputs = list(self._graph.splits_of(job).values())
        for pilot in self._pilot_jobs(job):
            if self._graph.is_current(pilot):
                receipt = read_receipt(Path(pilot.receipt))
            else:
                receipt = self.restorable(pilot)
            if receipt is None:
                return None
            inputs += receipt.outputs.values()
        return store.find(job, inputs, self._stored, self._graph.hashes)

    def cause(self, job: Job) -> str | None:
        """Says why a stale run will be trained again. Returns None if it has never been trained, or
        will be restored."""
        if self.restorable(job):
            return None
        source = self.source(job)
        if source and source.job != job.label:
            _, study, agent, _ = source.name.split("/")
            cause = f"it has the settings of {study}/{agent}"
            changed = changed_uses(source.used, self._graph.hashes, job.import_path, training=True)
            if changed:
                cause += f", since when {_first_few(changed)} changed"
            return f"{cause}. To carry that over, run `lesion keep`."
        if not Path(job.receipt).exists():
            return "its receipt is missing." if Path(job.outputs["run"]).exists() else None
        by_kind = defaultdict(list)
        for kind, name in self._graph.differences(job):
            by_kind[kind].append(Path(name).name if kind == "output" else name)
        causes = [_CAUSES[kind].format(_first_few(names)) for kind, names in by_kind.items()]
        cause = "; ".join(causes) or "its pilots are out of date"
        if source:
            return f"{cause}. If that was only a refactor, stop and run `lesion keep`."
        return f"{cause}."

    def source(self, job: Job) -> Receipt | None:
        """Returns a finished run that `lesion keep` could carry over: one with the job's settings
        and seed ranges, whatever code it used. Its agent or its study may have had another name."""
        splits = list(self._graph.splits_of(job).values())
        for receipt in self._finished_like(job):
            pilots = self.pilots(job, receipt)
            tuned = [digest for _, pilot in pilots for digest in pilot.outputs.values()]
            has_all_pilots = len(pilots) == len(self._pilot_jobs(job))
            if has_all_pilots and sorted(receipt.inputs.values()) == sorted([*splits, *tuned]):
                return receipt
        return None

    def pilots(self, job: Job, source: Receipt) -> list[tuple[Job, Receipt]]:
        """Pairs each of the job's pilots with the finished one that `source` read in its place."""
        pairs = []
        read = set(source.inputs.values())
        for pilot in self._pilot_jobs(job):
            for receipt in self._finished_like(pilot):
                if read.issuperset(receipt.outputs.values()):
                    pairs.append((pilot, receipt))
                    break
        return pairs

    def _pilot_jobs(self, job: Job) -> list[Job]:
        return [earlier for earlier in self._graph.before(job) if earlier.rule == "pilot"]

    def _finished_like(self, job: Job) -> Iterator[Receipt]:
        """Yields finished training with the job's settings, the job's own first. Another study's
        counts only if that study's file is gone, since the same settings may mean another task
        there."""
        study, wanted = job.name.split("/")[1], _essentials(job.settings)
        others = study_files().keys() - {study}
        alike = [receipt for essentials, receipt in self._finished if essentials == wanted]
        for receipt in sorted(alike, key=lambda other: other.job != job.label):
            if receipt.name.split("/")[1] in others or self._is_in_use(receipt, job):
                continue
            if store.is_whole(receipt, self._graph.hashes):
                yield receipt

    def _is_in_use(self, receipt: Receipt, job: Job) -> bool:
        """Whether the receipt belongs to another planned job, whose settings are still the same."""
        other = self._graph.jobs.get(receipt.job, job)
        return other is not job and _essentials(other.settings) == _essentials(receipt.study)

    @cached_property
    def _stored(self) -> list[Receipt]:
        return store.stored()

    @cached_property
    def _finished(self) -> list[tuple[object, Receipt]]:
        """All finished training of this preset, each with the essentials of its settings."""
        stored = [
            receipt for receipt in self._stored if receipt.name.startswith(f"{self._preset}/")
        ]
        receipts = [*store.in_place(self._preset), *stored]
        return [(_essentials(receipt.study), receipt) for receipt in receipts]


def _essentials(settings: dict[str, Any]) -> object:
    """Returns a training's settings without what a refactor may change: the names of the user's
    task, wrappers, labels and files."""
    task = settings.get("task", {})
    unnamed = {key: value if key == "options" else _unnamed(value) for key, value in task.items()}
    return {**settings, "task": unnamed, "inputs": None}


def _unnamed(value: Any) -> Any:
    """Replaces each `module:object` by one placeholder."""
    if isinstance(value, list):
        return list(map(_unnamed, value))
    return "code" if isinstance(value, str) and re.fullmatch(r"[\w.]+:[\w./-]+", value) else value


def _first_few(names: list[str]) -> str:
    first, more = ", ".join(names[:_MOST_NAMED]), len(names) - _MOST_NAMED
    return f"{first} and {more} more" if more > 0 else first
