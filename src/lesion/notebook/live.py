"""Turns the live objects of a call of `examine` into a study."""

import tempfile
import warnings
from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import gymnasium

from lesion.agents.sources.sb3 import save_live_model
from lesion.errors import LesionError, LesionWarning, blaming_users_code
from lesion.notebook.examination import Examination
from lesion.notebook.given import Given
from lesion.pipeline.checks.study import CheckedStudy, check_study
from lesion.pipeline.scaffold import examine as scaffold
from lesion.results.facts import StudyFacts
from lesion.study.document import FileError
from lesion.study.file import StudyFile, merge
from lesion.tasks.instances import borrow
from lesion.tasks.make import is_gymnax_style

_ZIP, _TITLE = "agent.zip", "What does this agent use?"


def examine(
    env: Any,
    agent: Any,
    *,
    episodes: int = 200,
    trust: bool = False,
    agent_source: type | str | None = None,
    **study: Any,
) -> Examination:
    """Run the standard experiments, and return the tables and the report of `lesion examine`.

    `env` is a Gymnasium id, an environment, a VectorEnv, a gymnax-style `(env, params)`, or a
    function that makes one of those.
    `agent` is a Stable-Baselines3 model, whatever a study's `load` takes, or an object with
    `initial_state` and `step`. Further keywords are keys of a study file, such as `conditions`;
    `task={"labels": …}` may hold the function itself, a `do` the class itself,
    and `task={"parts": …}` Python's slices.
    With `trust`, the agent's files may run code of their own; a live model needs none.
    `agent_source` is a subclass of `lesion.Source` that loads those files, or its `module:Class`.

    The tables are `verdicts`, `suffices`, `faults`, `reliance`, `profile`, `variables`, `units`,
    `estimates`, `analyses`, `by_cue`, `per_run`, `claims`, `comparison`, `over_training`,
    `over_training_means` and `episodes`. Mistakes raise `lesion.LesionError`, and each caveat of
    the report is a `lesion.LesionWarning`.
    """
    folder, given = tempfile.TemporaryDirectory(prefix="lesion-"), Given()
    root = Path(folder.name)
    with blaming_users_code():
        base = {
            "task": _task_section(env, given),
            "agents": {scaffold.AGENT: _agent_entry(agent, root, given)},
        }
    if trust and isinstance(agent, str | PathLike):
        base = merge(base, {"agents": {scaffold.AGENT: {"trust": True}}})
    if isinstance(agent_source, type):
        agent_source = given.name(agent_source, agent_source, "source")
    if not isinstance(agent_source, str | None):
        raise LesionError("agent_source should be a class, but is an object. Leave out the ().")
    if agent_source:
        base = merge(base, {"agents": {scaffold.AGENT: {"source": agent_source}}})
    study = _with_written_parts(_with_named_classes(_with_named_labels(study, given), given))
    study = merge({**base, "title": _TITLE, "splits": scaffold.splits_for(episodes)}, study)
    with given.importable():
        examination = Examination(_checked(study, root / f"{scaffold.NAME}.yaml"), given, folder)
    for text in StudyFacts.load(root / "results/quick" / scaffold.NAME / "levels.json").warnings:
        warnings.warn(text, LesionWarning, stacklevel=2)
    return examination


def _checked(study: dict[str, Any], path: Path) -> CheckedStudy:
    """Writes the study to `path` and checks it. Without `max_steps`, it gets the task's limit."""
    path.write_text(scaffold.yaml_text(study), encoding="utf-8")
    try:
        checked = check_study(StudyFile(path), "quick")
    except FileError as error:
        raise LesionError(error.cause.replace(str(path.with_name(_ZIP)), "the model")) from None
    if "max_steps" in study["task"]:
        return checked
    return _checked(merge(study, {"task": {"max_steps": scaffold.step_limit(checked)}}), path)


def _with_named_labels(study: dict[str, Any], given: Given) -> dict[str, Any]:
    """Replaces a function under `task.labels` by a name for it."""
    task = study.get("task")
    if not (isinstance(task, dict) and callable(task.get("labels"))):
        return study
    labels = given.name(task["labels"], task["labels"], "labels")
    return {**study, "task": {**task, "labels": labels}}


def _with_named_classes(study: dict[str, Any], given: Given) -> dict[str, Any]:
    """Replaces each class under the `do` of a condition, an analysis or a question by a name."""
    for section in ("conditions", "analyses", "questions"):
        entries = study.get(section)
        for name, entry in entries.items() if isinstance(entries, dict) else ():
            if isinstance(entry, dict) and isinstance(entry.get("do"), type):
                reference = given.name(entry["do"], entry["do"], "class")
                study = {**study, section: {**study[section], name: {**entry, "do": reference}}}
    return study


def _with_written_parts(study: dict[str, Any]) -> dict[str, Any]:
    """Writes Python's slices under `task.parts` as the text that a study file has."""

    def text(index: Any) -> Any:
        if isinstance(index, tuple) and any(isinstance(axis, slice) for axis in index):
            return ", ".join(str(text(axis)) for axis in index)
        if isinstance(index, slice):
            ends = (
                [index.start, index.stop, index.step] if index.step else [index.start, index.stop]
            )
            return ":".join("" if end is None else str(end) for end in ends)
        return "..." if index is ... else index

    task = study.get("task")
    if not (isinstance(task, dict) and isinstance(task.get("parts"), dict)):
        return study
    return {**study, "task": {**task, "parts": {k: text(v) for k, v in task["parts"].items()}}}


def _task_section(env: Any, given: Given) -> Mapping[str, object]:
    """Returns the study's `task` for an id, an environment or a function that makes one."""
    if isinstance(env, str):
        return {"id": env}
    if isinstance(env, gymnasium.Env | gymnasium.vector.VectorEnv):
        return {"id": given.name(lambda: borrow(env), env.unwrapped, "environment")}
    if is_gymnax_style(env):
        return {"id": given.name(lambda: env, env[0], "environment")}
    if callable(env):
        return {"id": given.name(env, env, "environment")}
    if hasattr(env, "step"):  # another library's, which a wrapper under `task` may turn into one
        return {"id": given.name(lambda: borrow(env), env, "environment")}
    raise LesionError(
        f"env should be an id, a Gymnasium environment or vector, a gymnax-style (env, params) or "
        f"a function that makes one, but is a {type(env).__name__}."
    )


def _agent_entry(agent: Any, root: Path, given: Given) -> Mapping[str, object]:
    """Returns the study's entry for the agent. A Stable-Baselines3 model is saved in `root`."""
    if isinstance(agent, str | PathLike):
        return {"load": fspath(agent)}
    if isinstance(agent, type):
        raise LesionError(f"agent should be an object, but is the class {agent.__name__}.")
    if not hasattr(agent, "get_vec_normalize_env"):
        return {"adapter": given.name(lambda: agent, agent, "agent")}
    given.models[root / _ZIP] = agent
    return save_live_model(agent, root / _ZIP)
