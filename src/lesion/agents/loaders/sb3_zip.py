"""Reads a Stable-Baselines3 zip and checks it against a task, without importing the library."""

import base64
import io
import json
import pickle
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from lesion.agents.loaders.formats import require_extra
from lesion.errors import LesionError
from lesion.tasks.base import Task
from lesion.tasks.spaces import Space, parts_of, values_of

NOT_NORMALIZED = "none"
"""The value of `normalize` for an agent whose VecNormalize left observations alone."""
LIVE: dict[Path, Any] = {}
"""Models handed to `lesion.examine`, by the zip that describes them. A zip would lose a hook."""
Shape = tuple[int, ...]
_HUGE = 1e30  # some libraries write infinity as the largest float
_GIVE_STATISTICS = (
    "Give their file as normalize (for lesion examine, --normalize); if observations were not "
    f"scaled, give '{NOT_NORMALIZED}'."
)


class _Unused:
    """Stands in for a space's random generator, whose pickle changes with NumPy's version."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith(("numpy.random", "gym.utils.seeding")):
            return _Unused
        if module.startswith("gym.spaces"):  # Gymnasium's spaces read the state of gym's
            return getattr(spaces, name)
        return super().find_class(module, name)


def unpickle(content: bytes) -> Any:
    """As `pickle.loads`, also for what was written with `gym`, which need not be installed."""
    return _Unpickler(io.BytesIO(content)).load()


class Sb3Zip:
    """A zip's description of its policy. `content` is the file's bytes, if they have been read."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path = path
        try:
            with zipfile.ZipFile(io.BytesIO(content) if content else path) as archive:
                if broken := archive.testzip():
                    raise zipfile.BadZipFile(f"its member {broken} is corrupt")
                self.weights = archive.read("policy.pth")
                self._data: dict[str, Any] = json.loads(archive.read("data"))
            self._home = self._data["policy_class"].get("__module__", "")
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, ValueError) as error:
            raise LesionError(
                f"{path} is damaged, or is not a Stable-Baselines3 zip ({error}). Copy it again, "
                "or write it anew with model.save()."
            ) from None
        self.recurrent = b"lstm_actor.weight" in self.weights

    def get(self, key: str) -> Any:
        """One of the model's attributes; None if it had none of that name."""
        value = self._data.get(key)
        if not (isinstance(value, dict) and ":serialized:" in value):
            return value
        try:
            found = unpickle(base64.b64decode(value[":serialized:"]))
            if isinstance(found, spaces.Space):
                found.seed(0)  # in place of its own generator
            return found
        except Exception as error:
            raise LesionError(
                f"{self.path}: its {key} cannot be read ({type(error).__name__}: {error}). Any "
                "module of yours that it uses must lie in the project folder, or be installed."
            ) from None

    @property
    def modules(self) -> list[str]:
        """Those that its classes come from, such as a features extractor of the user's."""
        named = re.findall(r"<class '([\w.]+)\.\w+'>", json.dumps(self._data.get("policy_kwargs")))
        return sorted({*named, self._home} - {"", "__main__"})

    def frames(self, task: Task, stated: int | None) -> int:
        """How many observations VecFrameStack joined: as `stated`, or as the spaces show."""
        theirs, own = self.get("observation_space"), task.declared_space
        sizes = [
            sum(np.prod(one.shape or ()) for one in parts_of(x).values()) for x in (theirs, own)
        ]
        count = stated or max(1, int(sizes[0] // sizes[1]))
        pairs = self._pairs(task)
        fits = parts_of(theirs).keys() == parts_of(own).keys()
        fits = fits and all(_fits(one, other, count) for one, other in pairs)
        if fits and (stated or count == 1 or not self._other_bounds(task, count)):
            return count
        stacked = f", stacked {stated} times" * ((stated or 1) > 1)
        remedy = f" If VecFrameStack joined them, give frame_stack: {count}." * fits
        raise self._mismatch("observation", theirs, _brief(own) + stacked, remedy)

    def check(self, task: Task, normalize: str | None, frame_stack: int | None) -> None:
        contrib = self.recurrent or self._home.startswith("sb3_contrib")
        require_extra(self.path, "sb3", ["stable_baselines3", *["sb3_contrib"] * contrib])
        frames = self.frames(task, frame_stack)
        theirs, own = self.get("action_space"), task.actions.space
        if not _fits(theirs, own, 1):
            raise self._mismatch("action", theirs, _brief(own))
        if isinstance(own, spaces.Box) and not np.allclose(_bounds(theirs), _bounds(own)):
            raise LesionError(
                f"{self.path} was trained with the actions {theirs}, but the task's are {own}. "
                "Add the wrapper that rescaled them."
            )
        if not normalize and self._was_normalized():
            raise LesionError(
                f"{self.path} was trained under VecNormalize, and would act at random without its "
                f"statistics. {_GIVE_STATISTICS}"
            )
        for theirs, own in self._other_bounds(task, frames):
            if normalize in (None, NOT_NORMALIZED) and _is_rescaled(theirs):
                raise LesionError(
                    f"{self.path} was trained on observations {_range(theirs)}, but the task's are "
                    f"{_range(own)}. Add the wrapper that rescaled or normalised them, with the "
                    "statistics that it had."
                )

    def doubts(self, task: Task, normalize: str | None, frame_stack: int | None) -> list[str]:
        """What the zip leaves open about the observations that it was trained on."""
        frames, found = self.frames(task, frame_stack), []
        if frames > 1 and not frame_stack:
            found.append(
                f"its observations are {frames} times the task's, so it was played under "
                f"VecFrameStack({frames}). To confirm that, give frame_stack (--frame-stack)."
            )
        if normalize in (None, NOT_NORMALIZED) and (other := self._other_bounds(task, frames)):
            theirs, own = map(_range, other[0])
            cause = f"it was trained on observations {theirs}, but the task's are {own}."
            found.append(f"{cause} If a wrapper changed them, add it.")
        if not normalize and any(_far_apart(*pair) for _, *pair in self._last_seen()):
            found.append(f"it may have had VecNormalize's statistics. {_GIVE_STATISTICS}")
        return found

    def _was_normalized(self) -> bool:
        """An off-policy model has a `_last_original_obs` anyway: the observation before."""
        if "buffer_size" not in self._data:
            return self._data.get("_last_original_obs") is not None
        bounds = ((_bounds(space), seen) for space, seen, _ in self._last_seen())
        return any(
            ((seen < low - 1e-3) | (seen > high + 1e-3)).any() for (low, high), seen in bounds
        )

    def _last_seen(self) -> list[tuple[spaces.Box, np.ndarray, np.ndarray]]:
        """For each real-valued part: its space, its last values, and their "original" ones."""
        space, last = self.get("observation_space"), ("_last_obs", "_last_original_obs")
        if any(self._data.get(key) is None for key in last):
            return []
        seen, original = (values_of(space, self.get(key)) for key in last)
        return [
            (part, *(one[name].reshape(len(one[name]), -1) for one in (seen, original)))  # type: ignore[misc]
            for name, part in parts_of(space).items()
            if isinstance(part, spaces.Box) and seen[name].dtype.kind == "f"
            if seen[name].size == original[name].size
        ]

    def _pairs(self, task: Task) -> list[tuple[Any, Any]]:
        """The spaces of the observation's parts: in training, and now."""
        trained, parts = parts_of(self.get("observation_space")), parts_of(task.declared_space)
        return [(trained[name], own) for name, own in parts.items() if name in trained]

    def _other_bounds(self, task: Task, frames: int) -> list[tuple[spaces.Box, spaces.Box]]:
        return [
            (theirs, own)
            for theirs, own in self._pairs(task)
            if isinstance(own, spaces.Box) and not _same_bounds(theirs, own, frames)
        ]

    def _mismatch(self, kind: str, theirs: Space, own: str, remedy: str = "") -> LesionError:
        return LesionError(
            f"{self.path} was trained with the {kind} space {_brief(theirs)}, but the task's is "
            f"{own}. Name the environment that it was trained on, with the same options and "
            f"wrappers.{remedy}"
        )


def stack_axis(shape: Shape, trained: Shape, frames: int) -> int | None:
    """The axis along which that many observations give the `trained` shape, or None. The library
    may then have moved a picture's channels first."""
    for axis in (len(shape) - 1, 0):
        grown = tuple(size * (frames if i == axis else 1) for i, size in enumerate(shape))
        if grown == trained or (axis == 2 and (grown[2], *grown[:2]) == trained):
            return axis
    return None


def _fits(theirs: Space, own: Space, frames: int) -> bool:
    if type(theirs).__name__ != type(own).__name__:
        return False
    if isinstance(own, spaces.Box):
        return stack_axis(own.shape, theirs.shape or (), frames) is not None
    counts = [getattr(space, "nvec", getattr(space, "n", None)) for space in (theirs, own)]
    return frames == 1 and np.array_equal(*counts)  # type: ignore[arg-type]


def _bounds(space: spaces.Box) -> np.ndarray:
    return np.clip(np.array([space.low, space.high], float).reshape(2, -1), -_HUGE, _HUGE)


def _same_bounds(theirs: spaces.Box, own: spaces.Box, frames: int) -> bool:
    """VecFrameStack repeats each bound in place, where other stacks repeat them all in turn."""
    one, other = _bounds(theirs), _bounds(own).repeat(frames, axis=1)
    if len(own.shape) > 1:  # the library may have moved its axes
        one, other = np.sort(one), np.sort(other)
    return np.allclose(one, other, rtol=1e-4)


def _far_apart(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether they hardly look like two steps in a row: all values differ, and by much."""
    gap = np.linalg.norm(one - other, axis=1)
    return bool((one != other).all() and (gap > np.linalg.norm(one, axis=1) / 2).all())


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
