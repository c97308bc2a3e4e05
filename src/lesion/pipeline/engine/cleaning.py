"""Finds what `lesion clean` and `lesion gc` delete, and deletes it."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from lesion.pipeline.engine import store
from lesion.pipeline.engine.graph import Graph
from lesion.pipeline.engine.history import History
from lesion.pipeline.engine.retraining import Retraining
from lesion.pipeline.engine.workspace import WORK
from lesion.pipeline.job import TRAINING


class Leftovers:
    """The `paths` that lesion wrote under a preset for jobs that the graph no longer has.

    Only files that a receipt names are among them, so never a user's own, and none that lie in the
    `spared` folders.
    """

    store = store.STORE
    """Where their training stays."""

    def __init__(self, graph: Graph, preset: str, spared: Iterable[Path]) -> None:
        self._graph, self._preset = graph, preset
        needed = set(spared)
        for job in graph.jobs.values():
            needed.update(map(Path, [job.receipt, *job.inputs.values(), *job.outputs.values()]))
        folders = [Path(top, preset).resolve() for top in ("results", "reports")]
        found = set()
        for receipt in History.of_preset(preset).receipts:
            for path in map(Path, [*receipt.outputs, receipt.path]):
                is_inside = any(map(path.resolve().is_relative_to, folders))
                if is_inside and path.is_file() and needed.isdisjoint([path, *path.parents]):
                    found.add(path)
        self.paths = sorted(found)

    def delete(self) -> None:
        """Stores their training, and then deletes them and the folders that they leave empty."""
        store.add_all(self._preset, self._graph.hashes)
        # Receipts go last, so that an interrupted removal can be repeated.
        for path in sorted(self.paths, key=lambda path: "receipts" in path.parts):
            path.unlink()
            for folder in path.parents[:-3]:  # up to the preset's folder, which stays
                if not any(folder.iterdir()):
                    folder.rmdir()


class Garbage:
    """Unfinished training, and the stored training that the graph would not restore."""

    def __init__(self, graph: Graph, preset: str) -> None:
        retraining = Retraining(graph, preset)
        training = [job for job in graph.jobs.values() if job.rule in TRAINING]
        self._stored = store.unused(filter(None, map(retraining.restorable, training)))
        self._scratch = [path for path in WORK.glob("*") if path.is_dir()]

    def size(self) -> int:
        """Returns the bytes that it takes."""
        files = list(self._stored)
        for folder in self._scratch:
            files += filter(Path.is_file, folder.rglob("*"))
        return sum(path.stat().st_size for path in files)

    def delete(self) -> None:
        for path in self._stored:
            path.unlink()
        for folder in self._scratch:
            shutil.rmtree(folder)
