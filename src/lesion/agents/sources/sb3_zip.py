"""Reads a Stable-Baselines3 zip and checks it against a task, without importing the library."""

import base64
import io
import json
import re
import zipfile
import zlib
from math import prod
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
        self._unpickled_fields: dict[str, Any] = {}
        try:
            with zipfile.ZipFile(io.BytesIO(content) if content else path) as archive:
                if broken := archive.testzip():
                    raise zipfile.BadZipFile(f"its member {broken} is corrupt")
                self.weights = archive.read("policy.pth")
                self._data: dict[str, Any] = json.loads(archive.read("data"))
            self._policy_module = str(dict(self._data["policy_class"]).get("__module__", ""))
        except _DAMAGED as error:
            raise LesionError(
                f"{path} is damaged, or is not a Stable-Baselines3 zip ({error}). Copy it again, "
                "or write it anew with model.save()."
            ) from None
        self.recurrent = b"lstm_actor.weight" in self.weights

    def get(self, key: str) -> Any:
        """One of the model's attributes; None if it had none of that name."""
        if key not in self._unpickled_fields:
            self._unpickled_fields[key] = self._unpickled(key)
        return self._unpickled_fields[key]

    def _unpickled(self, key: str, classes: bool = True) -> Any:
        """Reads a field. Without `classes`, the classes in it are checked but not imported."""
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
                found = {name: item for name, item in found.items() if name not in _FOR_TRAINING}
            return rebuilt(found, classes)
        except Untrusted as error:
            raise LesionError(f"{self.path}: its {key} {error}") from None
        except Exception as error:
            if self.trust:
                remedy = "Any module that it uses must lie in the project folder, or be installed."
            else:
                remedy = f"It may hold code. {GIVE_TRUST}"
            raise LesionError(
                f"{self.path}: its {key} cannot be read ({type(error).__name__}: {error}). {remedy}"
            ) from None

    @property
    def progress(self) -> Progress:
        return Progress(
            seed=self.get("seed"),
            start_time=self.get("start_time"),
            steps=self.get("num_timesteps") or 0,
            steps_at_start=self.get("_num_timesteps_at_start") or 0,
            updates=self.get("_n_updates") or 0,
        )

    @property
    def modules(self) -> list[str]:
        """The modules that its classes come from, such as that of a user's features extractor."""
        named = re.findall(r"<class '([\w.]+)\.\w+'>", json.dumps(self._data.get("policy_kwargs")))
        return sorted({*named, self._policy_module} - {"", "__main__"})

    def frames(self, task: Task, stated: int | None) -> int:
        """How many observations VecFrameStack joined: as `stated`, or as the spaces show. Raises if
        the task's observations do not fit the policy's."""
        trained, actual = self.get("observation_space"), task.declared_space
        count = stated or max(1, _value_count(trained) // _value_count(actual))
        same_keys = parts_of(trained).keys() == parts_of(actual).keys()
        fits = same_keys and all(_fits(*pair, count) for pair in self._space_pairs(task))
        if fits and (stated or count == 1 or not self._differing_bounds(task, count)):
            return count
        stacked = f", stacked {stated} times" if (stated or 1) > 1 else ""
        remedy = f" If VecFrameStack joined them, give frame_stack: {count}." if fits else ""
        raise self._mismatch("observation", trained, _describe_space(actual) + stacked, remedy)

    def check(self, task: Task, normalize: str | None, frame_stack: int | None) -> None:
        """Raises if the policy cannot be loaded, or would not play the task as it was trained."""
        libraries = ["stable_baselines3"]
        if self.recurrent or self._policy_module.startswith("sb3_contrib"):
            libraries.append("sb3_contrib")
        require_extra(self.path, "sb3", libraries)
        if not self.trust:
            for key in ("policy_class", "policy_kwargs"):
                self._unpickled(key, classes=False)
        frames = self.frames(task, frame_stack)
        trained, actual = self.get("action_space"), task.actions.space
        if not _fits(trained, actual, 1):
            raise self._mismatch("action", trained, _describe_space(actual))
        if isinstance(actual, spaces.Box) and not np.allclose(_bounds(trained), _bounds(actual)):
            raise LesionError(
                f"{self.path} was trained with the actions {trained}, but the task's are {actual}. "
                "Add the wrapper that rescaled them."
            )
        sign = None if normalize else self._sign_of_normalization(task, frames)
        if sign:
            raise LesionError(
                f"{self.path} {sign}, and would act at random without its statistics. "
                f"{_GIVE_STATISTICS}"
            )
        for trained, actual in self._differing_bounds(task, frames):
            if frames == 1 and _same_bounds_in_any_order(trained, actual):
                raise LesionError(
                    f"{self.path} was trained on the task's observations in another order, as "
                    "their bounds show. Gymnasium sorts a Dict's keys before it flattens them, "
                    "unless they are given as a list of pairs: list them as they were in training."
                )
            if normalize in (None, NOT_NORMALIZED) and _is_rescaled(trained):
                raise LesionError(
                    f"{self.path} was trained on observations {_describe_range(trained)}, but "
                    f"the task's are {_describe_range(actual)}. Add the wrapper that rescaled or "
                    "normalised them, with the statistics that it had."
                )

    def caveats(self, task: Task, normalize: str | None, frame_stack: int | None) -> list[str]:
        """What the zip leaves open about the observations that it was trained on."""
        frames = self.frames(task, frame_stack)
        caveats = []
        if frames > 1 and not frame_stack:
            caveats.append(
                f"its observations are {frames} times the task's, so it was played under "
                f"VecFrameStack({frames}). To confirm that, give frame_stack (--frame-stack)."
            )
        other = self._differing_bounds(task, frames)
        if other and normalize in (None, NOT_NORMALIZED):
            trained, actual = map(_describe_range, other[0])
            cause = f"it was trained on observations {trained}, but the task's are {actual}."
            caveats.append(f"{cause} If a wrapper changed them, add it.")
        return caveats

    def _sign_of_normalization(self, task: Task, frames: int) -> str | None:
        """Says what shows that it was trained under VecNormalize, if anything does.

        Only VecNormalize makes an on-policy model keep a `_last_original_obs`. An off-policy one
        keeps it anyway, so there its values have to tell.
        """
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
        """Whether an off-policy model's last observation is its last original one, normalised."""
        space = self.get("observation_space")
        originals = values_of(space, self.get("_last_original_obs"))
        lasts = values_of(space, self.get("_last_obs"))
        for name, box in parts_of(space).items():
            if not isinstance(box, spaces.Box):
                continue
            original, last = originals[name], lasts[name]
            # VecFrameStack around VecNormalize stacks only what has been scaled.
            if last.shape != original.shape or cannot_be_observed(box, last):
                return True
            if last.dtype.kind != "f":
                continue
            frame_shape = parts_of(task.declared_space)[name].shape or (1,)
            axis = 1 + (stack_axis(frame_shape, box.shape, frames) or 0)
            original, last = (_flat_rows(np.split(x, frames, axis)[-1]) for x in (original, last))
            episodes = [_flat_rows(episode) for episode in task.observed_in_random_play[name]]
            if looks_normalized(original, last, episodes):
                return True
        return False

    def _space_pairs(self, task: Task) -> list[tuple[Any, Any]]:
        """For each part of the observation, its space in training and its space in the task."""
        trained, actual = parts_of(self.get("observation_space")), parts_of(task.declared_space)
        return [(trained[name], actual[name]) for name in actual if name in trained]

    def _differing_bounds(self, task: Task, frames: int) -> list[tuple[spaces.Box, spaces.Box]]:
        """Those of the `_space_pairs` that are Boxes with different bounds."""
        return [
            (trained, actual)
            for trained, actual in self._space_pairs(task)
            if isinstance(actual, spaces.Box) and not _same_bounds(trained, actual, frames)
        ]

    def _mismatch(self, kind: str, trained: Space, actual: str, remedy: str = "") -> LesionError:
        return LesionError(
            f"{self.path} was trained with the {kind} space {_describe_space(trained)}, but the "
            f"task's is {actual}. Name the environment that it was trained on, with the same "
            f"options and wrappers.{remedy}"
        )


def stack_axis(shape: Shape, trained: Shape, frames: int) -> int | None:
    """The axis along which `frames` observations of `shape` stack to the `trained` shape, or None.
    The library may then have moved a picture's channels first."""
    stacked = {}
    for axis in (len(shape) - 1, 0):
        stacked[axis] = tuple(size * frames if i == axis else size for i, size in enumerate(shape))
    as_stacked = [axis for axis, sizes in stacked.items() if sizes == trained]
    channels_first = [
        axis
        for axis, sizes in stacked.items()
        if len(sizes) == 3 and (sizes[2], *sizes[:2]) == trained
    ]
    return next(iter(as_stacked + channels_first), None)


def _value_count(space: Space) -> int:
    return sum(prod(part.shape or ()) for part in parts_of(space).values())


def _flat_rows(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1)


def _fits(trained: Space, actual: Space, frames: int) -> bool:
    """Whether `actual`, stacked `frames` times, has the type and shape of the `trained` space."""
    if type(trained).__name__ != type(actual).__name__:
        return False
    if isinstance(actual, spaces.Box):
        return stack_axis(actual.shape, trained.shape or (), frames) is not None
    counts = [getattr(space, "nvec", getattr(space, "n", None)) for space in (trained, actual)]
    return frames == 1 and np.array_equal(*counts)  # type: ignore[arg-type]


def _bounds(space: spaces.Box) -> np.ndarray:
    """The lows and the highs as [2, value], with infinity made finite."""
    return np.clip(np.array([space.low, space.high], float).reshape(2, -1), -_HUGE, _HUGE)


def _same_bounds(trained: spaces.Box, actual: spaces.Box, frames: int) -> bool:
    """Whether the trained bounds are those that VecFrameStack gives. It repeats each bound in
    place, where other stacks repeat them all in turn."""
    found, expected = _bounds(trained), _bounds(actual).repeat(frames, axis=1)
    if len(actual.shape) > 1:  # the library may have moved its axes
        found, expected = np.sort(found), np.sort(expected)
    return np.allclose(found, expected, rtol=1e-4)


def _same_bounds_in_any_order(trained: spaces.Box, actual: spaces.Box) -> bool:
    return np.allclose(np.sort(_bounds(trained)), np.sort(_bounds(actual)), rtol=1e-4)


def _is_rescaled(space: spaces.Box) -> bool:
    """Whether it has the bounds that normalising or rescaling wrappers declare."""
    low, high = _bounds(space)
    usual = [(-_HUGE, _HUGE), (-10, 10), (-1, 1), (0, 1)]
    return any((low == a).all() and (high == b).all() for a, b in usual)


def _describe_range(space: spaces.Box) -> str:
    return f"from {space.low.min():g} to {space.high.max():g}"


def _describe_space(space: Space) -> str:
    if isinstance(space, spaces.Dict):
        return (
            f"Dict({', '.join(f'{key}: {_describe_space(part)}' for key, part in space.items())})"
        )
    if isinstance(space, spaces.Box):
        return f"Box{space.shape}"
    return f"{space!s:.60}" if space.shape is not None else type(space).__name__
