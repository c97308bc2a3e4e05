"""Which test seeds a study has been played on. A claim that is registered later is exploratory.

The record lies beside the study file, so git carries it to every clone. It only grows.
"""

from collections.abc import Iterator, Mapping
from pathlib import Path

from lesion.errors import LesionError
from lesion.files import Record, read_json
from lesion.pipeline.job import Job
from lesion.study.config import STUDIES
from lesion.study.file import StudyFile

Seeds = tuple[int, int]


class Looks(Record):
    """`<study>.tested.json`: half-open ranges of episode seeds."""

    test_seeds: list[Seeds]


def played_seeds(study: str) -> list[Seeds]:
    """The ranges on record."""
    if not _path(study).exists():
        return []
    try:
        return Looks.load(_path(study)).test_seeds
    except (ValueError, KeyError, TypeError, AttributeError):
        raise LesionError(f"{_path(study)} is damaged; restore it from git.") from None


def note(control: Job) -> None:
    """Records that job's test seeds. The agents that `smoke` trains give nothing away."""
    preset, study, *_ = control.name.split("/")
    is_trained_here = bool(read_json(Path(control.inputs["lock"]))["rule"])
    if preset == "smoke" and is_trained_here:
        return
    seeds, known = control.context().split("test"), played_seeds(study)
    if not any(start <= seeds.start and seeds.stop <= stop for start, stop in known):
        Looks(test_seeds=sorted([*known, (seeds.start, seeds.stop)])).save(_path(study))


def played_for(file: StudyFile) -> list[Seeds]:
    """Those of this study, and of any that it may be under another name: one whose file is gone,
    or that has the same task and one of the same agents."""
    files = {path.stem: path for path in STUDIES.glob("*.y*ml")}
    names = [path.name.removesuffix(".tested.json") for path in STUDIES.glob("*.tested.json")]
    alike = [n for n in names if n not in files or _tested(StudyFile(files[n])) & _tested(file)]
    return [seeds for name in alike for seeds in played_seeds(name)]


def _tested(file: StudyFile) -> set[tuple[str, str]]:
    subjects = (one for study in file.presets.values() for one in study.subjects().values())
    return {(subject.task.id, repr(subject.agent)) for subject in subjects}


def shown_by_results(study: str, tests: Mapping[str, Seeds]) -> Iterator[Seeds]:
    """The ranges that results without a record were played on: those on disk, or those of which git
    holds the summary or the hashes. `tests` gives each preset's range, where nothing else does."""
    lock = Path("dvc.lock")
    pinned = lock.read_text(encoding="utf-8") if lock.exists() else ""
    for preset in tests.keys() - {"smoke"}:
        folder, summary = Path("results", preset, study), Path("reports", preset, "summary.csv")
        in_summary = summary.exists() and f"\n{study}," in summary.read_text(encoding="utf-8")
        if (folder / "experiments").exists() and (folder / "splits/test.json").exists():
            split = read_json(folder / "splits/test.json")
            yield split["start"], split["stop"]
        elif in_summary or f"path: {folder.as_posix()}\n" in pinned:
            yield tests[preset]


def overlap(one: Seeds, other: Seeds) -> bool:
    """Whether two ranges share a seed."""
    return one[0] < other[1] and other[0] < one[1]


def _path(study: str) -> Path:
    return STUDIES / f"{study}.tested.json"
