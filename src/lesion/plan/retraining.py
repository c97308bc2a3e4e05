"""Which finished training a run would do again, why, and whether `lesion keep` could spare it."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from lesion.plan.graph import Graph
from lesion.provenance.job import Job
from lesion.provenance.receipts import Receipt, read_receipt

_MOST_NAMED = 3
_CAUSES = {
    "receipt": "its receipt is damaged",
    "settings": "its settings changed ({})",
    "used": "{} changed",
    "input": "{} changed",
    "output": "{} is missing or damaged",
}


class Retraining:
    def __init__(self, graph: Graph, preset: str) -> None:
        self._graph, self._preset = graph, preset

    def cause(self, job: Job) -> str | None:
        """For a training that is not current. None if it has never been done."""
        source = self.source(job)
        hint = " If that was only a refactor, stop and run `lesion keep`." * bool(source)
        if source and source["job"] != job.label:
            old = source["job"].split("/")[1:3]
            return f"it has the settings of {'/'.join(old)}. To carry that over, run `lesion keep`."
        if not Path(job.receipt).exists():
            return "its receipt is missing." if Path(job.outputs["run"]).exists() else None
        names: dict[str, list[str]] = {}
        for kind, name in self._graph.differences(job):
            names.setdefault(kind, []).append(Path(name).name if kind == "output" else name)
        return (
            "; ".join(_CAUSES[kind].format(_some(own)) for kind, own in names.items()) + f".{hint}"
        )

    def source(self, job: Job) -> Receipt | None:
        """The receipt of an intact run with the job's settings and seed ranges: its own, or one
        whose agent or study had another name."""
        own, splits = read_receipt(Path(job.receipt)), sorted(self._graph.splits_of(job).values())
        for receipt in [*filter(None, [own]), *self._others(job)]:
            alike = _essentials(receipt["study"]) == _essentials(job.settings)
            if alike and sorted(receipt["inputs"].values()) == splits and self._is_intact(receipt):
                return receipt
        return None

    def _others(self, job: Job) -> Iterator[Receipt]:
        """Those of the same study first."""
        study = job.label.rsplit("/", 2)[0]
        yield from sorted(self._unplanned, key=lambda one: not one["job"].startswith(f"{study}/"))

    @cached_property
    def _unplanned(self) -> list[Receipt]:
        paths = sorted(Path("results", self._preset).glob("*/receipts/train/*/*.json"))
        unplanned = (path for path in paths if not self._graph.producer(path.as_posix()))
        return list(filter(None, map(read_receipt, unplanned)))

    def _is_intact(self, receipt: Receipt) -> bool:
        outputs = receipt["outputs"].items()
        return bool(outputs) and all(self._graph.present.file(path) == was for path, was in outputs)


def _essentials(settings: dict[str, Any]) -> dict[str, Any]:
    """Without what a refactor moves: the names of the user's task, wrappers, labels and files."""
    task = {
        key: _unnamed(value) for key, value in settings.get("task", {}).items() if key != "options"
    }
    options = settings.get("task", {}).get("options")
    return {**settings, "task": [task, options], "inputs": None}


def _unnamed(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_unnamed, value))
    return "code" if isinstance(value, str) and re.fullmatch(r"[\w.]+:[\w.]+", value) else value


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return ", ".join(names[:_MOST_NAMED]) + more
