"""Finds the checkpoints of a run that another trainer made, and scores them on validation seeds."""

import glob
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from lesion.agents.base import AgentFailed
from lesion.agents.sources.base import Runs
from lesion.agents.sources.registry import is_recognised, without_companions
from lesion.agents.sources.runs import natural_sort_key
from lesion.agents.sources.sb3_zip import NOT_NORMALIZED
from lesion.errors import LesionError
from lesion.experiments.loading import AgentLoader
from lesion.files import files_in, path_hash
from lesion.rollout.plain_loop import check_plain_loop
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.selector import ActionSelector, NotFinite
from lesion.study.task import TaskSettings
from lesion.tasks.base import Task
from lesion.training.selection import Checkpoint, Lock, RunSummary

_NUMBER = r"(?<!\d)(?<!\d\.)(\d+(?:\.\d+(?=[km]))?)([km](?![a-z]))?"  # 500, 20k or 1.5M
_WORD = r"(?:time|env)?steps?"
_AFTER_ITS_WORD = re.compile(rf"{_WORD}[-_=]?{_NUMBER}", re.IGNORECASE)
_BEFORE_ITS_WORD = re.compile(rf"{_NUMBER}[-_]?{_WORD}", re.IGNORECASE)
_MOST_LISTED = 6


@dataclass(frozen=True)
class Found:
    """One checkpoint. `runs` describes it as its source does; an adapter's has only its path."""

    runs: Runs
    steps: int | None

    @property
    def paths(self) -> list[Path]:
        """Its own file or folder, and then its companions."""
        return self.runs.files[0]


