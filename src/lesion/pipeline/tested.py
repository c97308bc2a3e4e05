"""Which test seeds a study has been played on. A claim that is registered later is exploratory.

The record lies beside the study file, so git carries it to every clone. It only grows.
"""

from pathlib import Path

from lesion.errors import LesionError
from lesion.files import UNREADABLE, Record, read_json
from lesion.pipeline.job import Job
from lesion.study.config import STUDIES
from lesion.study.task import Seeds

_SUFFIX = ".tested.json"


class _Tested(Record):
    """The content of `<study>.tested.json`."""

    test_seeds: list[Seeds]


def studies_on_record() -> list[str]:
    """Returns the names of the studies that have a record, even if their files are gone."""
    return [path.name.removesuffix(_SUFFIX) for path in STUDIES.glob(f"*{_SUFFIX}")]


def tested_seeds(study: str) -> list[Seeds]:
    """Returns the ranges of test seeds that are on record for the study of that name."""
    if not _path(study).exists():
        return []
    try:
        return _Tested.load(_path(study)).test_seeds
    except UNREADABLE:
        raise LesionError(f"{_path(study)} is damaged; restore it from git.") from None


def record_test_seeds(control: Job) -> None:
    """Adds the test seeds that a `control` job has played to its study's record."""
    preset, study, *_ = control.name.split("/")
    is_trained_here = bool(read_json(Path(control.inputs["lock"]))["rule"])
    if preset == "smoke" and is_trained_here:  # so brief a training gives nothing away
        return
    seeds = control.context().split("test")
    known = tested_seeds(study)
    if not any(start <= seeds.start and seeds.stop <= stop for start, stop in known):
        _Tested(test_seeds=sorted([*known, (seeds.start, seeds.stop)])).save(_path(study))


def _path(study: str) -> Path:
    return STUDIES / f"{study}{_SUFFIX}"
