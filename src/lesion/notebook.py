"""`lesion.examine`: the workflow's own steps, run in this process on live objects."""

import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike, fspath
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gymnasium
import pandas as pd

from lesion.agents.loaders.sb3_zip import LIVE, NOT_NORMALIZED
from lesion.errors import LesionError, LesionWarning, blaming_users_code
from lesion.pipeline.checks.study import CheckedStudy, check_study
from lesion.pipeline.graph import Graph
from lesion.pipeline.launch.job import run_inline
from lesion.pipeline.plan import StudyJobs
from lesion.pipeline.scaffold import examine as scaffold
from lesion.stats.sheets import read_csv
from lesion.study.document import FileError
from lesion.study.file import StudyFile, merge
from lesion.tasks.instances import borrow, closing_envs

_TABLES = (
    *("verdicts", "reliance", "profile", "variables", "units"),
    *("estimates", "analyses", "by_cue", "per_run", "claims", "comparison"),
)
_ZIP = "agent.zip"
_held: dict[int, Callable[[], Any]] = {}
given = SimpleNamespace()
"""Holds the labels that `examine` was handed, so that its study can name them."""


def examine(env: Any, agent: Any, *, episodes: int = 200, **study: Any) -> dict[str, pd.DataFrame]:
    """Run the standard battery, and return the tables that `lesion examine` would write.

    `env` is a Gymnasium id, a function that makes an environment, or an environment.
    `agent` is a Stable-Baselines3 model, whatever a study's `load` takes, or an object with
    `initial_state` and `step`. Further keywords are keys of a study file, such as `conditions`;
    `task={"labels": …}` may hold the function itself, and `task={"parts": …}` Python's slices.

    The tables are `verdicts`, `reliance`, `profile`, `variables`, `units`, `estimates`, `analyses`,
    `by_cue`, `per_run`, `claims`, `comparison` and `episodes`. Mistakes raise `lesion.LesionError`,
    and each caveat of the report is a `lesion.LesionWarning`.
    """
    with tempfile.TemporaryDirectory(prefix="lesion-") as folder, _holding(), blaming_users_code():
        root = Path(folder)
        own = {"task": _task(env), "agents": {scaffold.AGENT: _agent(agent, root)}}
        study = _with_written_parts(_with_named_labels(study))
        study = merge({**own, "splits": scaffold.splits_for(episodes)}, study)
        graph, files = Graph(), dict[str, Path]()
        StudyJobs(graph, _checked(study, root / f"{scaffold.NAME}.yaml"))
        for job in graph.jobs.values():
            if job.receipt.startswith("results/"):
                files |= run_inline(job, root, root)
        tables = {name: read_csv(files[name]) for name in _TABLES}
        for text in scaffold.caveat_texts(tables["verdicts"], files["levels"]):
            warnings.warn(text, LesionWarning, stacklevel=2)
        return {**tables, "episodes": pd.read_parquet(files["episodes"])}


def _checked(study: dict[str, Any], path: Path) -> CheckedStudy:
    path.write_text(scaffold.yaml_text(study), encoding="utf-8")
    try:
        checked = check_study(StudyFile(path), "quick")
    except FileError as error:
        raise LesionError(error.cause.replace(str(path.with_name(_ZIP)), "the model")) from None
    if "max_steps" in study["task"]:
        return checked
    return _checked(merge(study, {"task": {"max_steps": scaffold.step_limit(checked)}}), path)


def _with_named_labels(study: dict[str, Any]) -> dict[str, Any]:
    task = study.get("task")
    if not (isinstance(task, dict) and callable(task.get("labels"))):
        return study
    given.labels = task["labels"]
    return {**study, "task": {**task, "labels": f"{__name__}:given.labels"}}


def _with_written_parts(study: dict[str, Any]) -> dict[str, Any]:
    def text(index: Any) -> Any:
        if isinstance(index, tuple) and any(isinstance(one, slice) for one in index):
            return ", ".join(str(text(one)) for one in index)
        if isinstance(index, slice):
            ends = index.start, index.stop, *filter(None, [index.step])
            return ":".join("" if end is None else str(end) for end in ends)
        return "..." if index is ... else index

    task = study.get("task")
    if not (isinstance(task, dict) and isinstance(task.get("parts"), dict)):
        return study
    return {**study, "task": {**task, "parts": {k: text(v) for k, v in task["parts"].items()}}}


def held(key: int) -> Any:
    """A study names things; this is the name of whatever `examine` was handed."""
    return _held[key]()


@contextmanager
def _holding() -> Iterator[None]:
    try:
        with closing_envs():
            yield
    finally:
        for store in (_held, vars(given), LIVE):
            store.clear()


def _hold(make: Callable[[], Any], under: str) -> Mapping[str, object]:
    _held[len(_held)] = make
    return {under: f"{__name__}:held", "options": {"key": len(_held) - 1}}


def _task(env: Any) -> Mapping[str, object]:
    if isinstance(env, str):
        return {"id": env}
    if isinstance(env, gymnasium.Env):
        return _hold(lambda: borrow(env), "id")
    if callable(env):
        return _hold(env, "id")
    raise LesionError(
        f"env should be an id, a single Gymnasium environment or a function that makes one, "
        f"but is a {type(env).__name__}."
    )


def _agent(agent: Any, root: Path) -> Mapping[str, object]:
    if isinstance(agent, str | PathLike):
        return {"load": fspath(agent)}
    if isinstance(agent, type):
        raise LesionError(f"agent should be an object, but is the class {agent.__name__}.")
    if not hasattr(agent, "get_vec_normalize_env"):
        return _hold(lambda: agent, "adapter")
    agent.save(root / _ZIP)
    LIVE[root / _ZIP] = agent
    entry: dict[str, object] = {"load": str(root / _ZIP)}
    if normalizer := agent.get_vec_normalize_env():
        normalizer.save(entry.setdefault("normalize", str(root / "normalize.pkl")))
    env = agent.get_env()
    if env:
        entry.setdefault("normalize", NOT_NORMALIZED)
    while env:
        if "stacked_obs" in vars(env):
            entry["frame_stack"] = env.stacked_obs.n_stack
        env = vars(env).get("venv")
    return entry
