"""Checks what a study takes from outside the workflow: agents, their runs' files, and `inputs`."""

import re
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path
from symtable import symtable

from lesion.agents.config import NetworkConfig
from lesion.agents.loaders.exported import ExportOptions
from lesion.agents.loaders.formats import EXPORTS, format_of
from lesion.agents.loaders.onnx import weights_file
from lesion.agents.loaders.runs import check_independent, matching
from lesion.agents.loaders.sb3_statistics import read_statistics
from lesion.agents.loaders.sb3_zip import NOT_NORMALIZED, Sb3Zip
from lesion.agents.loaders.zoo import ZooRun
from lesion.errors import LesionError, SettingError, unknown
from lesion.experiments.loading import AgentSource
from lesion.parts import locate
from lesion.study.agents import AgentSettings
from lesion.study.fields import blame
from lesion.study.task import Evaluation, TaskSettings
from lesion.tasks.base import Task
from lesion.training.selection import Lock

_KEYS = {
    "normalize": ("Stable-Baselines3 zips", ["sb3"]),
    "frame_stack": ("Stable-Baselines3 zips", ["sb3"]),
    "options": ("an adapter or an exported file", EXPORTS),
}
Files = dict[str, str]
"""A run's `file`, and perhaps its `normalize` or its `weights`."""


@dataclass(frozen=True)
class Origin:
    """Where an agent's runs come from."""

    runs: dict[int, Files]
    source: AgentSource
    configs: list[NetworkConfig] = field(default_factory=list)
    """Of those that are lesion's networks."""
    stateful: bool = True
    """Of an adapter, only running it can tell."""


def check_outside(
    agent: AgentSettings, settings: TaskSettings, task: Task, evaluation: Evaluation
) -> Origin:
    """Finds a loaded agent's or an adapter's runs, and checks that they fit the task."""
    source = AgentSource(**dict(agent), sampled=evaluation.actions == "sampled")
    with blame("load"):
        files = find_files(agent.load, folders=not agent.adapter) if agent.load else []
    runs = {run: {"file": file} for run, file in enumerate(files)}
    paths = [Path(file) for file in files]
    if agent.adapter:
        _check_adapter(agent.adapter)
        with blame("load"):
            check_independent(paths)
        return Origin(runs or {0: {}}, source)
    with blame("load"):
        kinds = {"zoo" if p.is_dir() else format_of(p, p.read_bytes()): p for p in paths}
        if len(kinds) > 1:
            one, other, *_ = kinds.values()
            raise LesionError(f"{one} and {other} are of different kinds; make them two agents.")
    (kind,) = kinds
    for key, allowed in _KEYS.items():
        if getattr(agent, key) and kind not in allowed[1]:
            raise SettingError((key,), f"this applies only to {allowed[0]}.")
    described = agent.normalize or agent.frame_stack
    if kind == "zoo" or (kind == "sb3" and not described and all(map(ZooRun.is_model, paths))):
        with blame("load"):
            found = ZooRun.read_alike(paths)
            found[0].check_task(settings, task)
        if "actions" not in evaluation.model_fields_set:
            source.sampled = found[0].sampled
        return _zips(*_from_zoo(found, source), task)
    if kind == "sb3":
        return _zips(_with_statistics(runs, agent.normalize), source, task)
    with blame("load"):
        check_independent(paths)
    if kind in EXPORTS:
        return _exports(runs, source, task)
    with blame("load"):
        return Origin(runs, source, [_stored_config(path, task) for path in paths])


def find_files(pattern: str, folders: bool = False) -> list[str]:
    """In natural order, so that seed10 comes after seed9. With `folders`, Zoo runs count too."""
    found = matching(pattern)
    paths = [p for p in map(Path, found) if p.is_file() or (folders and ZooRun.is_run(p))]
    files = [path.as_posix() for path in paths if path not in map(weights_file, paths)]
    if not files:
        raise LesionError(f"no file matches '{pattern}' (paths start at the project folder).")
    for path in map(Path, files):
        check_outside_results(path)
    return sorted(files, key=_natural_order)


def _natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _zips(runs: dict[int, Files], source: AgentSource, task: Task) -> Origin:
    with blame("load"):
        zips = [Sb3Zip(Path(files["file"]), trust=source.trust) for files in runs.values()]
        check_independent([one.path for one in zips], [one.progress for one in zips])
        for one in zips:
            one.check(task, source.normalize, source.frame_stack)
        memories = {(one.recurrent, one.frames(task, source.frame_stack)) for one in zips}
        if len(memories) > 1:
            raise LesionError("these zips differ in their LSTM or frames; make them two agents.")
    if not source.trust:  # else reading them would import torch
        for name in {files["normalize"] for files in runs.values() if "normalize" in files}:
            with blame("normalize"):
                read_statistics(Path(name).read_bytes(), trust=False)
    return Origin(runs, source, stateful=memories != {(False, 1)})


def _with_statistics(runs: dict[int, Files], normalize: str | None) -> dict[int, Files]:
    if normalize in (None, NOT_NORMALIZED):
        return runs
    with blame("normalize"):
        found = find_files(str(normalize))
        if len(found) not in (1, len(runs)):
            counts = f"{len(found)} files for {len(runs)} runs"
            raise LesionError(f"this gives {counts}; give one for all, or one for each.")
    return {run: {**files, "normalize": found[run % len(found)]} for run, files in runs.items()}


def _from_zoo(found: list[ZooRun], source: AgentSource) -> tuple[dict[int, Files], AgentSource]:
    given = [{"file": one.model, "normalize": one.statistics} for one in found]
    runs = [{key: path.as_posix() for key, path in one.items() if path} for one in given]
    normalize = runs[0].get("normalize", NOT_NORMALIZED)
    settings = {"normalize": normalize, "frame_stack": found[0].frame_stack}
    return dict(enumerate(runs)), source.model_copy(update=settings)


def _exports(runs: dict[int, Files], source: AgentSource, task: Task) -> Origin:
    with blame("options"):
        ExportOptions.parse(source.options)
    for files in runs.values():
        if (weights := weights_file(Path(files["file"]))).is_file():
            files["weights"] = weights.as_posix()
    with blame("load"):
        agents = (source.load(Lock.of_paths(f.values()), "selected", task) for f in runs.values())
        states = [agent.initial_state(1) for agent in agents]
    return Origin(runs, source, stateful=any(states))


def _check_adapter(reference: str) -> None:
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
    return [one.get_name() for one in symbols if one.is_local()]


def _stored_config(path: Path, task: Task) -> NetworkConfig:
    config = NetworkConfig.from_checkpoint(path, path.read_bytes())
    config.check_fits(path, task)
    return config


def check_inputs(inputs: list[str]) -> None:
    """Raises for an entry of `inputs` that is missing, or is a result of this workflow."""
    for place, name in enumerate(inputs):
        with blame("inputs", place):
            if not name.strip() or not Path(name).exists():
                cause = f"there is no file or folder '{name}' (paths start at the project folder)."
                raise LesionError(cause)
            check_outside_results(Path(name))


def check_outside_results(path: Path) -> None:
    """Or a test result could reach a training, and a job could make itself stale."""
    results = Path("results").resolve()
    if path.resolve().is_relative_to(results):
        raise LesionError(f"{path} may be replaced by this workflow; load a copy of it.")
    if results.is_relative_to(path.resolve()):
        raise LesionError(f"{path} holds this workflow's own results; name what is used in it.")
