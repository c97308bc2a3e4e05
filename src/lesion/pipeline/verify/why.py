"""The chain from a file or a claim back to the seed ranges, read from the receipts."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lesion.errors import LesionError, unknown
from lesion.files import data_hash, read_json
from lesion.pipeline.engine import History, Receipt
from lesion.results.csv_files import read_csv

Node = dict[str, Any]
"""A job or some files, as `lesion why --json` prints it. What it came from is under `from`."""


def why_file(file: Path) -> Node:
    """Returns the tree of jobs behind a result file."""
    path = Path(os.path.relpath(file)).as_posix()
    parts = Path(path).parts
    history = History.of_preset(parts[1]) if len(parts) > 2 else History([])
    receipt = history.maker(path)
    if receipt is None:
        if file.is_dir():
            cause = "this is a folder"
        elif file.exists():
            cause = "no receipt names it"
        else:
            cause = "there is no such file"
        raise LesionError(
            f"{path}: {cause}. In the project folder, name a file under results/ or reports/."
        )
    return _Chain(history, lambda receipt: True).node(receipt, [path])


def why_claim(preset: str, study: str, name: str) -> Node:
    """Returns the tree of jobs behind a claim. It follows only the runs of the claim's agents."""
    history = History.of_preset(preset)
    path = f"results/{preset}/{study}/claims.csv"
    receipt = history.maker(path)
    if receipt is None or not Path(path).is_file():
        done = sorted(file.parent.name for file in Path("results", preset).glob("*/claims.csv"))
        raise LesionError(unknown(f"study with results at {preset}:", study, done))
    claim = receipt.study["claims"].get(name)
    if claim is None:
        raise LesionError(unknown(f"claim of {study}:", name, receipt.study["claims"]))
    agents = {gap[key] for gap in (claim, claim["minus"]) if gap for key in ("agent", "versus")}

    def concerns(earlier: Receipt) -> bool:
        of_a_run = ("collect", "experiment", "witness", "over_training", "untrained")
        return earlier.rule not in of_a_run or earlier.job.split("/")[2] in agents

    chain = _Chain(history, concerns).node(receipt, [path])
    rows = []
    if not chain["changed"]:
        rows = read_csv(Path(path)).query("claim == @name").dropna(axis=1).to_dict("records")
    return {"claim": name, "statement": claim, "result": next(iter(rows), {}), "from": [chain]}


class _Chain:
    """Builds the tree from the receipts that `concerns` accepts. A job that several paths lead to
    is given in full only the first time, and after that is marked `told_above`."""

    def __init__(self, history: History, concerns: Callable[[Receipt], bool]) -> None:
        self._history = history
        self._concerns = concerns
        self._visited: set[str] = set()

    def node(self, receipt: Receipt, files: list[str], reader: Receipt | None = None) -> Node:
        """Returns the node of the job that made these files, which the job `reader` read."""
        recorded = reader.inputs if reader else receipt.outputs
        node = {"job": receipt.job, **self._files(files, recorded)}
        if receipt.path in self._visited and receipt.rule != "split":
            return {**node, "told_above": True}
        self._visited.add(receipt.path)
        node |= {
            "receipt": receipt.path,
            "settings": receipt.study,
            "code": {"fingerprint": data_hash(receipt.code), "modules": receipt.code},
            "used": receipt.files,
            "kept": receipt.kept and receipt.kept.model_dump(by_alias=True),
            "device": receipt.device,
            "versions": receipt.versions,
        }
        if receipt.rule == "select" and not node["changed"]:
            lock = read_json(Path(next(iter(receipt.outputs))))
            node["selection"] = {key: lock[key] for key in ("rule", "selected")}
            node["selection"]["tuned"] = lock.get("tuned", {})
        sources = self._history.sources(receipt)
        node["from"] = [
            self.node(maker, paths, receipt) if maker else self._files(paths, receipt.inputs)
            for maker, paths in sources
            if maker is None or self._concerns(maker)
        ]
        return node

    def _files(self, paths: list[str], recorded: dict[str, str]) -> Node:
        """Returns the files' recorded hashes, and which of the files have changed since."""
        now = {path: self._history.hashes.file(path) for path in paths}
        hashes = {path: recorded.get(path, now[path]) for path in paths}
        return {"files": hashes, "changed": [path for path in paths if now[path] != hashes[path]]}
