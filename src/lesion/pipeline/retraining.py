"""Which finished training a run would do again, why, and whether `lesion keep` could spare it."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from lesion.pipeline.graph import Graph
from lesion.pipeline.job import Job
from lesion.pipeline.receipts import Receipt, read_receipt
from lesion.pipeline.usage import Used, changed_uses
from lesion.study.config import STUDIES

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

    def cause(self, job: Job) -> str | None:
        """For a training that is not current. None if it has never been done."""
        source = self.source(job)
        hint = " If that was only a refactor, stop and run `lesion keep`." * bool(source)
        if source and source.job != job.label:
            old, used = "/".join(source.job.split("/")[1:3]), Used(source.code, source.files)
            changed = changed_uses(used, self._graph.hashes, job.import_path, training=True)
            since = f", since when {_some(changed)} changed" * bool(changed)
            return f"it has the settings of {old}{since}. To carry that over, run `lesion keep`."
        if not Path(job.receipt).exists():
            return "its receipt is missing." if Path(job.outputs["run"]).exists() else None
        names: dict[str, list[str]] = {}
        for kind, name in self._graph.differences(job):
            names.setdefault(kind, []).append(Path(name).name if kind == "output" else name)
        names = names or {"pilot": []}
        causes = (_CAUSES[kind].format(_some(own)) for kind, own in names.items())
        return f"{'; '.join(causes)}.{hint}"

    def source(self, job: Job) -> Receipt | None:
        """The receipt of an intact run with the job's settings and seed ranges: its own, or one
        whose agent or study had another name."""
        own, splits = read_receipt(Path(job.receipt)), sorted(self._graph.splits_of(job).values())
        for receipt in [*filter(None, [own]), *self._others(job)]:
            alike = _essentials(receipt.study) == _essentials(job.settings)
            if alike and self._is_intact(receipt):
                tuned = [
                    sha for _, one in self.pilots(job, receipt) for sha in one.outputs.values()
                ]
                whole = len(tuned) == len(self._graph.before(job)) - len(splits)
                if whole and sorted(receipt.inputs.values()) == sorted([*splits, *tuned]):
                    return receipt
        return None

    def pilots(self, job: Job, source: Receipt) -> list[tuple[Job, Receipt]]:
        """The job's pilots, each with the intact one of the source's that has its settings."""
        preset, study, agent, _ = source.name.split("/")
        folder, found = Path("results", preset, study, "receipts/pilot", agent), []
        for pilot in (one for one in self._graph.before(job) if one.rule == "pilot"):
            own = read_receipt(folder / Path(pilot.receipt).name)
            if own and _essentials(own.study) == _essentials(pilot.settings):
                found += [(pilot, own)] * self._is_intact(own)
        return found

    def _others(self, job: Job) -> Iterator[Receipt]:
        """Those of its own study, then those of studies whose file is gone."""
        own, present = job.name.split("/")[1], {path.stem for path in STUDIES.glob("*.y*ml")}
        studies = [(one.name.split("/")[1], one) for one in self._unclaimed]
        yield from (one for study, one in studies if study == own)
        yield from (one for study, one in studies if study not in present)

    @cached_property
    def _unclaimed(self) -> list[Receipt]:
        """Of the runs that no planned job has as they are: their name is free, or reused."""
        found = []
        for path in sorted(Path("results", self._preset).glob("*/receipts/train/*/*.json")):
            job, receipt = self._graph.producer(path.as_posix()), read_receipt(path)
            if receipt and not (job and _essentials(job.settings) == _essentials(receipt.study)):
                found.append(receipt)
        return found

    def _is_intact(self, receipt: Receipt) -> bool:
        outputs = receipt.outputs.items()
        return bool(outputs) and all(self._graph.hashes.file(path) == was for path, was in outputs)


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
    more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return ", ".join(names[:_MOST_NAMED]) + more
