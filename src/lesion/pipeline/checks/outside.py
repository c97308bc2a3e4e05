"""Checks what a study takes from outside the workflow: agents, trainers, files and `inputs`."""

from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path
from symtable import symtable

from lesion.agents.config import NetworkConfig
from lesion.agents.sources.registry import find_runs
from lesion.agents.sources.runs import check_independent, check_outside_results, find_folders
from lesion.errors import LesionError, SettingError, blaming_users_code, unknown
from lesion.experiments.checkpoints import RunFolder
from lesion.experiments.loading import AgentLoader
from lesion.files import files_in
from lesion.parts import locate
from lesion.study.agents import AgentSettings
from lesion.study.command import OUT, SEED, TRAIN_RANGE, placeholders
from lesion.study.fields import blame
from lesion.study.grid import dotted
from lesion.study.model import Study, Subject
from lesion.study.task import Evaluation, TaskSettings
from lesion.tasks.base import Task
from lesion.training.selection import Lock

Files = dict[str, str]
"""The paths of a run's files, by their names among a job's inputs. Its own `file` comes first."""


@dataclass(frozen=True)
class Origin:
    """Where an agent's runs come from, and what is known of them before they are played."""

    runs: dict[int, Files]
    loader: AgentLoader
    configs: list[NetworkConfig] = field(default_factory=list)
    """The configs of its networks, if they are lesion's own."""
    stateful: bool = True
    """False only if the agent is known to have no state."""
    folders: dict[int, Path] = field(default_factory=dict)
    """Each run's folder, if it exists already and holds several checkpoints."""
    last: dict[int, list[Path]] = field(default_factory=dict)
    """The files of the last checkpoint in each of the `folders`."""

    def to_try(self, run: int) -> Lock:
        """Returns a lock with which to try a run before the workflow has selected anything."""
        paths = map(Path.as_posix, self.last[run]) if self.last else self.runs[run].values()
        return Lock.of_paths(paths)


def check_outside(
    agent: AgentSettings, settings: TaskSettings, task: Task, evaluation: Evaluation
) -> Origin:
    """Finds the runs of a loaded agent or an adapter, and checks that they fit the task."""
    loader = AgentLoader(**dict(agent), sampled=evaluation.actions == "sampled")
    if agent.checkpoints:
        return _check_folders(agent, loader, settings, task, evaluation)
    if agent.adapter:
        with blame("load"):
            paths = find_runs(agent.load, folders=False) if agent.load else []
            check_independent(paths)
        _check_adapter(agent.adapter)
        return Origin(_numbered([[path] for path in paths]) or {0: {}}, loader)
    try:
        with blaming_users_code():
            paths = find_runs(str(agent.load), loader.named_source())
            files = [loader.file(path) for path in paths]
            runs = loader.source_of(files).check_runs(files, task, settings)
        for run in runs.files:
            _check_lockable(run)
    except SettingError:  # it names its key already
        raise
    except LesionError as error:
        raise SettingError(("load",), str(error)) from None
    loader = loader.model_copy(update=runs.settings)
    if "actions" not in evaluation.model_fields_set:
        loader.sampled = runs.sampled
    return Origin(_numbered(runs.files), loader, runs.networks, runs.stateful)


def check_trainer(study: Study, subject: Subject) -> Origin:
    """Checks the command of a user's trainer without running it, and how its files are to load."""
    agent, words = subject.agent, subject.agent.train or []
    values = agent.command_values(subject.task.options)
    named = placeholders(words)
    for name in named:
        if name not in (valid := [SEED, OUT, *TRAIN_RANGE, *values]):
            raise SettingError(("train",), unknown("placeholder", name, valid))
    for key in dotted(agent.model_extra or {}):
        if key in (SEED, OUT, *TRAIN_RANGE):
            raise SettingError(
                (key,), "lesion gives this value. The study's seeds are under seeds."
            )
        if key not in named:
            cause = unknown("key", key, AgentSettings.model_fields).partition(" Valid:")[0]
            raise SettingError(
                (key,), f"{cause} To pass it to the trainer, write {{{key}}} in train."
            )
    loader = AgentLoader(**dict(agent), sampled=study.evaluation_of(agent).actions == "sampled")
    if agent.adapter:
        _check_adapter(agent.adapter)
    loader.named_source()
    return Origin({seed: {} for seed in study.seeds}, loader)


