"""Reads a run folder of the RL Baselines3 Zoo, as data: no tag or string in it is evaluated."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import gymnasium
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import SafeConstructor

from lesion.errors import LesionError
from lesion.parts import import_object
from lesion.study.fields import Options

_ARGUMENTS = "*/args.yml"
_MOVED = {"gym.": "gymnasium.", "utils.wrappers.": "rl_zoo3.wrappers."}


class _Constructor(SafeConstructor):
    """The Zoo writes an OrderedDict under a Python tag."""


def _tagged(constructor: SafeConstructor, tag: str, node: Any) -> Any:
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
        return folder.is_dir() and any(folder.glob(_ARGUMENTS))

    @classmethod
    def read(cls, path: Path) -> Self:
        """From the folder, or from one of its zips in place of the final model."""
        folder = path if path.is_dir() else path.parent
        found = sorted(folder.glob(_ARGUMENTS))
        if len(found) != 1:
            raise LesionError(f"{folder} should have one <environment>/args.yml, as a Zoo run has.")
        inner = found[0].parent
        arguments, config = _read(found[0]), _read(inner / "config.yml")
        model = folder / f"{inner.name}.zip" if path.is_dir() else path
        statistics = inner / "vecnormalize.pkl" if config.get("normalize") else None
        for file in filter(None, (model, statistics)):
            if not file.is_file():
                others = ", ".join(one.name for one in sorted(folder.glob("*.zip")))
                remedy = f" To take another, name it: {others}." * bool(others and file == model)
                raise LesionError(f"{file} is missing from the Zoo run.{remedy}")
        if config.get("vec_env_wrapper"):
            raise LesionError(
                f"{inner}/config.yml has the vec_env_wrapper {config['vec_env_wrapper']}, which "
                "only an adapter can apply."
            )
        try:
            options = {**(config.get("env_kwargs") or {}), **(arguments.get("env_kwargs") or {})}
            wrappers = _wrappers(config.get("env_wrapper") or [])
            frames, env = int(config.get("frame_stack") or 1), _env(arguments)
            if "_Code(" in repr([options, wrappers]):
                raise ValueError("the environment's or a wrapper's arguments hold a Python object")
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise LesionError(f"the settings in {inner} cannot be used ({error!r}).") from None
        return cls(model, statistics, frames, env, options, wrappers)

    @classmethod
    def read_alike(cls, paths: list[Path]) -> list[Self]:
        """Several training runs of one agent."""
        runs = [cls.read(path) for path in paths]
        setups = [(r.env, r.options, r.wrappers, r.frame_stack, not r.statistics) for r in runs]
        for path, setup in zip(paths, setups, strict=True):
            if setup != setups[0]:
                raise LesionError(
                    f"{paths[0]} and {path} differ in their environment, wrappers or "
                    "normalisation, so they are not runs of one agent."
                )
        return runs

    def check_wrappers(self) -> None:
        """A study calls whatever it names, so a folder may name only wrappers."""
        for name, _ in self.wrappers:
            found = import_object(name)
            if not (isinstance(found, type) and issubclass(found, gymnasium.Wrapper)):
                raise LesionError(
                    f"the Zoo run of {self.model} names {name}, which is no Gymnasium wrapper. "
                    "If you trust it, give it as --wrapper."
                )


def _read(path: Path) -> dict[str, Any]:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        return dict(yaml.load(path))
    except (OSError, YAMLError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise LesionError(f"{path} cannot be read as the Zoo's settings ({cause}).") from None


def _env(arguments: dict[str, Any]) -> str:
    env, packages = arguments["env"], arguments.get("gym_packages") or []
    if not re.fullmatch(r"([\w.]+:)?[\w./-]+-v\d+", env):  # a study would call any other
        raise ValueError(f"{env} is no Gymnasium id")
    return f"{packages[-1]}:{env}" if packages and ":" not in env else env


def _wrappers(given: Any) -> list[tuple[str, Options]]:
    found: list[tuple[str, Options]] = []
    for one in given if isinstance(given, list) else [given]:
        ((name, options),) = one.items() if isinstance(one, dict) else [(one, None)]
        for old, new in _MOVED.items():
            name = new + name.removeprefix(old) if name.startswith(old) else name
        found.append((":".join(name.rsplit(".", 1)), dict(options or {})))
    return found
