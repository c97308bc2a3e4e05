"""The checks of `lesion verify` that read only receipts, hashes and splits."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from lesion.files import read_json
from lesion.pipeline.job import Job
from lesion.pipeline.packages import versions
from lesion.pipeline.plan import StudyJobs
from lesion.pipeline.receipts import History, Receipt, differences, read_receipt
from lesion.pipeline.specs import PilotSpec, SplitSpec
from lesion.pipeline.usage import MISSING, is_lesions, lesion_is_installed
from lesion.training.selection import Lock
from lesion.training.tuning import Pilot

_BLIND_TO_THE_TEST = ("pilot", "train", "hash", "select")
_UPGRADED = (
    "another version made these results. `snakemake --cores 8 report` makes them again, and "
    "keeps the training."
)


@dataclass(frozen=True)
class Broken:
    """A link that does not hold."""

    place: str
    cause: str


def check_receipt(job: Job, history: History) -> Iterator[Broken]:
    """Sets a job's receipt against today's settings, code and files."""
    receipt = read_receipt(Path(job.receipt))
    if receipt is None:
        state = "is damaged" if Path(job.receipt).exists() else "is missing"
        yield Broken(job.receipt, f"{state}, so nothing shows that {job.label} finished.")
        return
    found = differences(job, history.hashes)
    if keys := [name for kind, name in found if kind == "settings"]:
        yield Broken(job.receipt, f"the study's settings have changed since ({', '.join(keys)}).")
    for kind, name in found:
        now = history.hashes.file(name) if kind in ("input", "output") else ""
        if kind == "receipt":
            yield Broken(job.receipt, "its settings are not those of which it holds the hash.")
        elif kind == "used" and is_lesions(name) and lesion_is_installed():
            yield Broken("lesion", _UPGRADED)
        elif kind == "used":
            what = "this code" if name in receipt.code else "this"
            yield Broken(name, f"{what} is not what made the results.")
        elif kind == "output":
            cause = "is missing." if now == MISSING else f"is not what {job.label} wrote."
            yield Broken(name, cause)
        elif kind == "input" and now != MISSING and receipt.inputs.get(name, now) == now:
            yield Broken(job.receipt, "the study now gives this job other inputs.")
        elif kind == "input" and name in receipt.inputs:
            maker = history.maker(name)
            if not maker or maker.outputs.get(name, now) == now:  # else its maker's check says it
                yield Broken(name, f"is not what {job.label} read.")


def check_splits(jobs: StudyJobs) -> Iterator[Broken]:
    """The seed ranges on disk must be disjoint."""
    ranges = {}
    for path in (job.outputs["split"] for job in jobs.splits.values()):
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):  # named elsewhere
            ranges[path] = SplitSpec(**read_json(Path(path))).seeds
    for (one, a), (other, b) in combinations(ranges.items(), 2):
        if a.start < b.stop and b.start < a.stop:
            yield Broken(other, f"shares seeds with {one}, from {max(a.start, b.start)}.")


def check_runs_differ(jobs: StudyJobs) -> Iterator[Broken]:
    """One run counted twice would pass for a replication."""
    first: dict[tuple[str, str], str] = {}
    for run, job in jobs.controls.items():
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):  # named elsewhere
            lock = job.inputs["lock"]
            selected = Lock.load(Path(lock)).selected
            key = (run.partition("/")[0], selected.sha256 if selected else run)
            if first.setdefault(key, run) != run:
                yield Broken(lock, f"selects the very weights that the run {first[key]} does.")


def check_tuning(jobs: StudyJobs) -> Iterator[Broken]:
    """Each pilot tried what it was to, so that rivals had the same effort; and its race went by the
    rule. That a run took the best pilot's settings is checked when it is selected again."""
    for job in jobs.pilots.values():
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):  # named elsewhere
            spec, path = PilotSpec(**job.settings), job.outputs["pilot"]
            pilot = Pilot.load(Path(path))
            if (pilot.values, pilot.allowance) != (spec.values, spec.training.steps):
                yield Broken(path, "has other values or steps than the study gives this pilot.")
            elif not pilot.raced_fairly:
                yield Broken(path, "its recipes did not get the rounds that their scores call for.")
            elif bool(spec.selection) != bool(pilot.best):
                yield Broken(path, "did not get the same effort as the other pilots.")


def check_order(history: History) -> Iterator[Broken]:
    """No path may lead from a test split to a training or a selection."""
    clean: set[str] = set()

    def path_from_test(receipt: Receipt) -> list[str]:
        if receipt.rule == "split" and receipt.job.endswith("/test"):
            return [receipt.job]
        if receipt.path not in clean:
            clean.add(receipt.path)  # already, so that forged receipts cannot make a loop
            for maker, _ in history.sources(receipt):
                if maker and (path := path_from_test(maker)):
                    return [*path, receipt.job]
        return []

    for receipt in history.receipts:
        if receipt.rule in _BLIND_TO_THE_TEST and (path := path_from_test(receipt)):
            yield Broken(receipt.path, f"a test result is upstream: {' → '.join(path)}.")


def other_versions(history: History) -> Iterator[str]:
    """A note for each library whose installed version did not make the results."""
    recorded = {pair for one in history.receipts for pair in one.versions.items()}
    installed = versions([name for name, _ in recorded])
    for name, version in sorted(recorded):
        if (own := installed.get(name, "none")) != version:
            yield f"results were made with {name} {version}, and {own} is installed."


def kept_runs(history: History) -> Iterator[str]:
    """A note for each training that `lesion keep` carried over."""
    for receipt in history.receipts:
        if receipt.kept:
            yield f"{receipt.job} was {receipt.kept}."
