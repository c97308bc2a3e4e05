"""Reads a run folder of the RL Baselines3 Zoo, as data: no tag or string in it is evaluated."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import gymnasium
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor

from lesion.agents.sources.pickles import GIVE_TRUST
from lesion.bundled import is_library
from lesion.errors import LesionError
from lesion.parts import import_object, locate
from lesion.study.fields import Options, as_list
from lesion.study.task import TaskSettings
from lesion.tasks.base import Task
from lesion.tasks.instances import layers
from lesion.tasks.make import usual_module

_ARGUMENTS = "*/args.yml"
_RENAMED_MODULES = {
    "gym.": "gymnasium.",
    "utils.wrappers.": "rl_zoo3.wrappers.",
    "gym_minigrid.": "minigrid.",
}
_CHECKPOINT = re.compile(r"(.+)_(\d+_steps)\.zip")
_KNOWN_WRAPPERS = re.compile(
    r"(gymnasium\.wrappers(\.[a-z]\w*)?|stable_baselines3\.common\.atari_wrappers"
    r"|sb3_contrib\.common\.wrappers(\.[a-z]\w*)?|minigrid\.wrappers|rl_zoo3\.wrappers)"
    r":(?!RecordVideo)[A-Z]\w*"  # that one writes wherever its arguments say
)
_KNOWN_PACKAGES = ("ale_py", "minigrid", "popgym")


class _Constructor(SafeConstructor):
    """A safe constructor that also reads the Python tags which the Zoo writes."""


def _tagged(constructor: SafeConstructor, tag: str, node: Any) -> Any:
    """A tuple or an OrderedDict as plain data, and any other Python object as an inert `_Code`."""
    if tag == "tuple":
        return constructor.construct_sequence(node, deep=True)
    if tag == "object/apply:collections.OrderedDict":
        return dict(*constructor.construct_sequence(node, deep=True))
    return _Code(tag)


@dataclass(frozen=True)
class _Code:
    """Any other Python object. Most, such as an activation function, matter only to training."""

    tag: str


_Constructor.add_multi_constructor("tag:yaml.org,2002:python/", _tagged)


@dataclass(frozen=True)
class ZooRun:
    """A trained agent with all that the Zoo put between it and its environment."""

    model: Path
    statistics: Path | None
    frame_stack: int
    env: str
    options: Options
    wrappers: list[tuple[str, Options]]
    """Each as `module:Class`, with its arguments."""

    @staticmethod
    def is_run(folder: Path) -> bool:
        """Whether it is a run folder of the Zoo."""
        return folder.is_dir() and any(folder.glob(_ARGUMENTS))

    @classmethod
    def is_model(cls, path: Path) -> bool:
        """Whether it is a zip that the Zoo wrote into a run."""
        is_final = (path.with_suffix("") / "args.yml").is_file()
        saved = is_final or path.name == "best_model.zip" or _CHECKPOINT.fullmatch(path.name)
        return bool(saved) and cls.is_run(path.parent)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Reads a run from its folder, or from one of its zips in place of the final model."""
        folder = path if path.is_dir() else path.parent
        found = sorted(folder.glob(_ARGUMENTS))
        if len(found) != 1:
            raise LesionError(f"{folder} should have one <environment>/args.yml, as a Zoo run has.")
        inner = found[0].parent
        arguments, config = _read_yaml(found[0]), _read_yaml(inner / "config.yml")
        model = folder / f"{inner.name}.zip" if path.is_dir() else path
        statistics = _statistics_of(model, inner) if config.get("normalize") else None
        for file in filter(None, (model, statistics)):
            if not file.is_file():
                others = ", ".join(other.name for other in sorted(folder.glob("*.zip")))
                remedy = f" To take another, name it: {others}." if others and file == model else ""
                raise LesionError(f"{file} is missing from the Zoo run.{remedy}")
        if config.get("vec_env_wrapper"):
            raise LesionError(
                f"{inner}/config.yml has the vec_env_wrapper {config['vec_env_wrapper']}, which "
                "only an adapter can apply."
            )
        try:
            options = dict(arguments.get("env_kwargs") or config.get("env_kwargs") or {})
            wrappers = _wrappers(config.get("env_wrapper") or [])
            frames, env = int(config.get("frame_stack") or 1), _env(arguments)
            if "_Code(" in repr([options, wrappers]):
                raise ValueError("the environment's or a wrapper's arguments hold a Python object")
            if "${" in repr([options, wrappers]):  # a study would fill it in
                raise ValueError("the arguments name an environment variable")
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise LesionError(f"the settings in {inner} cannot be used ({error!r}).") from None
        return cls(model, statistics, frames, env, options, wrappers)

    @classmethod
    def read_alike(cls, paths: list[Path]) -> list[Self]:
        """Reads several runs, and raises unless they were all trained in the same setup."""
        runs = [cls.read(path) for path in paths]
        setups = [(r.env, r.options, r.wrappers, r.frame_stack, not r.statistics) for r in runs]
        for path, setup in zip(paths, setups, strict=True):
            if setup != setups[0]:
                raise LesionError(
                    f"{paths[0]} and {path} differ in their environment, wrappers or "
                    "normalisation, so they are not runs of one agent."
                )
        return runs

    @property
    def files(self) -> list[Path]:
        """Its zip, and then its VecNormalize statistics if it has any."""
        return [self.model, self.statistics] if self.statistics else [self.model]

    @property
    def sampled(self) -> bool:
        """Whether the Zoo's `enjoy` samples its actions, as it does on Atari and MiniGrid."""
        name = self.env.rpartition(":")[2]
        on_atari = any(wrapper.endswith(":AtariWrapper") for wrapper, _ in self.wrappers)
        return on_atari or usual_module(name) in ("ale_py", "minigrid")

    def check_env(self, trust: bool) -> None:
        """Raises if its environment's id names a module that is not known to be harmless, since
        making the environment would import that."""
        module, _, name = self.env.rpartition(":")
        if trust or (not module and usual_module(name) not in _KNOWN_PACKAGES):
            return
        module = module or usual_module(name)
        if not (module in _KNOWN_PACKAGES and _is_installed(module)):
            raise self._untrusted(module, "library")

    def check_wrappers(self, trust: bool) -> None:
        """Raises unless all that it names as wrappers are wrappers, and without `trust` known ones.
        A study imports and calls whatever it names."""
        for name, _ in self.wrappers:
            if not trust and not (_KNOWN_WRAPPERS.fullmatch(name) and _is_installed(name)):
                raise self._untrusted(name, "Gymnasium wrapper")
            found = import_object(name)
            if not (isinstance(found, type) and issubclass(found, gymnasium.Wrapper)):
                raise LesionError(
                    f"the Zoo run of {self.model} names {name}, which is no Gymnasium wrapper. "
                    "If you trust it, give it as --wrapper."
                )

    def check_task(self, settings: TaskSettings, task: Task) -> None:
        """Raises where the task lacks something that the run had. What the study sets otherwise is
        taken as meant."""
        stated = {name.rpartition(":")[2]: given for name, given in settings.wrapping}
        for name, options in self.wrappers:
            kind = name.rpartition(":")[2]
            if kind not in task.class_names:
                raise LesionError(f"it was trained under {name}. Add that to task.wrappers.")
            if kind in stated and options.keys() - stated[kind].keys():
                raise LesionError(
                    f"it was trained under {name} with {options}. Give those in task.wrappers."
                )
        env = task.gymnasium_env
        if env is None:
            return
        spec = env.unwrapped.spec
        has_plain_view = "ObservationWrapper" not in task.class_names
        if "NoVel-" in self.env and spec and "NoVel-" not in spec.id and has_plain_view:
            raise LesionError(f"it was trained without velocities. Give task.id: {self.env}.")
        for key, value in self.options.items():
            if key not in (*settings.options, "render_mode") and not _may_have(env, key, value):
                raise LesionError(
                    f"it was trained with the env_kwargs {key}: {value!r}, which the task lacks. "
                    "Give that under task.options, or another value if you mean to change it."
                )

    def _untrusted(self, name: str, kind: str) -> LesionError:
        return LesionError(
            f"the Zoo run of {self.model} names {name}, which is no {kind} known to be harmless, "
            f"and importing it could run any code. {GIVE_TRUST}"
        )


