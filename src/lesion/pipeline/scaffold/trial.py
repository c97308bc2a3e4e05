"""A few episodes before the real run: they show most mistakes, and what an episode costs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import process_time

from lesion.agents.random_policy import UniformPolicy
from lesion.errors import LesionError, described
from lesion.experiments.lab import Lab
from lesion.experiments.loading import AgentSource
from lesion.files import file_hash
from lesion.pipeline.checks.study import CheckedStudy
from lesion.training.selection import Lock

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
    entry, sampled = subject.subject.agent, checked.study.evaluation.actions == "sampled"
    source = AgentSource(adapter=entry.adapter, options=entry.options, sampled=sampled)
    with _blamed():
        loaders = [partial(source.load, _lock(files)) for files in subject.runs.values()]
        labs = [Lab(loader, task, splits, 0) for loader in loaders]
        random = Lab(lambda _, on: UniformPolicy(on), task, splits, 0, sampled=True)
        # A harmed agent's episodes may last as long as a random policy's.
        seconds = max(_seconds(labs[0]), _seconds(random))
    levels = sum(len(one.levels) for one in checked.conditions_of(agent))
    affordable = _SECONDS * _EPISODES / max(1e-9, seconds * levels * _PLAYS_PER_LEVEL * len(labs))
    episodes = max(size for size in _SIZES if size <= max(affordable, _SIZES[0]))
    return Trial(episodes, list(_warnings(labs[0])))


def _lock(files: dict[str, str]) -> Lock:
    return Lock.of_files({file: file_hash(Path(file)) for file in files.values()})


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
