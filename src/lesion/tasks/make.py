"""Turns a study's `task` section into a task: its environment, wrappers and labels."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from inspect import Parameter, signature
from typing import Any

import gymnasium
from gymnasium.vector import VectorEnv

from lesion.builtin import TASKS
from lesion.errors import LesionError, SettingError, described, unknown
from lesion.parts import import_module, import_object
from lesion.study.fields import Options, blame
from lesion.study.secrets import resolve
from lesion.study.task import TaskSettings
from lesion.tasks.atari import as_whole_games
from lesion.tasks.base import BatchedTask, Task
from lesion.tasks.gymnasium_adapter import GymnasiumTask
from lesion.tasks.instances import Instances, close_quietly
from lesion.tasks.labels import Labelled, Labels
from lesion.tasks.simulator import Simulator
from lesion.tasks.simulator_task import SimulatorTask
from lesion.tasks.vector import VectorSimulator

_SLOTS = 64
"""How many environments a vector is asked for."""
_WRAPPER_FOR = {
    "gym": ("an environment of the old gym", "lesion.tasks.wrappers:from_old_gym"),
    "pettingzoo": ("a PettingZoo game of several players", "lesion.tasks.wrappers:OnePlayer"),
}
"""For a library, what its environments are, and the wrapper that makes them Gymnasium's."""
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
            pool = Instances(partial(make_env, settings), settings.instances)
            kind = SimulatorTask if isinstance(pool.first, Simulator) else GymnasiumTask
            return kind(pool, settings.metrics, settings.success)
    if settings.labels:
        raise SettingError(("labels",), "a batched task gives its labels in its frames.")
    if settings.success:
        raise SettingError(("success",), "a batched task gives its success as an episode ends.")
    with blame("options"):
        return batched.parse(resolve(settings.options))


def make_env(settings: TaskSettings, **extra: Any) -> Any:
    """One Gymnasium environment or a Simulator, with its wrappers and labels; `extra` joins its
    options."""
    factory = _factory(settings.id)
    with blame("options"):
        options = resolve(settings.options)
    try:
        made = _call_factory(factory, {**options, **extra}, settings.instances or _SLOTS)
    except SettingError as error:
        raise SettingError(("options", *error.keys), error.cause) from None
    except Exception as error:
        cause = f"the environment could not be made: {described(error)}."
        raise SettingError(("options",) if settings.options else ("id",), cause) from error
    env, *params = made if is_gymnax_style(made) else [made]
    try:
        for wrapper, options in settings.wrapping:
            env = _wrap(env, wrapper, options)
        return _ready(env, params, settings)
    except LesionError:
        if hasattr(env, "close"):
            close_quietly(env)
        raise


def is_gymnax_style(made: Any) -> bool:
    """Whether it is the pair `(env, params)`."""
    return isinstance(made, tuple) and len(made) == 2 and hasattr(made[0], "step")


def _call_factory(factory: Callable[..., Any], options: Options, slots: int) -> Any:
    """Calls the factory. One that takes `num_envs` and makes a vector is asked for `slots`, unless
    the options say how many."""
    wanted = None
    with suppress(ValueError):  # compiled code may tell no signature
        wanted = None if "num_envs" in options else signature(factory).parameters.get("num_envs")
    if wanted is None:
        return factory(**options)
    if wanted.default is not Parameter.empty:  # with its default, it may make a single environment
        made = factory(**options)
        if not isinstance(made, VectorEnv):
            return made
        made.close()
    return factory(**options, num_envs=slots)


def _ready(env: Any, params: list[Any], settings: TaskSettings) -> Any:
    """The wrapped environment with its labels, in the form that lesion plays. `params` holds those
    of a gymnax-style one, and is empty for any other."""
    if isinstance(env, gymnasium.Env):
        env = as_whole_games(env)
        with blame("labels"):
            return Labelled(env, settings.labels) if settings.labels else env
    with blame("labels"):
        labels = Labels(settings.labels) if settings.labels else None
    if isinstance(env, VectorEnv):
        return VectorSimulator(env, labels, settings.metrics)
    if not params:
        raise SettingError(("id",), _why_refused(env))
    try:
        simulator = import_object("lesion.tasks.gymnax:GymnaxSimulator")  # it imports JAX
        return simulator(env, *params, labels, settings.metrics)
    except SettingError:
        raise
    except LesionError as error:
        raise SettingError(("id",), str(error)) from error


def _why_refused(made: Any) -> str:
    """Says that this is no environment that lesion plays, and what would make it one."""
    for kind in type(made).__mro__:
        if known := _WRAPPER_FOR.get(kind.__module__.partition(".")[0]):
            what, wrapper = known
            return f"gave {what}. Add the wrapper {wrapper}, under task.wrappers or with --wrapper."
    if hasattr(made, "input_spec"):
        return "gave a TorchRL environment. Return the Gymnasium environment that it wraps."
    if hasattr(made, "default_params"):
        return "gave a gymnax-style environment alone. Return the pair (env, params)."
    return (
        f"gave a {type(made).__name__}, not a Gymnasium environment, a VectorEnv or a "
        "gymnax-style (env, params)."
    )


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
        if "gym" in sys.modules and name in sys.modules["gym"].envs.registry:
            return partial(sys.modules["gym"].make, name, disable_env_checker=True)
        cause = unknown("task", name, gymnasium.registry).partition(" Valid:")[0]
        if name.endswith(("-bsuite", "-misc", "-MinAtar")):
            raise LesionError(f"for gymnax's {name}, write gymnax:make with the option env_id.")
        raise LesionError(f"{cause} If a module registers it, write module:{name}.")


def usual_module(task_id: str) -> str:
    """The module that registers the id with Gymnasium when it is imported."""
    for start, module in _USUAL_MODULES.items():
        if re.match(start, task_id):
            return module
    return "gymnasium"


def _wrap(env: Any, reference: str, options: Options) -> Any:
    with blame("wrappers"):
        wrapper, options = import_object(reference), resolve(options)
        try:
            return wrapper(env, **options)
        except Exception as error:
            raise LesionError(f"{reference} failed: {described(error)}.") from error