def _check_folders(
    agent: AgentSettings,
    loader: AgentLoader,
    settings: TaskSettings,
    task: Task,
    evaluation: Evaluation,
) -> Origin:
    """Finds the runs of an agent whose `load` names folders of checkpoints."""
    if agent.adapter:
        _check_adapter(agent.adapter)
    with blame("load"):
        folders = find_folders(str(agent.load))
    with blame("checkpoints"), blaming_users_code():
        found = [
            RunFolder(folder, agent.checkpoints, loader).checkpoints(task, settings)
            for folder in folders
        ]
    files = [
        sorted({file for each in run for path in each.paths for file in files_in(path)})
        for run in found
    ]
    last = [run[-1].runs for run in found]
    if "actions" not in evaluation.model_fields_set:
        loader.sampled = last[0].sampled
    return Origin(
        _numbered(files),
        loader,
        configs=[network for runs in last for network in runs.networks],
        stateful=any(runs.stateful for runs in last),
        folders=dict(enumerate(folders)),
        last=dict(enumerate(runs.files[0] for runs in last)),
    )


def _numbered(runs: list[list[Path]]) -> dict[int, Files]:
    """Numbers the runs from 0, and names each one's files `file`, `file1`, `file2`…"""
    return {
        run: {f"file{place or ''}": path.as_posix() for place, path in enumerate(paths)}
        for run, paths in enumerate(runs)
    }


def _check_lockable(run: list[Path]) -> None:
    """Raises unless each of a run's paths is a file that this workflow does not write."""
    if run[0].is_dir():
        raise LesionError(
            f"{run[0]} is a folder. Name a file in it, and let `reads` list the rest."
        )
    for path in run[1:]:
        if not path.is_file():
            raise LesionError(f"{path} is missing, and its source reads it with {run[0]}.")
        check_outside_results(path)


def _check_adapter(reference: str) -> None:
    """Raises unless `module:name` exists. The module is not imported, since it may import torch."""
    module, _, name = reference.partition(":")
    if locate(module) is None:
        local = sorted(
            path.stem for folder in ("", "config/studies") for path in Path(folder).glob("*.py")
        )
        cause = unknown("module", module, local) if local else f"there is no module '{module}'."
        raise SettingError(
            ("adapter",), f"{cause} Put it in the project folder or beside the study."
        )
    names = _defined_names(module)
    if names is not None and name.partition(".")[0] not in names:
        raise SettingError(("adapter",), unknown(f"name in {module}:", name, names))


def _defined_names(module: str) -> list[str] | None:
    """The names that a module binds at its top, or None if only running it can tell."""
    origin = getattr(locate(module), "origin", None) or ""
    if not origin.endswith(".py"):
        return None
    text = decode_source(Path(origin).read_bytes())
    try:
        symbols = symtable(text, origin, "exec").get_symbols()
    except SyntaxError as error:
        raise LesionError(f"{origin}:{error.lineno}: {error.msg}.") from None
    if "import *" in text or "__getattr__" in text or "globals()" in text:
        return None
    return [symbol.get_name() for symbol in symbols if symbol.is_local()]


def check_inputs(inputs: list[str]) -> None:
    """Raises for an entry of `inputs` that is missing, or is a result of this workflow."""
    for place, name in enumerate(inputs):
        with blame("inputs", place):
            if not name.strip() or not Path(name).exists():
                cause = f"there is no file or folder '{name}' (paths start at the project folder)."
                raise LesionError(cause)
            check_outside_results(Path(name))
