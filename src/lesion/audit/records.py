"""The receipts on disk, as a graph of what really ran, whatever the studies say now."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from lesion.provenance.receipts import Receipt, read_receipt
from lesion.provenance.usage import Present


def rule_of(receipt: Receipt) -> str:
    return str(receipt["job"].partition(" ")[0])


def kept_text(kept: dict[str, Any]) -> str:
    """What `lesion keep` noted in a training's receipt."""
    since = f", though {', '.join(kept['changed'])} changed" if kept["changed"] else ""
    return f"carried over by `lesion keep` from {kept['from']}{since}"


def receipt_paths(preset: str) -> list[Path]:
    own = Path("results", preset).glob("*/receipts/**/*.json")
    return sorted([*own, *Path("reports", preset).glob("receipts/**/*.json")])


def _is_at_home(receipt: Receipt) -> bool:
    """False for one in a copy of a study's folder, such as a backup."""
    name = "/".join(receipt["job"].partition(" ")[2].split("/")[:2])
    return bool(receipt["path"].startswith(("reports/", f"results/{name}/")))


class Records:
    def __init__(self, paths: Iterable[Path]) -> None:
        self.receipts = [one for one in map(read_receipt, paths) if one and _is_at_home(one)]
        self.present = Present()
        self._makers: dict[str, list[Receipt]] = {}
        for receipt in self.receipts:
            for path in (*receipt["outputs"], receipt["path"]):
                self._makers.setdefault(path, []).append(receipt)

    def maker(self, path: str) -> Receipt | None:
        """A subset's report writes the same tables as the whole one; the one that fits is taken."""
        makers = self._makers.get(path, [])
        fitting = (one for one in makers if one["outputs"].get(path) == self.present.file(path))
        return next(fitting, makers[0]) if len(makers) > 1 else next(iter(makers), None)

    def sources(self, receipt: Receipt) -> list[tuple[Receipt | None, list[str]]]:
        """Its inputs, grouped by the job that made them; None for files from outside."""
        groups: dict[str, tuple[Receipt | None, list[str]]] = {}
        for path in receipt["inputs"]:
            maker = self.maker(path)
            groups.setdefault(maker["path"] if maker else "", (maker, []))[1].append(path)
        return list(groups.values())
