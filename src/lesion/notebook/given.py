"""A study names things. While `examine` runs, what it was handed has a name in this module."""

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
        """Stable-Baselines3's, by the zip that each was saved as."""

    def name(self, thing: Any, like: Any, role: str) -> str:
        """A reference to `thing`, called as `like` or its class is, or else by its role."""
        own = getattr(like, "__name__", type(like).__name__)
        taken = {*self._objects, *globals(), *gymnasium.registry, "partial"}
        name = own if re.fullmatch(r"[A-Za-z]\w*", own) and own not in taken else f"your_{role}"
        self._objects[name] = thing
        return f"{__name__}:{name}"

    @contextmanager
    def at_hand(self) -> Iterator[None]:
        _named.update(self._objects)
        LIVE.update(self.models)
        try:
            with blaming_users_code(), closing_envs():
                yield
        except LesionError as error:
            error.args = (as_read(str(error)),)
            raise
        finally:
            _named.clear()
            LIVE.clear()


def as_read(text: str) -> str:
    """With each reference as its reader knows it."""
    return text.replace(f"{__name__}:", "notebook:")
