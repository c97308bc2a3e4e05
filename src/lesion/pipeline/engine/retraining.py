"""Which finished training a run would do again, why, and whether `lesion keep` could spare it."""

import re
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

_MOST_NAMED = 3
_CAUSES = {
    "receipt": "its receipt is damaged",
    "settings": "its settings changed ({})",
    "used": "{} changed",
    "input": "{} changed",
    "output": "{} is missing or damaged",
    "pilot": "its pilots are out of date",
}


class Retraining:
    """Explains a graph's stale training, from the receipts of one preset."""

    def __init__(self, graph: Graph, preset: str) -> None:
        self._graph, self._preset = graph, preset

    def restorable(self, job: Job) -> Receipt | None:
        """The stored training that a stale job will take, in place of training again."""
        inputs = list(self._graph.splits_of(job).values())
        for pilot in self._pilot_jobs(job):
            current = self._graph.is_current(pilot)
            receipt = read_receipt(Path(pilot.receipt)) if current else self.restorable(pilot)
            if receipt is None:
                return None
            inputs += receipt.outputs.values()
        return store.find(job, inputs, self._stored, self._graph.hashes)

    def cause(self, job: Job) -> str | None:
        """Why a run that is not current will be trained again. None if it has never been trained,
        or will be restored."""
        if self.restorable(job):
            return None
        source = self.source(job)
        if source and source.job != job.label:
            cause = f"it has the settings of {'/'.join(source.name.split('/')[1:3])}"
            if changed := changed_uses(source.used, self._graph.hashes, job.import_path, True):
                cause += f", since when {_some(changed)} changed"
            return f"{cause}. To carry that over, run `lesion keep`."
        if not Path(job.receipt).exists():
            return "its receipt is missing." if Path(job.outputs["run"]).exists() else None
        names: dict[str, list[str]] = {}
        for kind, name in self._graph.differences(job):
            names.setdefault(kind, []).append(Path(name).name if kind == "output" else name)
        names = names or {"pilot": []}
        cause = "; ".join(_CAUSES[kind].format(_some(own)) for kind, own in names.items())
        if source:
            return f"{cause}. If that was only a refactor, stop and run `lesion keep`."
        return f"{cause}."

    def source(self, job: Job) -> Receipt | None:
        """For `lesion keep`: a finished run with the job's settings and seed ranges, whatever code
        it used. Its agent or its study may have had another name."""
        splits = list(self._graph.splits_of(job).values())
        for receipt in self._alike(job):
            pilots = self.pilots(job, receipt)
            tuned = [digest for _, one in pilots for digest in one.outputs.values()]
            has_all_pilots = len(pilots) == len(self._pilot_jobs(job))
            if has_all_pilots and sorted(receipt.inputs.values()) == sorted([*splits, *tuned]):
                return receipt
        return None

    def pilots(self, job: Job, source: Receipt) -> list[tuple[Job, Receipt]]:
        """The job's pilots, each with the finished one that the source read in its place."""
        found, read = [], set(source.inputs.values())
        for pilot in self._pilot_jobs(job):
            for receipt in self._alike(pilot):
                if read.issuperset(receipt.outputs.values()):
                    found.append((pilot, receipt))
                    break
        return found

    def _pilot_jobs(self, job: Job) -> list[Job]:
        return [one for one in self._graph.before(job) if one.rule == "pilot"]

    def _alike(self, job: Job) -> Iterator[Receipt]:
        """Finished training with the job's settings, its own first. Another study's counts only if
        that study's file is gone, since its task may be another one under the same settings."""
        study, wanted = job.name.split("/")[1], _essentials(job.settings)
        others = study_files().keys() - {study}
        alike = [receipt for essentials, receipt in self._finished if essentials == wanted]
        for receipt in sorted(alike, key=lambda one: one.job != job.label):
            if receipt.name.split("/")[1] in others or self._is_in_use(receipt, job):
                continue
            if store.is_whole(receipt, self._graph.hashes):
                yield receipt

    def _is_in_use(self, receipt: Receipt, job: Job) -> bool:
        """Whether another planned job has that name with the same settings."""
        other = self._graph.jobs.get(receipt.job, job)
        return other is not job and _essentials(other.settings) == _essentials(receipt.study)

    @cached_property
    def _stored(self) -> list[Receipt]:
        return store.stored()

    @cached_property
    def _finished(self) -> list[tuple[object, Receipt]]:
        stored = [one for one in self._stored if one.name.startswith(f"{self._preset}/")]
        return [(_essentials(one.study), one) for one in [*store.in_place(self._preset), *stored]]


def _essentials(settings: dict[str, Any]) -> object:
    """Without what a refactor moves: the names of the user's task, wrappers, labels and files."""
    task = settings.get("task", {})
    unnamed = {key: value if key == "options" else _unnamed(value) for key, value in task.items()}
    return {**settings, "task": unnamed, "inputs": None}


def _unnamed(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unnamed, value))
    return "code" if isinstance(value, str) and re.fullmatch(r"[\w.]+:[\w./-]+", value) else value


def _some(names: list[str]) -> str:
    first, more = ", ".join(names[:_MOST_NAMED]), len(names) - _MOST_NAMED
    return f"{first} and {more} more" if more > 0 else first
