"""Turns a study's `task` section into a task: its environment, wrappers and labels."""

import re
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

import gymnasium

from lesion.builtin import TASKS
from lesion.errors import LesionError, SettingError, described, unknown
from lesion.parts import import_module, import_object
from lesion.study.fields import Options, blame
from lesion.study.secrets import resolve
from lesion.study.task import TaskSettings
from lesion.tasks.atari import as_whole_games
from lesion.tasks.base import BatchedTask, Env, Info, Task
from lesion.tasks.gymnasium_adapter import GymnasiumTask
from lesion.tasks.instances import close_quietly

READY_LABELS = {"minigrid-memory": "lesion.tasks.minigrid:memory_labels"}
_USUAL_MODULES = {
    "MiniGrid-|BabyAI-": "minigrid",
    "popgym-": "popgym",
    r"ALE/|\w+NoFrameskip-": "ale_py",
    r"\w+NoVel-v": "lesion.tasks.no_velocity",
}
"""For a pattern of task ids, the module that registers them."""


def make_task(settings: TaskSettings) -> Task:
    """The task in its batched form where it has one, else through Gymnasium."""
    task = _batched_or_gymnasium_task(settings)
    task.study_names.parts = settings.parts
    task.study_names.variables = settings.variables
    return task


def _batched_or_gymnasium_task(settings: TaskSettings) -> Task:
    batched = _batched_form(settings)
    if batched is None:
        with blame():
            make = partial(make_env, settings)
            return GymnasiumTask(make, settings.metrics, settings.instances, settings.success)
    if settings.labels:
        raise SettingError(("labels",), "a batched task gives its labels in its frames.")
    if settings.success:
        raise SettingError(("success",), "a batched task gives its success as an episode ends.")
    with blame("options"):
        return batched.parse(resolve(settings.options))


def make_env(settings: TaskSettings, **extra: Any) -> Env:
    """One environment, with its wrappers and labels; `extra` joins its options."""
    factory = _factory(settings.id)
    with blame("options"):
        options = resolve(settings.options)
    try:
        env = factory(**options, **extra)
    except SettingError as error:
        raise SettingError(("options", *error.keys), error.cause) from None
    except Exception as error:
        cause = f"the environment could not be made: {described(error)}."
        raise SettingError(("options",) if settings.options else ("id",), cause) from error
    if not isinstance(env, gymnasium.Env):
        raise SettingError(("id",), f"gave a {type(env).__name__}, not a Gymnasium environment.")
    try:
        for wrapper, options in settings.wrapping:
            env = _wrap(env, wrapper, options)
        env = as_whole_games(env)
        with blame("labels"):
            return Labelled(env, settings.labels) if settings.labels else env
    except LesionError:
        close_quietly(env)
        raise


def _batched_form(settings: TaskSettings) -> type[BatchedTask] | None:
    """The BatchedTask that the settings name, or None if it must be played through Gymnasium."""
    if settings.id in TASKS:
        found = None if settings.wrapped else import_object(TASKS[settings.id].batched)
    else:
        found = _factory(settings.id)
    return found if isinstance(found, type) and issubclass(found, BatchedTask) else None


def _factory(task_id: str) -> Callable[..., Any]:
    """What makes the environment: `gymnasium.make` for an id, or the object `module:name`."""
    module_name, _, name = task_id.rpartition(":")
    with blame("id"):
        import_module(module_name or usual_module(name))
        if name in gymnasium.registry:
            return partial(gymnasium.make, name, disable_env_checker=True)
        if module_name and name.replace(".", "_").isidentifier():
            return import_object(task_id)
        cause = unknown("task", name, gymnasium.registry).partition(" Valid:")[0]
        raise LesionError(f"{cause} If a module registers it, write module:{name}.")


def usual_module(task_id: str) -> str:
    """The module that registers the id with Gymnasium when it is imported."""
    for start, module in _USUAL_MODULES.items():
        if re.match(start, task_id):
            return module
    return "gymnasium"


def _wrap(env: Env, reference: str, options: Options) -> Env:
    with blame("wrappers"):
        wrapper, options = import_object(reference), resolve(options)
        try:
            return wrapper(env, **options)
        except Exception as error:
            raise LesionError(f"{reference} failed: {described(error)}.") from error


class LabelsFailed(LesionError):
    """The labels' function is at fault, not the environment."""


def _reference(name: str) -> str:
    """The `module:function` of the labels, which may be given as that or by a ready name."""
    if ":" in name:
        return name
    if name.strip().lower() not in READY_LABELS:
        raise LesionError(
            f"{unknown('labels', name, READY_LABELS)} Name your own as module:function."
        )
    return READY_LABELS[name.strip().lower()]


class Labelled(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Merges `labels(env, observation, info)` into `info`, after each reset and each step.

    Where the environment itself ignores the option `cue`, the function can supply twins: its
    attribute `twin(env, cue)` is a context manager, inside which a reset gives that cue.
    """

    def __init__(self, env: Env, name: str) -> None:
        super().__init__(env)
        self._labels: Callable[[Env, Any, Info], Any] = import_object(_reference(name))

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        twin = getattr(self._labels, "twin", None)
        cue = (options or {}).get("cue")
        with twin(self.env, cue) if twin and cue is not None else nullcontext():
            observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._merged(observation, info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, self._merged(observation, info)

    def _merged(self, observation: Any, info: Info) -> Info:
        try:
            labels = self._labels(self.env, observation, info)
        except Exception as error:
            cause = str(error) if isinstance(error, LesionError) else f"{described(error)}."
            raise LabelsFailed(f"the labels failed: {cause}") from error
        if not isinstance(labels, Mapping):
            raise LabelsFailed(f"the labels should be a dict, but they are {labels!r:.40}.")
        return {**info, **labels}
