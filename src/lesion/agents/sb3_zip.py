"""What planning needs to know of a Stable-Baselines3 zip. It reads it without torch."""

import base64
import json
import pickle
import re
import zipfile
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gymnasium import spaces

from lesion.errors import LesionError
from lesion.tasks.base import Task
from lesion.tasks.spaces import Space

NOT_NORMALIZED = "none"
"""The value of `normalize` for an agent whose VecNormalize left observations alone."""


def is_sb3(path: Path) -> bool:
    return path.suffix.lower() == ".zip"


class Sb3Zip:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with zipfile.ZipFile(path) as archive:
                if broken := archive.testzip():
                    raise zipfile.BadZipFile(f"its member {broken} is corrupt")
                self.recurrent = b"lstm_actor.weight" in archive.read("policy.pth")
                self._data: dict[str, Any] = json.loads(archive.read("data"))
            policy = self._data["policy_class"].get("__module__", "")
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, ValueError) as error:
            raise LesionError(
                f"{path} is damaged, or is not a Stable-Baselines3 zip ({error}). Copy it again, "
                "or write it anew with model.save()."
            ) from None
        if "clip_range" not in self._data or "maskable" in policy:
            raise LesionError(
                f"{path} holds a policy of {policy}, but only PPO and RecurrentPPO load as they "
                "are. Give the agent an adapter that loads it."
            )

    @property
    def modules(self) -> list[str]:
        """Those that its classes come from, such as a features extractor of the user's."""
        named = re.findall(r"<class '([\w.]+)\.\w+'>", json.dumps(self._data.get("policy_kwargs")))
        found = {*named, self._data["policy_class"].get("__module__", "")}
        return sorted(found - {"", "__main__"})

    def check(self, task: Task, normalize: str | None) -> None:
        if not all(map(find_spec, ["stable_baselines3", *["sb3_contrib"] * self.recurrent])):
            raise LesionError(
                f"{self.path} needs lesion's extra sb3, which is not installed. Run: "
                "pip install stable-baselines3 sb3-contrib"
            )
        for kind, own in (("observation", task.declared_space), ("action", task.actions.space)):
            if _form(theirs := self._space(kind)) not in (_form(own), _form(own, transposed=True)):
                raise LesionError(
                    f"{self.path} was trained with the {kind} space {_brief(theirs)}, but the "
                    f"task's is {_brief(own)}. Name the environment that it was trained on, with "
                    "the same options and wrappers."
                )
        theirs, own = self._space("action"), task.actions.space
        if isinstance(own, spaces.Box) and theirs != own:
            raise LesionError(
                f"{self.path} was trained with the actions {theirs}, but the task's are {own}. "
                "Add the wrapper that rescaled them."
            )
        if self._data.get("_last_original_obs") is not None and not normalize:
            raise LesionError(
                f"{self.path} was trained under VecNormalize, and would act at random without its "
                "statistics. Give their file as normalize (for lesion examine, --normalize); if "
                f"only rewards were scaled, give '{NOT_NORMALIZED}'."
            )

    def _space(self, kind: str) -> Space:
        try:
            return pickle.loads(base64.b64decode(self._data[f"{kind}_space"][":serialized:"]))
        except Exception as error:
            raise LesionError(
                f"{self.path}: its {kind} space cannot be read ({type(error).__name__}: {error}). "
                "Load it with the library versions that saved it, and save it again."
            ) from None


def _form(space: Space, transposed: bool = False) -> Any:
    """What must agree. The library moves a picture's channels first."""
    if isinstance(space, spaces.Dict):
        return {key: _form(part, transposed) for key, part in space.items()}
    shape = space.shape or ()
    if transposed and len(shape) == 3 and space.dtype == "uint8":
        shape = (shape[2], *shape[:2])
    return type(space).__name__, shape, str(getattr(space, "nvec", getattr(space, "n", "")))


def _brief(space: Space) -> str:
    if isinstance(space, spaces.Dict):
        return f"Dict({', '.join(f'{key}: {_brief(part)}' for key, part in space.items())})"
    if isinstance(space, spaces.Box):
        return f"Box{space.shape}"
    return f"{space!s:.60}" if space.shape is not None else type(space).__name__
