"""Finds the checkpoints of a run that another trainer made, and scores them on validation seeds."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from lesion.agents.base import Agent, AgentFailed
from lesion.agents.sources.base import Runs
from lesion.agents.sources.registry import is_recognised, without_companions
from lesion.agents.sources.runs import natural_sort_key
from lesion.agents.sources.sb3_zip import NOT_NORMALIZED
from lesion.errors import LesionError, blaming_users_code
from lesion.experiments.loading import AgentLoader
from lesion.files import files_in, path_hash
from lesion.rollout.plain_loop import check_plain_loop
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.selector import ActionSelector, NotFinite
from lesion.study.task import TaskSettings
from lesion.tasks.base import Task
from lesion.training.selection import Checkpoint, Lock, RunSummary

_NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:e\+?\d\d?(?!\d))?)([km](?![a-z]))?")  # 500, 1e5 or 1.5m
_STEP_BEFORE, _STEP_AFTER = re.compile(r"steps?[-_=]?$"), re.compile(r"[-_]?(time|env)?step")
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
        file = self.loader.file(path)
        recorded = self.loader.source_of([file]).steps(file)
        statistics = self._statistics_of(path, steps, recorded)
        source = self.loader.model_copy(update={"normalize": statistics}).source_of([file])
        return Found(
            source.check_runs([file], task, settings), steps if recorded is None else recorded
        )

    def _statistics_of(self, path: Path, named: int | None, recorded: int | None) -> str | None:
        """Returns the file of VecNormalize statistics whose name has the step that the checkpoint's
        name gives, or that it has `recorded`. Those of another step would make it play worse than
        it did. Where no step is named, the most similar name decides."""
        pattern = self.loader.normalize
        if pattern in (None, NOT_NORMALIZED):
            return pattern
        files = self._matching(str(pattern))
        steps = steps_in_names([file.relative_to(self.folder) for file in files])
        for wanted in [recorded, None] if named is None else [named, recorded]:
            names = [f.as_posix() for f, step in zip(files, steps, strict=True) if step == wanted]
            if names:
                return get_close_matches(path.as_posix(), names, n=1, cutoff=0)[0]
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
            agent = self._loaded(checkpoint, task)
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

    def _loaded(self, checkpoint: Checkpoint, task: Task) -> Agent:
        try:
            with blaming_users_code():
                return self.loader.load(Lock(rule=None, selected=checkpoint), "selected", task)
        except LesionError as error:
            remedy = "If it is no checkpoint, set the agent's checkpoints to leave it out"
            raise LesionError(f"{checkpoint.file} cannot be loaded. {remedy}.\n  {error}") from None

    def _locked(self, path: Path) -> Checkpoint:
        hashes = self.hashes or {}
        digest = path_hash(path, lambda file: hashes.get(file.as_posix(), ""))
        return Checkpoint(file=path.as_posix(), sha256=digest)


def steps_in_names(names: list[Path]) -> list[int | None]:
    """Reads each checkpoint's step from its name; None if the name does not tell.

    Names that differ only in their numbers form a series. A name that is in none, beside others
    that are, is something like `best_0.93.pt`.
    """
    shared = os.path.commonpath([name.parent for name in names]) if len(names) > 1 else ""
    stems = [_stem(name.relative_to(shared)) for name in names]
    series: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for stem in stems:
        series[tuple(text.strip("-") for text in _NUMBER.split(stem)[::3])].append(stem)
    longer = [members for members in series.values() if len(members) > 1]
    steps: dict[str, int] = {}
    for members in longer or series.values():
        steps |= _steps_of_series(members)
    return [steps.get(stem) for stem in stems]


def _steps_of_series(stems: list[str]) -> dict[str, int]:
    """Of the whole numbers that differ between the names, takes the one beside the word `step`, or
    else the first. A single name gives its last in place of the first."""
    columns = list(zip(*map(_NUMBER.finditer, stems), strict=True))
    whole = [column for column in columns if all(_value(n).is_integer() for n in column)]
    varying = [column for column in whole if len(set(map(_value, column))) > 1]
    candidates = varying if len(stems) > 1 else whole[::-1]
    if not candidates:
        return {}
    column = max(candidates, key=lambda column: _is_called_step(column[0]))
    return {number.string: int(_value(number)) for number in column}


def _is_called_step(number: re.Match[str]) -> tuple[bool, bool]:
    """Whether the word `step` stands before the number, and whether it stands after it."""
    before, after = number.string[: number.start()], number.string[number.end() :]
    return bool(_STEP_BEFORE.search(before)), bool(_STEP_AFTER.match(after))


def _stem(name: Path) -> str:
    """The name in lower case, without an ending such as `.h5`."""
    return re.sub(r"\.[a-z]\w*$", "", name.as_posix().lower())


def _value(number: re.Match[str]) -> float:
    return round(float(number[1]) * {None: 1, "k": 1e3, "m": 1e6}[number[2]], 6)