@dataclass(frozen=True)
class RunFolder:
    """A run's `folder`, whose checkpoints match the `pattern`, or else are all that can be loaded.

    `hashes` holds, by path, the only files that count; without it, all do.
    """

    folder: Path
    pattern: str | None
    loader: AgentLoader
    hashes: Mapping[str, str] | None = None

    def checkpoints(self, task: Task, settings: TaskSettings) -> list[Found]:
        """Returns the checkpoints in the order of their steps, with those of no known step last.
        Raises if there are none, or if one does not fit the task."""
        paths = self.paths()
        steps = steps_in_names([path.relative_to(self.folder) for path in paths])
        found = [self._described(*each, task, settings) for each in zip(paths, steps, strict=True)]
        return sorted(found, key=lambda each: (each.steps is None, each.steps))

    def paths(self) -> list[Path]:
        """Returns the checkpoints' files or folders in natural order. Raises if there are none."""
        paths = self._matching(self.pattern or "**/*")
        if not (self.loader.adapter and self.pattern):  # only an adapter can be handed a folder
            paths = list(filter(Path.is_file, paths))
        if not self.loader.adapter:
            source = self.loader.named_source()
            if not self.pattern:
                paths = [path for path in paths if is_recognised(path, source)]
            paths = without_companions(paths, source)
        if not paths:
            wanted = (
                f"matches '{self.pattern}'" if self.pattern else "is of a kind that lesion loads"
            )
            held = [path.relative_to(self.folder).as_posix() for path in self._matching("**/*")]
            more = " and more" if len(held) > _MOST_LISTED else ""
            raise LesionError(
                f"no file in {self.folder} {wanted}. It holds: "
                f"{', '.join(held[:_MOST_LISTED]) or 'nothing'}{more}. Set the agent's checkpoints "
                "to a pattern of those, and give it an adapter if they need one."
            )
        return paths

    def _matching(self, pattern: str) -> list[Path]:
        pattern = pattern.removeprefix("{out}/")
        names = glob.glob(pattern, root_dir=self.folder, recursive=True)  # noqa: PTH207
        paths = sorted({self.folder / name for name in names}, key=natural_sort_key)
        if self.hashes is None:
            return paths
        hashed = self.hashes.keys()
        return [path for path in paths if any(f.as_posix() in hashed for f in files_in(path))]

    def _described(
        self, path: Path, steps: int | None, task: Task, settings: TaskSettings
    ) -> Found:
        if self.loader.adapter:
            return Found(Runs([[path]]), steps)
        loader = self.loader.model_copy(update={"normalize": self._statistics_of(path)})
        file = loader.file(path)
        source = loader.source_of([file])
        recorded = source.steps(file)
        return Found(
            source.check_runs([file], task, settings), steps if recorded is None else recorded
        )

    def _statistics_of(self, path: Path) -> str | None:
        """Returns the file of VecNormalize statistics whose name has the checkpoint's step. Those
        of another step would make it play worse than it did."""
        pattern = self.loader.normalize
        if pattern in (None, NOT_NORMALIZED):
            return pattern
        for statistics in self._matching(str(pattern)):
            steps = [steps_in_names([each.relative_to(self.folder)]) for each in (statistics, path)]
            if steps[0] == steps[1]:
                return statistics.as_posix()
        raise LesionError(
            f"no file in {self.folder} matches '{pattern}' and has the step of {path.name} in its "
            "name. Save the statistics with each checkpoint, as save_vecnormalize=True does."
        )

    def validate(
        self,
        task: Task,
        settings: TaskSettings,
        seeds: range,
        run: int,
        report: Callable[[str], None],
    ) -> RunSummary:
        """Scores each checkpoint on these seeds. One that cannot act, as after a divergence, is
        left out, and the run counts as failed."""
        found = self.checkpoints(task, settings)
        summary = RunSummary(steps=max(each.steps or 0 for each in found), validation=[])
        selector = ActionSelector(self.loader.sampled, ("validation", run))
        for each in found:
            checkpoint = self._locked(each.paths[0])
            checkpoint.companions = list(map(self._locked, each.paths[1:]))
            checkpoint.numbered = each.steps is not None
            checkpoint.steps = summary.steps if each.steps is None else each.steps
            report(checkpoint.file)
            agent = self.loader.load(Lock(rule=None, selected=checkpoint), "selected", task)
            task.actions.clips = True  # the check of the checkpoint before may have turned it off
            runner = Runner(task, agent, settings.max_steps, selector)
            try:
                played = check_plain_loop(runner, Schedule.for_testing(task, seeds)).control
            except (AgentFailed, NotFinite) as error:
                if not summary.validation:
                    raise
                summary.failure = summary.failure or f"{checkpoint.file}: {error}"
            else:
                summary.validation.append(checkpoint.model_copy(update=dict(played.scores())))
        return summary

    def _locked(self, path: Path) -> Checkpoint:
        hashes = self.hashes or {}
        digest = path_hash(path, lambda file: hashes.get(file.as_posix(), ""))
        return Checkpoint(file=path.as_posix(), sha256=digest)


def steps_in_names(names: list[Path]) -> list[int | None]:
    """Reads each checkpoint's step from its name; None if the name has no number.

    It is the number beside the word `step`. Failing that it is the first number that differs
    between the names, as the others may be a seed or a date, or else the last number.
    """
    numbers = [
        [_value(*parts) for parts in re.findall(_NUMBER, _stem(name), re.IGNORECASE)]
        for name in names
    ]
    most = max(map(len, numbers), default=0)
    columns = zip(*(each for each in numbers if len(each) == most), strict=True)
    place = next((i for i, column in enumerate(columns) if len(set(column)) > 1), most - 1)
    steps: list[int | None] = []
    for name, each in zip(names, numbers, strict=True):
        if named := _AFTER_ITS_WORD.search(_stem(name)) or _BEFORE_ITS_WORD.search(_stem(name)):
            steps.append(_value(named[1], named[2] or ""))
        else:
            steps.append(each[place] if 0 <= place < len(each) else None)
    return steps


def _stem(name: Path) -> str:
    """The name without an ending such as `.h5`."""
    return re.sub(r"\.[A-Za-z]\w*$", "", name.as_posix())


def _value(digits: str, unit: str) -> int:
    return round(float(digits) * {"": 1, "k": 10**3, "m": 10**6}[unit.lower()])
