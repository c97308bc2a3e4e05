"""What planning needs to know of a Stable-Baselines3 zip."""

import base64
import io
import json
import pickle
import re
import zipfile
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from lesion.errors import LesionError
from lesion.tasks.base import Task
from lesion.tasks.spaces import Space, parts_of

NOT_NORMALIZED = "none"
"""The value of `normalize` for an agent whose VecNormalize left observations alone."""
LIVE: dict[Path, Any] = {}
"""Models handed to `lesion.examine`, by the zip that describes them. A zip would lose a hook."""
_HUGE = 1e30  # some libraries write infinity as the largest float


def is_sb3(path: Path) -> bool:
    """Whether the file is taken for a Stable-Baselines3 model, by its suffix."""
    return path.suffix.lower() == ".zip"


class Sb3Zip:
    """A zip's description of its policy. `content` is the file's bytes, if they have been read."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path = path
        try:
            with zipfile.ZipFile(io.BytesIO(content) if content else path) as archive:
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
        for theirs, own in self._other_bounds(task):
            if normalize in (None, NOT_NORMALIZED) and _is_rescaled(theirs):
                raise LesionError(
                    f"{self.path} was trained on observations {_range(theirs)}, but the task's are "
                    f"{_range(own)}. Add the wrapper that rescaled or normalised them, with the "
                    "statistics that it had."
                )

    def doubts(self, task: Task) -> tuple[str, ...]:
        if not (other := self._other_bounds(task)):
            return ()
        theirs, own = map(_range, other[0])
        cause = f"it was trained on observations {theirs}, but the task's are {own}."
        return (f"{cause} If a wrapper changed them, add it.",)

    def _other_bounds(self, task: Task) -> list[tuple[spaces.Box, spaces.Box]]:
        """The parts of the observation that had other bounds in training: then, and now."""
        trained, parts = parts_of(self._space("observation")), parts_of(task.declared_space)
        pairs = [(trained[name], own) for name, own in parts.items() if name in trained]
        return [
            (theirs, own)
            for theirs, own in pairs
            if isinstance(theirs, spaces.Box) and isinstance(own, spaces.Box)
            if not np.allclose(_bounds(theirs), _bounds(own), rtol=1e-4)
        ]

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


def _bounds(space: spaces.Box) -> np.ndarray:
    """Sorted, since the library may have moved a picture's axes."""
    return np.sort(np.clip(np.array([space.low, space.high], float).reshape(2, -1), -_HUGE, _HUGE))


def _is_rescaled(space: spaces.Box) -> bool:
    """Whether it has the bounds that normalising or rescaling wrappers declare."""
    low, high = _bounds(space)
    usual = [(-_HUGE, _HUGE), (-10, 10), (-1, 1), (0, 1)]
    return any((low == a).all() and (high == b).all() for a, b in usual)


def _range(space: spaces.Box) -> str:
    return f"from {space.low.min():g} to {space.high.max():g}"


def _brief(space: Space) -> str:
    if isinstance(space, spaces.Dict):
        return f"Dict({', '.join(f'{key}: {_brief(part)}' for key, part in space.items())})"
    if isinstance(space, spaces.Box):
        return f"Box{space.shape}"
    return f"{space!s:.60}" if space.shape is not None else type(space).__name__
