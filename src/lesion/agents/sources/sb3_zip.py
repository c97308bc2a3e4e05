"""Reads a Stable-Baselines3 zip and checks it against a task, without importing the library."""

import base64
import io
import json
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from lesion.agents.sources.base import require_extra
from lesion.agents.sources.pickles import GIVE_TRUST, Untrusted, read_inert, read_trusted, rebuilt
from lesion.agents.sources.runs import Progress
from lesion.agents.sources.sb3_statistics import cannot_be_observed, looks_normalized
from lesion.errors import LesionError
from lesion.tasks.base import Task
from lesion.tasks.spaces import Space, parts_of, values_of

NOT_NORMALIZED = "none"
"""The value of `normalize` for an agent whose VecNormalize left observations alone."""
LIVE: dict[Path, Any] = {}
"""Models handed to `lesion.examine`, by the zip that describes them. A zip would lose a hook."""
Shape = tuple[int, ...]
_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, OSError, KeyError, TypeError, ValueError)
_HUGE = 1e30  # some libraries write infinity as the largest float
_GIVE_STATISTICS = (
    "Give their file as normalize (for lesion examine, --normalize); if observations were not "
    f"scaled, give '{NOT_NORMALIZED}'."
)
_FOR_TRAINING = ("device", "optimizer_class", "optimizer_kwargs")  # among policy_kwargs


