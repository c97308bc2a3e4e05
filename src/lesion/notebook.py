"""`lesion.examine`: the workflow's own steps, run in this process on live objects."""

import copy
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import gymnasium
import pandas as pd

from lesion.errors import LesionError
from lesion.plan.checked import check_study
from lesion.plan.graph import Graph
from lesion.plan.jobs import StudyJobs
from lesion.scaffold.examine import AGENT, MAX_STEPS, NAME, splits_for, yaml_text
from lesion.stats.sheets import read_csv
from lesion.steps.launch.inline import run_inline
from lesion.study.document import FileError
from lesion.study.file import StudyFile
from lesion.study.presets import merge

_TABLES = ("verdicts", "reliance", "estimates", "analyses", "by_cue", "per_run", "claims")
_held: dict[int, Callable[[], Any]] = {}


def examine(env: Any, agent: Any, *, episodes: int = 200, **study: Any) -> dict[str, pd.DataFrame]:
    """Run the standard battery, and return the tables that `lesion examine` would write.

    `env` is a Gymnasium id, a function that makes an environment, or an environment to copy.
    `agent` is a PPO or RecurrentPPO model, a path or glob pattern of saved ones, or an object with
    `initial_state` and `step`. Further keywords are keys of a study file, such as `conditions`.

    The tables are `verdicts`, `reliance`, `estimates`, `analyses`, `by_cue`, `per_run`, `claims`
    and `episodes`. Mistakes raise `lesion.errors.LesionError`.
    """
    with tempfile.TemporaryDirectory(prefix="lesion-") as folder, _holding():
        root = Path(folder)
        own = {
            "task": {**_task(env), "max_steps": MAX_STEPS},
            "agents": {AGENT: _agent(agent, root)},
            "splits": splits_for(episodes),
        }
        (root / f"{NAME}.yaml").write_text(yaml_text(merge(own, study)), encoding="utf-8")
        try:
            checked = check_study(StudyFile(root / f"{NAME}.yaml"), "quick")
        except FileError as error:
            raise LesionError(error.cause) from None
        graph, files = Graph(), dict[str, Path]()
        StudyJobs(graph, checked)
        for job in graph.jobs.values():
            if job.receipt.startswith("results/"):
                files |= run_inline(job, root, root)
        tables = {name: read_csv(files[name]) for name in _TABLES}
        return {**tables, "episodes": pd.read_parquet(files["episodes"])}


def held(key: int) -> Any:
    """A study names things; this is the name of whatever `examine` was handed."""
    return _held[key]()


@contextmanager
def _holding() -> Iterator[None]:
    try:
        yield
    finally:
        _held.clear()


def _hold(make: Callable[[], Any], under: str) -> dict[str, Any]:
    _held[len(_held)] = make
    return {under: f"{__name__}:held", "options": {"key": len(_held) - 1}}


def _task(env: Any) -> dict[str, Any]:
    if isinstance(env, str):
        return {"id": env}
    if isinstance(env, gymnasium.Env):  # each copy is reset with a seed before it is used
        return _hold(partial(copy.deepcopy, env), "id")
    if callable(env):
        return _hold(env, "id")
    raise LesionError(
        f"env should be an id, a single Gymnasium environment or a function that makes one, "
        f"but is a {type(env).__name__}."
    )


def _agent(agent: Any, root: Path) -> dict[str, Any]:
    if isinstance(agent, str | PathLike):
        return {"load": fspath(agent)}
    if isinstance(agent, type):
        raise LesionError(f"agent should be an object, but is the class {agent.__name__}.")
    if not hasattr(agent, "get_vec_normalize_env"):
        return _hold(lambda: agent, "adapter")
    agent.save(root / "agent.zip")
    entry = {"load": str(root / "agent.zip")}
    if normalizer := agent.get_vec_normalize_env():
        normalizer.save(entry.setdefault("normalize", str(root / "normalize.pkl")))
    return entry
