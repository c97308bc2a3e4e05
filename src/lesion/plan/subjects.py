"""Checks a study's task and agents, and finds each agent's runs and code."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lesion.agents.base import STATE
from lesion.agents.blueprint import Blueprint
from lesion.errors import Keys, LesionError, SettingError, unknown
from lesion.experiments.abilities import Abilities
from lesion.experiments.locked import CHECKPOINT_LOADER
from lesion.provenance.fingerprint import defined_names, locate
from lesion.study.conditions import EPISODE_COLUMNS, STANDARD_METRICS
from lesion.study.fields import blame
from lesion.study.model import Study, Subject
from lesion.study.task import TaskSettings
from lesion.tasks.base import Task
from lesion.tasks.opening import open_task, task_modules
from lesion.tasks.spaces import flat_size

_CHECKPOINT = r"step-\d+\.safetensors"


class Tasks:
    """Opens each form of a study's task once."""

    def __init__(self, study: Study) -> None:
        self._opened: dict[str, Task] = {}
        self._base = self.open(study.task, ("task", "options"))
        _check_metrics(study.task, self._base)
        self.modules = task_modules(study.task)

    def open(self, settings: TaskSettings, options_at: Keys) -> Task:
        """`options_at` is where the options that may be wrong stand in the study."""
        key = repr(settings)
        if key not in self._opened:
            try:
                task = self._opened[key] = open_task(settings)
                with blame("options"):  # some mistakes show only when an episode is laid out
                    task.start(np.arange(2), [None] * 2)
            except SettingError as error:
                in_options = error.keys[:1] == ("options",)
                keys = (*options_at, *error.keys[1:]) if in_options else ("task", *error.keys)
                raise SettingError(keys, error.cause) from None
        return self._opened[key]

    def check_change(self, settings: TaskSettings, options: dict[str, Any], keys: Keys) -> None:
        """An agent meets the changed task without retraining, so its spaces must stay."""
        before, after = self.open(settings, keys), self.open(settings.changed(options), keys)
        shapes = [
            (flat_size(task.observation_space), task.action_count) for task in (before, after)
        ]
        if shapes[0] != shapes[1]:
            cause = "this changes the task's observations or actions, so it needs a variant."
            raise SettingError(keys, cause)


@dataclass(frozen=True)
class CheckedSubject:
    subject: Subject
    runs: dict[int, str | None]
    """Each run's seed, with its file if it is loaded."""
    abilities: Abilities
    modules: list[str]
    """The code that the agent acts by."""
    task_modules: list[str]
    reach: int | None
    """The length of its window, if its memory is one."""
    cue_distance: int | None
    cues: list[str]

    @property
    def warning(self) -> str | None:
        if not (self.reach and self.cue_distance and self.reach < self.cue_distance):
            return None
        return (
            f"a window of {self.reach} steps is too short to hold the cue, which can lie "
            f"{self.cue_distance} steps before the decision."
        )


def check_subject(study: Study, subject: Subject, tasks: Tasks) -> CheckedSubject:
    agent = subject.agent
    task = tasks.open(subject.task, ("variants", subject.variant, "task"))
    runs: dict[int, str | None] = dict.fromkeys(study.seeds if agent.trained else [0])
    if agent.trained:
        owner = ("agents", subject.base) if "task" in agent.training else ()
        tasks.check_change(subject.task, subject.training.task, (*owner, "training", "task"))
        varied = study.variants[subject.variant].task if subject.variant else {}
        for key in varied.keys() & subject.training.task.keys():
            cause = "the variants set this option too, and would all be trained alike."
            raise SettingError((*owner, "training", "task", key), cause)
    with blame("agents", subject.base):
        blueprints = [Blueprint.of(agent, task)] if agent.trained else []
        if agent.load:
            with blame("load"):
                files = _files(agent.load)
                runs = dict(enumerate(files))
                blueprints = (
                    [] if agent.adapter else [_stored_blueprint(Path(f), task) for f in files]
                )
        modules = [_adapter_module(agent.adapter)] if agent.adapter else [CHECKPOINT_LOADER]
    modules += [
        type(part).__module__ for b in blueprints for part in (b.declaration(), b.encoding())
    ]
    abilities = Abilities(_sites(blueprints[0]) if blueprints else (STATE,), bool(task.cues))
    reach = blueprints[0].declaration().reach if blueprints else None
    return CheckedSubject(
        subject,
        runs,
        abilities,
        modules,
        tasks.modules,
        reach,
        task.cue_distance,
        [str(cue) for cue in task.cues],
    )


def _check_metrics(settings: TaskSettings, task: Task) -> None:
    for name in settings.metrics:
        if name in (
            *EPISODE_COLUMNS,
            *STANDARD_METRICS,
            "p_correct",
            "as_donor",
            "as_twin",
        ) or name.endswith("_change"):
            raise SettingError(("task", "metrics"), f"the name '{name}' is taken by lesion's own.")
        if task.metrics is not None and name not in task.metrics:
            raise SettingError(("task", "metrics"), unknown("metric", name, task.metrics))


def _sites(blueprint: Blueprint) -> tuple[str, ...]:
    return (*[STATE] * blueprint.declaration().stateful, *blueprint.sites())


def _adapter_module(reference: str) -> str:
    """Found, not imported: it may import torch."""
    module, _, name = reference.partition(":")
    if locate(module) is None:
        local = sorted(
            path.stem for folder in ("", "config/studies") for path in Path(folder).glob("*.py")
        )
        cause = unknown("module", module, local) if local else f"there is no module '{module}'."
        raise SettingError(
            ("adapter",), f"{cause} Put it in the project folder or beside the study."
        )
    names = defined_names(module)
    if names is not None and name.partition(".")[0] not in names:
        raise SettingError(("adapter",), unknown(f"name in {module}:", name, names))
    return module


def _files(pattern: str) -> list[str]:
    """In natural order, so that seed10 comes after seed9."""
    found = [pattern] if Path(pattern).is_file() else glob.glob(pattern, recursive=True)  # noqa: PTH207
    files = [Path(path).as_posix() for path in found if Path(path).is_file()]
    if not files:
        raise LesionError(f"no file matches '{pattern}' (paths start at the project folder).")
    for path in map(Path, files):
        if path.resolve().is_relative_to(Path("results").resolve()):
            raise LesionError(f"{path} may be replaced by this workflow; load a copy of it.")
    folders = [Path(path).parent for path in files if re.fullmatch(_CHECKPOINT, Path(path).name)]
    if len(set(folders)) < len(folders):
        raise LesionError(f"'{pattern}' matches several checkpoints of one run; keep one a run.")
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), path))


def _stored_blueprint(path: Path, task: Task) -> Blueprint:
    blueprint = Blueprint.from_checkpoint(path, path.read_bytes())
    blueprint.check_fits(path, task)
    return blueprint
