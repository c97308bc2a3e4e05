"""Checks what a study takes from outside the workflow: agents, their runs' files, and `inputs`."""

import glob
import re
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path
from symtable import symtable

from lesion.agents.config import NetworkConfig
from lesion.agents.loaders.sb3_zip import NOT_NORMALIZED, Sb3Zip, is_sb3
from lesion.errors import LesionError, SettingError, unknown
from lesion.parts import locate
from lesion.study.agents import AgentSettings
from lesion.study.fields import blame
from lesion.tasks.base import Task

_CHECKPOINT = r"step-\d+\.safetensors"
Files = dict[str, str]
"""A run's `file`, and perhaps its `normalize`."""


@dataclass(frozen=True)
class Origin:
    """Where an agent's runs come from."""

    runs: dict[int, Files]
    configs: list[NetworkConfig] = field(default_factory=list)
    """Of those that are lesion's networks."""
    stateful: bool = True
    """Of an adapter, only running it can tell."""


def check_outside(agent: AgentSettings, task: Task) -> Origin:
    """Finds a loaded agent's or an adapter's runs, and checks that they fit the task."""
    with blame("load"):
        files = find_files(agent.load) if agent.load else []
    runs = {run: {"file": file} for run, file in enumerate(files)}
    paths = [Path(file) for file in files]
    if agent.adapter:
        _check_adapter(agent.adapter)
        return Origin(runs or {0: {}})
    if all(map(is_sb3, paths)):
        return _zips(runs, paths, agent.normalize, task)
    if agent.normalize:
        raise SettingError(("normalize",), "this applies only to Stable-Baselines3 zips.")
    with blame("load"):
        return Origin(runs, [_stored_config(path, task) for path in paths])


def find_files(pattern: str) -> list[str]:
    """In natural order, so that seed10 comes after seed9."""
    found = [pattern] if Path(pattern).is_file() else glob.glob(pattern, recursive=True)  # noqa: PTH207
    files = [Path(path).as_posix() for path in found if Path(path).is_file()]
    if not files:
        raise LesionError(f"no file matches '{pattern}' (paths start at the project folder).")
    for path in map(Path, files):
        check_outside_results(path)
    folders = [Path(path).parent for path in files if re.fullmatch(_CHECKPOINT, Path(path).name)]
    if len(set(folders)) < len(folders):
        raise LesionError(f"'{pattern}' matches several checkpoints of one run; keep one a run.")
    return sorted(files, key=_natural_order)


def _natural_order(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _zips(runs: dict[int, Files], paths: list[Path], normalize: str | None, task: Task) -> Origin:
    with blame("load"):
        zips = [Sb3Zip(path) for path in paths]
        for one in zips:
            one.check(task, normalize)
        if len({one.recurrent for one in zips}) > 1:
            raise LesionError("these are PPO and RecurrentPPO zips; make them two agents.")
    if normalize and normalize != NOT_NORMALIZED:
        with blame("normalize"):
            statistics = find_files(normalize)
            if len(statistics) not in (1, len(runs)):
                counts = f"{len(statistics)} files for {len(runs)} runs"
                raise LesionError(f"this gives {counts}; give one for all, or one for each.")
        for run, files in runs.items():
            files["normalize"] = statistics[run % len(statistics)]
    return Origin(runs, stateful=zips[0].recurrent)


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