def _statistics_of(model: Path, inner: Path) -> Path:
    """The model's VecNormalize file: the one that CheckpointCallback saved with it, or else the
    run's, which the Zoo's `enjoy` takes."""
    if checkpoint := _CHECKPOINT.fullmatch(model.name):
        saved_with_it = model.with_name(f"{checkpoint[1]}_vecnormalize_{checkpoint[2]}.pkl")
        if saved_with_it.is_file():
            return saved_with_it
    return inner / "vecnormalize.pkl"


def _is_installed(name: str) -> bool:
    """Whether the top package of `name` is an installed library or is absent, rather than one that
    merely lies in the working folder."""
    found = locate(re.split("[.:]", name)[0])
    return found is None or is_library(found.origin or "")


def _may_have(env: gymnasium.Env[Any, Any], key: str, value: Any) -> bool:
    """Whether the environment may have been made with `key=value`: false only if its attributes or
    its spec show otherwise."""
    held = [vars(layer).get(name) for layer in layers(env) for name in (key, f"_{key}")]
    held = [item for item in held if item is not None]
    if spec := env.unwrapped.spec:
        held.append(spec.kwargs.get(key))
    return not held or any(_as_data(item) == value for item in held)


def _as_data(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _read_yaml(path: Path) -> dict[str, Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        return dict(yaml.load(path))
    except (OSError, YAMLError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise LesionError(f"{path} cannot be read as the Zoo's settings ({cause}).") from None


def _env(arguments: dict[str, Any]) -> str:
    """The run's environment as a study names it: `Id`, or `module:Id`."""
    env, packages = arguments["env"], arguments.get("gym_packages") or []
    if not re.fullmatch(r"([\w.]+:)?[\w./-]+-v\d+", env):  # a study would call any other
        raise ValueError(f"{env} is no Gymnasium id")
    return f"{packages[-1]}:{env}" if packages and ":" not in env else env


def _wrappers(given: Any) -> list[tuple[str, Options]]:
    """Converts the Zoo's `env_wrapper` to pairs of `module:Class` and its arguments."""
    found: list[tuple[str, Options]] = []
    for entry in as_list(given):
        if isinstance(entry, dict):
            ((name, options),) = entry.items()
        else:
            name, options = entry, None
        for old, new in _RENAMED_MODULES.items():
            if name.startswith(old):
                name = new + name.removeprefix(old)
        found.append((":".join(name.rsplit(".", 1)), dict(options or {})))
    return found
