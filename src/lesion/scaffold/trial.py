"""A few episodes before the real run: they show most mistakes, and what an episode costs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import process_time

from lesion.agents.indifferent import Indifferent
from lesion.errors import LesionError, described
from lesion.experiments.lab import Lab
from lesion.experiments.locked import open_locked
from lesion.plan.checked import CheckedStudy
from lesion.provenance.files import file_hash

_EPISODES = 24
_SIZES = (50, 100, 200, 500, 1000)
_SECONDS = 150  # of CPU time, for all conditions and runs
_PLAYS_PER_LEVEL = 1.7  # donors and spreads take plays of their own


@dataclass(frozen=True)
class Trial:
    episodes: int
    """How many test episodes a few minutes allow."""
    warnings: list[str]


def try_out(checked: CheckedStudy, agent: str, max_steps: int) -> Trial:
    subject = checked.subjects[agent]
    task = checked.study.task.model_copy(update={"max_steps": max_steps})
    first = checked.study.splits.validation[0]
    splits = dict.fromkeys(("validation", "test"), range(first, first + _EPISODES))
    settings = {
        "adapter": subject.subject.agent.adapter,
        "options": subject.subject.agent.options,
        "sampled": checked.study.evaluation.actions == "sampled",
    }
    with _blamed():
        loaders = [partial(open_locked, _lock(files), settings) for files in subject.runs.values()]
        labs = [Lab(loader, task, splits, 0) for loader in loaders]
        random = Lab(lambda _, on: Indifferent(on), task, splits, 0, sampled=True)
        # A harmed agent's episodes may last as long as a random policy's.
        seconds = max(_seconds(labs[0]), _seconds(random))
    levels = sum(len(one.levels) for one in checked.experiments_of(agent, "condition").values())
    affordable = _SECONDS * _EPISODES / max(1e-9, seconds * levels * _PLAYS_PER_LEVEL * len(labs))
    episodes = max(size for size in _SIZES if size <= max(affordable, _SIZES[0]))
    return Trial(episodes, list(_warnings(labs[0])))


def _lock(files: dict[str, str]) -> dict[str, dict[str, str] | None]:
    hashed = {key: {"file": file, "sha256": file_hash(Path(file))} for key, file in files.items()}
    return {"selected": hashed.pop("file", None), **hashed}


def _seconds(lab: Lab) -> float:
    start = process_time()
    _ = lab.test.unrepeatable  # the first play also made the environments, so the second is timed
    return process_time() - start


def _warnings(lab: Lab) -> Iterator[str]:
    if lab.test.unrepeatable:
        yield f"there will be no paired result, as {lab.test.unrepeatable}"
    if lab.test.control.cut.any():
        yield f"episodes are cut after {lab.settings.max_steps:,} steps; --max-steps changes that."


@contextmanager
def _blamed() -> Iterator[None]:
    try:
        yield
    except LesionError:
        raise
    except Exception as error:
        raise LesionError(f"a trial episode failed: {described(error)}.") from error
