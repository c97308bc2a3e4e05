"""The checks of `lesion verify` that read only receipts, hashes and splits."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from lesion.audit.records import MISSING, Receipt, Records, read_receipt, rule_of
from lesion.plan.jobs import StudyJobs
from lesion.provenance.files import data_hash, read_json
from lesion.provenance.job import Job
from lesion.provenance.receipts import as_it_stands, versions

_BLIND_TO_THE_TEST = ("train", "hash", "select")


@dataclass(frozen=True)
class Broken:
    """A link that does not hold."""

    place: str
    cause: str


def check_receipt(job: Job, records: Records) -> Iterator[Broken]:
    receipt = read_receipt(Path(job.receipt))
    if receipt is None:
        state = "is damaged" if Path(job.receipt).exists() else "is missing"
        yield Broken(job.receipt, f"{state}, so nothing shows that {job.label} finished.")
        return
    now = as_it_stands(job, records.hash, receipt)
    if data_hash(receipt["study"]) != receipt["settings"]:
        yield Broken(job.receipt, "its settings are not those of which it holds the hash.")
    if now["settings"] != receipt["settings"]:
        keys = _differing(*(_hashed(settings) for settings in (job.settings, receipt["study"])))
        yield Broken(job.receipt, f"the study's settings have changed since ({', '.join(keys)}).")
    for module in _differing(now["code"], receipt["code"]):
        yield Broken(module, "this code is not what made the results.")
    for path in _differing(now["outputs"], receipt["outputs"]):
        gone = records.hash(Path(path)) == MISSING
        yield Broken(path, "is missing." if gone else f"is not what {job.label} wrote.")
    for path in _differing(now["inputs"], receipt["inputs"]):
        maker = records.maker(path)
        if path not in now["inputs"] or path not in receipt["inputs"]:
            if records.hash(Path(path)) != MISSING:
                yield Broken(job.receipt, "the study now gives this job other inputs.")
        elif not maker or maker["outputs"].get(path, now["inputs"][path]) == now["inputs"][path]:
            yield Broken(path, f"is not what {job.label} read.")  # else its maker's check says it


def check_splits(jobs: StudyJobs) -> Iterator[Broken]:
    ranges = {}
    for path in jobs.splits.values():
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):  # named elsewhere
            split = read_json(Path(path))
            ranges[path] = range(split["start"], split["stop"])
    for (one, a), (other, b) in combinations(ranges.items(), 2):
        if a.start < b.stop and b.start < a.stop:
            yield Broken(other, f"shares seeds with {one}, from {max(a.start, b.start)}.")


def check_runs_differ(jobs: StudyJobs) -> Iterator[Broken]:
    """One run counted twice would pass for a replication."""
    first: dict[tuple[str, str], str] = {}
    for run, job in jobs.experiments.items():
        with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):  # named elsewhere
            lock = job.inputs["lock"]
            key = (run.partition("/")[0], read_json(Path(lock))["selected"]["sha256"])
            if first.setdefault(key, run) != run:
                yield Broken(lock, f"selects the very weights that the run {first[key]} does.")


def check_order(records: Records) -> Iterator[Broken]:
    """No path may lead from a test split to a training or a selection."""
    clean: set[str] = set()

    def path_from_test(receipt: Receipt) -> list[str]:
        if rule_of(receipt) == "split" and receipt["job"].endswith("/test"):
            return [receipt["job"]]
        if receipt["path"] not in clean:
            clean.add(receipt["path"])  # already, so that forged receipts cannot make a loop
            for maker, _ in records.sources(receipt):
                if maker and (path := path_from_test(maker)):
                    return [*path, receipt["job"]]
        return []

    for receipt in records.receipts:
        if rule_of(receipt) in _BLIND_TO_THE_TEST and (path := path_from_test(receipt)):
            yield Broken(receipt["path"], f"a test result is upstream: {' → '.join(path)}.")


def other_versions(records: Records) -> Iterator[str]:
    recorded = {pair for one in records.receipts for pair in one["versions"].items()}
    installed = versions([name for name, _ in recorded])
    for name, version in sorted(recorded):
        if (own := installed.get(name, "none")) != version:
            yield f"results were made with {name} {version}, and {own} is installed."


def _hashed(settings: dict[str, object]) -> dict[str, str]:
    return {key: data_hash(value) for key, value in settings.items()}


def _differing(one: dict[str, str], other: dict[str, str]) -> list[str]:
    return [key for key in {**one, **other} if one.get(key) != other.get(key)]
