"""Keeps the import paths of released docs and examples working, where the code has moved."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old module, with the one that holds its names now. Both are under `lesion.`.
_MOVED = {
    "agents.layers.base": "agents.modules",
    "agents.layers.image": "agents.modules",
    "agents.layers.window": "agents.memories.history",
    **{f"agents.layers.{n}": f"agents.memories.{n}" for n in ("gru", "lstm", "transformer")},
    **{f"agents.layers.{n}": f"agents.encoders.{n}" for n in ("mlp", "conv", "impala")},
    **{
        f"experiments.interventions.{name}": "experiments.interventions.ablation"
        for name in ("zero", "reset", "noise", "block", "restore")
    },
    "agents.network": "agents.network_agent",
    "experiments.bench": "experiments.episodes",
    "plan.workflow": "pipeline.workflow",
    "rollout.hooks": "agents.hooks",
    "tasks.cheese.procgen": "replications.cheese.procgen",
    "tasks.cheese.rules": "replications.cheese.task",
    "tasks.dungeon.room": "replications.dungeon.room",
    "tasks.dungeon.task": "replications.dungeon.task",
    "tasks.tmaze.env": "replications.tmaze.env",
    "tasks.tmaze.rules": "replications.tmaze.task",
    **{
        f"tasks.{n}.rules": f"replications.dungeon.{n}"
        for n in ("seal", "door", "locks", "binding")
    },
}
_RENAMED = {
    "Bench": "EpisodeSet",
    "Now": "StepContext",
    "Reading": "Activations",
    "Tap": "StepHooks",
    "untapped": "NO_HOOKS",
    "Visit": "HookFn",
}


class _Aliases(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        is_package = any(f"lesion.{old}".startswith(f"{name}.") for old in _MOVED)
        if name.startswith("lesion.") and (is_package or name.removeprefix("lesion.") in _MOVED):
            return ModuleSpec(name, self, is_package=is_package)
        return None

    def exec_module(self, module: ModuleType) -> None:
        if moved := _MOVED.get(module.__name__.removeprefix("lesion.")):
            names = {k: v for k, v in vars(import_module(f"lesion.{moved}")).items() if k[0] != "_"}
            names |= {old: names[new] for old, new in _RENAMED.items() if new in names}
            vars(module).update(names)


def install() -> None:
    """Adds the finder last, so that it is asked only for modules that do not exist."""
    sys.meta_path.append(_Aliases())
