"""Reads finished jobs' receipts as a graph of what really ran, whatever the studies say now."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Self

from lesion.pipeline.engine.packages import versions
from lesion.pipeline.engine.receipts import Receipt, differences, read_receipt
from lesion.pipeline.engine.usage import MISSING, Hashes, is_lesions, lesion_is_installed
from lesion.pipeline.job import Job

_UPGRADED = (
    "another version made these results. `snakemake --cores 8 report` makes them again, and "
    "keeps the training."
)


class History:
    """The receipts at some paths, and which of them made each file."""

    def __init__(self, paths: Iterable[Path]) -> None:
        found = filter(None, map(read_receipt, paths))
        self.receipts = [receipt for receipt in found if not _is_in_a_copy(receipt)]
        self.hashes = Hashes()
        self._makers: dict[str, list[Receipt]] = defaultdict(list)
        for receipt in self.receipts:
            for path in (*receipt.outputs, receipt.path):
                self._makers[path].append(receipt)

    @classmethod
    def of_preset(cls, preset: str) -> Self:
        """Reads all receipts under a preset, of its studies and of its reports."""
        of_studies = Path("results", preset).glob("*/receipts/**/*.json")
        of_reports = Path("reports", preset).glob("receipts/**/*.json")
        return cls(sorted([*of_studies, *of_reports]))

    def maker(self, path: str) -> Receipt | None:
        """Returns the receipt of the job that wrote a file. A subset's report writes the same
        tables as the whole one, so among several the one with the file's hash is taken."""
        makers = self._makers.get(path, [])
        if len(makers) > 1:
            for receipt in makers:
                if receipt.outputs.get(path) == self.hashes.file(path):
                    return receipt
        return makers[0] if makers else None

    def sources(self, receipt: Receipt) -> list[tuple[Receipt | None, list[str]]]:
        """Groups a job's inputs by the job that made them, which is None for files from outside."""
        groups: dict[str, tuple[Receipt | None, list[str]]] = {}
        for path in receipt.inputs:
            maker = self.maker(path)
            _, paths = groups.setdefault(maker.path if maker else "", (maker, []))
            paths.append(path)
        return list(groups.values())

    def mismatches(self, job: Job) -> Iterator[tuple[str, str]]:
        """Sets a job's receipt against today's settings, code and files. Yields the place of each
        difference, with a sentence about it."""
        receipt = read_receipt(Path(job.receipt))
        if receipt is None:
            state = "is damaged" if Path(job.receipt).exists() else "is missing"
            yield job.receipt, f"{state}, so nothing shows that {job.label} finished."
            return
        found = differences(job, self.hashes)
        if keys := [name for kind, name in found if kind == "settings"]:
            yield job.receipt, f"the study's settings have changed since ({', '.join(keys)})."
        for kind, name in found:
            if kind == "receipt":
                yield job.receipt, "its settings are not those of which it holds the hash."
            elif kind == "used" and is_lesions(name) and lesion_is_installed():
                yield "lesion", _UPGRADED
            elif kind == "used":
                what = "this code" if name in receipt.code else "this"
                yield name, f"{what} is not what made the results."
            elif kind == "output" and self.hashes.file(name) == MISSING:
                yield name, "is missing."
            elif kind == "output":
                yield name, f"is not what {job.label} wrote."
            elif kind == "input":
                yield from self._input_mismatch(job, receipt, name)

    def _input_mismatch(self, job: Job, receipt: Receipt, path: str) -> Iterator[tuple[str, str]]:
        """Yields the place and a sentence for an input that differs from the receipt, unless the
        check of the job that made it reports that already."""
        now = self.hashes.file(path)
        if now != MISSING and receipt.inputs.get(path, now) == now:
            yield job.receipt, "the study now gives this job other inputs."
        elif path in receipt.inputs:
            maker = self.maker(path)
            if not maker or maker.outputs.get(path, now) == now:  # else its maker's check says it
                yield path, f"is not what {job.label} read."

    def other_versions(self) -> Iterator[tuple[str, str, str]]:
        """Yields each library that made results in another version than the installed one, as its
        name, the version on record and the installed version."""
        recorded = {pair for receipt in self.receipts for pair in receipt.versions.items()}
        installed = versions([name for name, _ in recorded])
        for name, version in sorted(recorded):
            if installed.get(name) != version:
                yield name, version, installed.get(name, "none")


def _is_in_a_copy(receipt: Receipt) -> bool:
    """Whether the receipt lies in a copy of its study's folder, such as a backup."""
    study_folder = "/".join(receipt.name.split("/")[:2])
    return not receipt.path.startswith(("reports/", f"results/{study_folder}/"))
