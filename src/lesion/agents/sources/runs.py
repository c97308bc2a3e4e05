"""Finds an outside agent's files, and makes sure that each is a training run of its own."""

import glob
import re
from collections.abc import Callable
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from lesion.errors import LesionError

_UNITS = "(?:time|env)?steps?|frames|epochs?|iter(?:ations?)?|updates?"
_STAGE = re.compile(
    rf"""(?<![a-z])(?<!n_)(?:{_UNITS}|checkpoint|ckpt)[-_=.]?\d+[km]?  # step-500
    | (?<![a-z\d])\d+[km]?[-_]?(?:{_UNITS})(?!s?[-_=.]?\d)  # 500_steps
    | (?<![a-z\d])(?<!seed[-_=])(?<!run[-_=])\d*(?:[05]0|99)(?!\d)  # model_50: few seeds are so
    | (?<![a-z])(?:best|final|last|latest)(?![a-z])""",
    re.IGNORECASE | re.VERBOSE,
)
"""Matches the part of a path that names a stage of training, and so tells checkpoints apart."""
_NAMED_ALIKE = "their names differ only in the stage of training; if they are not, rename them"


class NoMatch(LesionError):
    """A pattern matches no file."""


class Progress(NamedTuple):
    """How far a model's training had got, as its file records it."""

    seed: Any
    start_time: Any
    steps: int
    steps_at_start: int
    updates: int


def find_files(pattern: str, is_run: Callable[[Path], bool] = lambda folder: False) -> list[Path]:
    """The files that a glob pattern matches, and the folders for which `is_run` holds. They are
    in natural order, so that seed10 comes after seed9."""
    paths = [path for path in map(Path, matching(pattern)) if path.is_file() or is_run(path)]
    if not paths:
        raise NoMatch(f"no file matches '{pattern}' (paths start at the project folder).")
    for path in paths:
        check_outside_results(path)
    return sorted(paths, key=natural_sort_key)


def find_folders(pattern: str) -> list[Path]:
    """The folders that a glob pattern matches, in natural order. Each is to hold one run."""
    folders = sorted(filter(Path.is_dir, map(Path, matching(pattern))), key=natural_sort_key)
    if not folders:
        raise NoMatch(f"no folder matches '{pattern}'. With checkpoints, name each run's folder.")
    for folder in folders:
        check_outside_results(folder)
    check_independent(folders)
    return folders


def natural_sort_key(path: Path) -> str:
    """Sorts the numbers in a path by their values."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())


def check_outside_results(path: Path) -> None:
    """Raises for a path in or above `results/`. Through it a test result could reach a training,
    and a job could make itself stale."""
    results = Path("results").resolve()
    if path.resolve().is_relative_to(results):
        raise LesionError(f"{path} may be replaced by this workflow; load a copy of it.")
    if results.is_relative_to(path.resolve()):
        raise LesionError(f"{path} holds this workflow's own results; name what is used in it.")


def matching(pattern: str) -> list[str]:
    """The paths that match a glob pattern. Brackets are first tried as part of a name, as in
    `layers=[64,64]`."""
    if Path(pattern).exists():
        return [pattern]
    escaped = Path()
    for part in Path(pattern).parts:
        literal = escaped / part.replace("[", "[[]")
        if "[" in part and _glob(literal):
            escaped = literal
        else:
            escaped /= part
    return _glob(escaped)


def _glob(pattern: Path) -> list[str]:
    return glob.glob(str(pattern), recursive=True)  # noqa: PTH207


def check_independent(paths: list[Path], progress: list[Progress] | None = None) -> None:
    """Raises for two checkpoints of one run. Stable-Baselines3's zips record their `progress`;
    of other files only the names can tell."""
    names = [_STAGE.sub("#", path.as_posix()) for path in paths]
    for i, j in combinations(range(len(paths)), 2):
        if progress:
            sign = _shared_training(progress[i], progress[j], names[i] == names[j])
        else:
            sign = _NAMED_ALIKE if names[i] == names[j] else None
        if sign:
            raise LesionError(
                f"there are several checkpoints of one run, {paths[i]} and {paths[j]} ({sign}). "
                "Counted as runs they would make every interval too narrow: name one of each run, "
                "or name their folders and give a pattern under checkpoints (--checkpoints)."
            )


def _shared_training(first: Progress, second: Progress, named_alike: bool) -> str | None:
    """The sign that two files are of one training run, or None if there is none."""
    if first.seed != second.seed:
        return None
    if first.start_time and first.start_time == second.start_time:
        return "their training began at the same instant"
    if (first.steps, first.updates) == (second.steps, second.updates):
        return None
    if first.seed is not None:
        return f"both have the seed {first.seed}"
    for earlier, later in ((first, second), (second, first)):
        if 0 < earlier.steps == later.steps_at_start:
            return f"one was resumed at step {earlier.steps:,}, where the other was saved"
    return _NAMED_ALIKE if named_alike else None