class Sb3Zip:
    """A zip's description of its policy. `content` is the file's bytes, if they have been read.
    Only with `trust` may its pickles run."""

    def __init__(self, path: Path, content: bytes | None = None, trust: bool = False) -> None:
        self.path, self.trust = path, trust
        self._read: dict[str, Any] = {}
        try:
            with zipfile.ZipFile(io.BytesIO(content) if content else path) as archive:
                if broken := archive.testzip():
                    raise zipfile.BadZipFile(f"its member {broken} is corrupt")
                self.weights = archive.read("policy.pth")
                self._data: dict[str, Any] = json.loads(archive.read("data"))
            self._home = str(dict(self._data["policy_class"]).get("__module__", ""))
        except _DAMAGED as error:
            raise LesionError(
                f"{path} is damaged, or is not a Stable-Baselines3 zip ({error}). Copy it again, "
                "or write it anew with model.save()."
            ) from None
        self.recurrent = b"lstm_actor.weight" in self.weights

    def get(self, key: str) -> Any:
        """One of the model's attributes; None if it had none of that name."""
        if key not in self._read:
            self._read[key] = self._unpickled(key)
        return self._read[key]

    def _unpickled(self, key: str, classes: bool = True) -> Any:
        value = self._data.get(key)
        if not (isinstance(value, dict) and ":serialized:" in value):
            return value
        try:
            content = base64.b64decode(value[":serialized:"])
            if self.trust:
                found = read_trusted(content)
                if isinstance(found, spaces.Space):
                    found.seed(0)  # in place of its own generator
                return found
            found = read_inert(content)
            if key == "policy_kwargs" and isinstance(found, dict):
                found = {name: one for name, one in found.items() if name not in _FOR_TRAINING}
            return rebuilt(found, classes)
        except Untrusted as error:
            raise LesionError(f"{self.path}: its {key} {error}") from None
        except Exception as error:
            remedy = "Any module that it uses must lie in the project folder, or be installed."
            raise LesionError(
                f"{self.path}: its {key} cannot be read ({type(error).__name__}: {error}). "
                f"{remedy if self.trust else f'It may hold code. {GIVE_TRUST}'}"
            ) from None

    @property
    def progress(self) -> Progress:
        counts = (
            self.get(key) for key in ("num_timesteps", "_num_timesteps_at_start", "_n_updates")
        )
        return Progress(self.get("seed"), self.get("start_time"), *(one or 0 for one in counts))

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
        stacked = f", stacked {stated} times" if (stated or 1) > 1 else ""
        remedy = f" If VecFrameStack joined them, give frame_stack: {count}." if fits else ""
        raise self._mismatch("observation", theirs, _brief(own) + stacked, remedy)

    def check(self, task: Task, normalize: str | None, frame_stack: int | None) -> None:
        contrib = self.recurrent or self._home.startswith("sb3_contrib")
        require_extra(self.path, "sb3", ["stable_baselines3", *["sb3_contrib"] * contrib])
        if not self.trust:
            for key in ("policy_class", "policy_kwargs"):
                self._unpickled(key, classes=False)
        frames = self.frames(task, frame_stack)
        theirs, own = self.get("action_space"), task.actions.space
        if not _fits(theirs, own, 1):
            raise self._mismatch("action", theirs, _brief(own))
        if isinstance(own, spaces.Box) and not np.allclose(_bounds(theirs), _bounds(own)):
            raise LesionError(
                f"{self.path} was trained with the actions {theirs}, but the task's are {own}. "
                "Add the wrapper that rescaled them."
            )
        if not normalize and (sign := self._sign_of_normalization(task, frames)):
            raise LesionError(
                f"{self.path} {sign}, and would act at random without its statistics. "
                f"{_GIVE_STATISTICS}"
            )
        for theirs, own in self._other_bounds(task, frames):
            if frames == 1 and _same_bounds_in_any_order(theirs, own):
                raise LesionError(
                    f"{self.path} was trained on the task's observations in another order, as "
                    "their bounds show. Gymnasium sorts a Dict's keys before it flattens them, "
                    "unless they are given as a list of pairs: list them as they were in training."
                )
            if normalize in (None, NOT_NORMALIZED) and _is_rescaled(theirs):
                raise LesionError(
                    f"{self.path} was trained on observations {_range(theirs)}, but the task's are "
                    f"{_range(own)}. Add the wrapper that rescaled or normalised them, with the "
                    "statistics that it had."
                )

    def caveats(self, task: Task, normalize: str | None, frame_stack: int | None) -> list[str]:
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
        return found

    def _sign_of_normalization(self, task: Task, frames: int) -> str | None:
        """Only VecNormalize makes an on-policy model keep a `_last_original_obs`. An off-policy
        one keeps it anyway, so there its values have to tell."""
        if self._data.get("_last_original_obs") is None:
            return None
        if "buffer_size" not in self._data:
            return "was trained under VecNormalize"
        if self._data.get("_last_obs") is None:
            return "may have been trained under VecNormalize (saving it again erased the signs)"
        if self._last_observation_was_scaled(task, frames):
            return "was trained under VecNormalize, to judge by its last observation"
        return None

    def _last_observation_was_scaled(self, task: Task, frames: int) -> bool:
        space, own = self.get("observation_space"), parts_of(task.declared_space)
        original = values_of(space, self.get("_last_original_obs"))
        last = values_of(space, self.get("_last_obs"))
        boxes = {name: one for name, one in parts_of(space).items() if isinstance(one, spaces.Box)}
        for name, box in boxes.items():
            # VecFrameStack around VecNormalize stacks only what has been scaled.
            if last[name].shape != original[name].shape or cannot_be_observed(box, last[name]):
                return True
            if last[name].dtype.kind != "f":
                continue
            shape = own[name].shape or (1,)
            axis = stack_axis(shape, box.shape, frames) or 0
            newest = (np.split(one[name], frames, axis + 1)[-1] for one in (original, last))
            played = task.observed_in_random_play[name]
            before, after, *episodes = (x.reshape(len(x), -1) for x in (*newest, *played))
            if looks_normalized(before, after, episodes):
                return True
        return False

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
    grown = {
        axis: tuple(size * (frames if i == axis else 1) for i, size in enumerate(shape))
        for axis in (len(shape) - 1, 0)
    }
    as_stacked = [axis for axis, one in grown.items() if one == trained]
    moved = [axis for axis, one in grown.items() if len(one) == 3 and (one[2], *one[:2]) == trained]
    return next(iter(as_stacked + moved), None)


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


def _same_bounds_in_any_order(theirs: spaces.Box, own: spaces.Box) -> bool:
    return np.allclose(np.sort(_bounds(theirs)), np.sort(_bounds(own)), rtol=1e-4)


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
