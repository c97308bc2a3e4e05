"""Gives names to the live objects that `examine` is handed.

A study can only name its environment and agent as `module:object`. So while `examine` runs, those
objects are attributes of this module.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium

from lesion.agents.sources.sb3_zip import LIVE
from lesion.errors import LesionError, blaming_users_code
from lesion.tasks.instances import closing_envs

_named: dict[str, Any] = {}


def __getattr__(name: str) -> Any:
    if name not in _named:
        raise AttributeError(name)
    return _named[name]


class Given:
    """The live objects of one call."""

    def __init__(self) -> None:
        self._objects: dict[str, Any] = {}
        self.models: dict[Path, Any] = {}
        """Stable-Baselines3 models, by the zip that each was saved as."""

    def name(self, thing: Any, like: Any, role: str) -> str:
        """Returns a `module:object` for `thing`. It takes the name of `like` or of its class, so
        that the report reads well. If that name cannot serve, it is named after its `role`."""
        name = getattr(like, "__name__", type(like).__name__)
        taken = {*self._objects, *globals(), *gymnasium.registry, "partial"}
        if name in taken or not re.fullmatch(r"[A-Za-z]\w*", name):
            name = f"your_{role}"
        while name in taken:
            name += "_"
        self._objects[name] = thing
        return f"{__name__}:{name}"

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Makes the objects importable by their names, until the block ends."""
        _named.update(self._objects)
        LIVE.update(self.models)
        try:
            with blaming_users_code(), closing_envs():
                yield
        except LesionError as error:
            error.args = (with_short_references(str(error)),)
            raise
        finally:
            _named.clear()
            LIVE.clear()


def with_short_references(text: str) -> str:
    """Shortens each reference to this module, for a message or the report."""
    return text.replace(f"{__name__}:", "notebook:")
