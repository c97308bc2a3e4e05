"""A run's checkpoints, the choice among them by validation scores, and the lock: the record of the
chosen files with their hashes."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer

from lesion.errors import LesionError
from lesion.files import Record, path_hash
from lesion.rollout.trace import Scores
from lesion.study.conditions import Point
from lesion.study.training import Selection
from lesion.training.tuning import Tuning

SOLVED = 0.95
"""The success rate from which a checkpoint counts as solving the task."""


class Checkpoint(Scores):
    """A file or a folder of weights. One of a run's several has its validation scores."""

    file: str
    steps: int = 0
    sha256: str = ""
    numbered: bool = True
    """False if nothing tells its step, as for `final.pt`. Its `steps` are then the run's last."""
    companions: list["Checkpoint"] = []
    """The files that are loaded with this one alone, such as its VecNormalize statistics."""

    @model_serializer(mode="wrap")
    def _file_first(self, dump: SerializerFunctionWrapHandler) -> Any:
        fields = dump(self)
        return {key: fields[key] for key in ("file", "steps") if key in fields} | fields


class Units(Record):
    """What a run measured of its task's units, besides the statistics in its checkpoints."""

    steps: int
    """The steps of random play that it took before training."""
    action_radius: list[float] | float
    """The radius of its first actions in each dimension of a Box, or just 1 for the whole of it."""
    reward_offsets: list[float]
    """What was left out of each step's reward, and of the last one's, when training ended."""


class RunSummary(Record):
    """What a finished training run records in its `run.json`. For a run of another trainer, the
    rule `validate` writes it."""

    failure: str | None = None
    """How training diverged, if it did."""
    steps: int = 0
    parameters: int = 0
    width: int = 0
    validation: list[Checkpoint] = []
    tuned: Point = {}
    """The settings that it took from pilots, by dotted key."""
    units: Units | None = None
    """None if it measured none before training."""
    plain_bytes: bool = False
    """Whether it read bytes that are no picture as they are, and not divided by 255."""

    @property
    def is_ours(self) -> bool:
        """Whether lesion's own trainer made it. Of no other is the network known."""
        return bool(self.parameters)

    @property
    def by_step(self) -> dict[int, Checkpoint]:
        """The checkpoints whose step is known, in their order. Of several, a step has the last."""
        return {each.steps: each for each in self.validation if each.numbered}

    @property
    def scaling(self) -> list[str]:
        """The ways of scaling that it used. Runs with the same settings differ in this if they were
        made by versions with other defaults."""
        used = {"measured units": self.units, "plain bytes": self.plain_bytes}
        return [name for name, is_used in used.items() if is_used]


class _Chosen(Record):
    """The fields that come first in a lock's file."""

    rule: list[str] | None
    """The scores that were compared, in order; None for an agent from outside."""
    selected: Checkpoint | None
    """None for an adapter that loads no file."""
    initial: Checkpoint | None = None
    early: Checkpoint | None = None
    """The first checkpoint after training began."""
    normalize: Checkpoint | None = None
    """An outside agent's second file, such as VecNormalize's statistics or ONNX's weights."""
    further_files: list[Checkpoint] = []
    """Its third file and all after that."""
    tuning: Tuning | None = None


class Lock(RunSummary, _Chosen):
    """A run's `selection.json`: the only way from an experiment to its weights."""

    @classmethod
    def of_training(
        cls,
        folder: Path,
        hashes: dict[str, str],
        selection: Selection,
        tuning: Tuning | None = None,
    ) -> Self:
        """The lock of the run in `folder`, whose checkpoint is selected by validation scores alone.
        `hashes` is by path."""
        summary = RunSummary.load(folder / "run.json")
        if summary.tuned != (tuning.settings if tuning else {}):
            raise LesionError(f"{folder} was not trained with the settings of its best pilot.")
        checkpoints = summary.validation
        for checkpoint in checkpoints:
            checkpoint.file = (folder / checkpoint.file).as_posix()
            checkpoint.sha256 = hashes[checkpoint.file]
        rule = rule_for(selection, checkpoints)
        return cls(
            rule=rule,
            selected=best(checkpoints, rule),
            initial=checkpoints[0],
            early=checkpoints[min(1, len(checkpoints) - 1)],
            tuning=tuning,
            **dict(summary),
        )

    @classmethod
    def of_validation(cls, summary: RunSummary, selection: Selection) -> Self:
        """The lock of a run from another trainer, whose checkpoints have been scored here."""
        rule, numbered = rule_for(selection, summary.validation), summary.by_step.values()
        return cls(
            rule=rule,
            selected=best(summary.validation, rule),
            initial=summary.by_step.get(0),
            early=next((checkpoint for checkpoint in numbered if checkpoint.steps), None),
            **dict(summary),
        )

    @classmethod
    def of_paths(cls, paths: Iterable[str]) -> Self:
        """Locks these files as they are now, for a trial before the workflow runs."""
        return cls.of_files({path: path_hash(Path(path)) for path in paths})

    @classmethod
    def of_files(cls, hashes: dict[str, str]) -> Self:
        """Locks the files of an agent from outside. `hashes` is by path, its own file's first."""
        files = [Checkpoint(file=file, sha256=sha) for file, sha in hashes.items()]
        lock = cls(rule=None, selected=files[0] if files else None)
        if len(files) > 1:
            lock.normalize = files[1]
        if len(files) > 2:
            lock.further_files = files[2:]
        return lock

    @property
    def companions(self) -> list[Checkpoint]:
        """The files that an agent from outside reads besides its own."""
        return [self.normalize, *self.further_files] if self.normalize else []

    @property
    def solved(self) -> Checkpoint | None:
        """The first checkpoint that solves the validation episodes, of each cue."""
        for checkpoint in self.validation:
            success = checkpoint.success if checkpoint.smin is None else checkpoint.smin
            if (success or 0) >= SOLVED:
                return checkpoint
        return None

    def late_gain(self) -> float | None:
        """What validation success gained over about the last quarter of the run, if it is known."""
        if len(self.by_step) < 5:
            return None
        *earlier, last = self.by_step.values()
        before = min(earlier, key=lambda checkpoint: abs(checkpoint.steps - 0.75 * last.steps))
        return None if last.success is None else last.success - (before.success or 0)


class StudyLocks(Record):
    """A study's `selection.json`, with the locks of all its runs."""

    agents: dict[str, dict[str, Lock]]
    """By agent and seed."""


def rule_for(selection: Selection, validation: list[Checkpoint]) -> list[str]:
    """The scores to compare, in order. Without cues, success stands in for `smin`, the success rate
    of the worst cue."""
    known = {key for row in validation for key, value in row.by_name().items() if value is not None}
    wanted = ["success" if key == "smin" and key not in known else key for key in selection.by]
    return [*dict.fromkeys(key for key in wanted if key in known), "steps"]


def best(validation: list[Checkpoint], rule: list[str]) -> Checkpoint:
    """The checkpoint with the highest scores, compared in the rule's order."""

    def sort_key(row: Checkpoint) -> list[float]:
        scores = {**row.by_name(), "steps": row.steps}
        return [scores[key] or 0 for key in rule]

    return max(validation, key=sort_key)
