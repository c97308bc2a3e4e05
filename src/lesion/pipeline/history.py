"""The receipts on disk as a graph of what really ran, whatever the studies say now."""

from collections.abc import Iterable
from pathlib import Path

from lesion.pipeline.receipts import Receipt, read_receipt
from lesion.pipeline.usage import Hashes


def receipt_paths(preset: str) -> list[Path]:
    own = Path("results", preset).glob("*/receipts/**/*.json")
    return sorted([*own, *Path("reports", preset).glob("receipts/**/*.json")])


def _is_at_home(receipt: Receipt) -> bool:
    """False for one in a copy of a study's folder, such as a backup."""
    name = "/".join(receipt.name.split("/")[:2])
    return receipt.path.startswith(("reports/", f"results/{name}/"))


class History:
    def __init__(self, paths: Iterable[Path]) -> None:
        self.receipts = [one for one in map(read_receipt, paths) if one and _is_at_home(one)]
        self.hashes = Hashes()
        self._makers: dict[str, list[Receipt]] = {}
        for receipt in self.receipts:
            for path in (*receipt.outputs, receipt.path):
                self._makers.setdefault(path, []).append(receipt)

    def maker(self, path: str) -> Receipt | None:
        """A subset's report writes the same tables as the whole one; the one that fits is taken."""
        makers = self._makers.get(path, [])
        fitting = (one for one in makers if one.outputs.get(path) == self.hashes.file(path))
        return next(fitting, makers[0]) if len(makers) > 1 else next(iter(makers), None)

    def sources(self, receipt: Receipt) -> list[tuple[Receipt | None, list[str]]]:
        """Its inputs, grouped by the job that made them; None for files from outside."""
        groups: dict[str, tuple[Receipt | None, list[str]]] = {}
        for path in receipt.inputs:
            maker = self.maker(path)
            groups.setdefault(maker.path if maker else "", (maker, []))[1].append(path)
        return list(groups.values())
