"""What VecNormalize, VecFrameStack and VecTransposeImage do to an observation."""

from typing import Any

import numpy as np
from gymnasium import spaces

from lesion.agents.sources.sb3_statistics import Statistics, no_statistics
from lesion.agents.sources.sb3_zip import Shape, stack_axis
from lesion.tasks.spaces import Observation, Space

Parts = dict[str, np.ndarray]
"""An observation by key, batch first. One that is no Dict has the empty key."""


class VecInputs:
    """From the task's observations in `own` to those of a policy that was `trained` on others.

    The statistics are applied before the stack or after it, and to a picture with its channels
    last or first: wherever their own shape fits.
    """

    def __init__(
        self, own: Space, trained: Space, frames: int, statistics: Statistics | None
    ) -> None:
        self._trained, self._frames = _shapes(trained), frames
        self._normalizer, self._before = statistics, True
        blank = {key: np.zeros((1, *s.shape), s.dtype) for key, s in _by_key(own).items()}
        if statistics:
            try:
                self._place(statistics, _shapes(own))
                self(_whole(blank), self._padding(blank, 1))
            except Exception as error:
                raise no_statistics(error) from None
        self._blank = blank

    def _place(self, statistics: Statistics, own: dict[str, Shape]) -> None:
        self._scaled = _shapes(statistics.observation_space)
        for frames in (1, self._frames):
            if all(stack_axis(s, self._scaled[key], frames) is not None for key, s in own.items()):
                self._before = frames == 1
                return
        raise ValueError(f"they are for shape {_whole(self._scaled)}, not {_whole(own)}")

    def initial(self, batch: int) -> Observation:
        """The older frames before the first step, which are zeros; None without a stack."""
        return self._padding(self._blank, batch)

    def _padding(self, blank: Parts, batch: int) -> Observation:
        if self._frames == 1:
            return None
        first = self._normalized(blank) if self._before else blank
        older = {key: x.repeat(self._frames - 1, self._axis(key, x)) for key, x in first.items()}
        return _whole({key: np.zeros((batch, *x.shape[1:]), x.dtype) for key, x in older.items()})

    def __call__(self, observation: Observation, older: Observation) -> tuple[Observation, Any]:
        """The policy's input, and the older frames for the next step."""
        parts = self._normalized(_by_key(observation)) if self._before else _by_key(observation)
        if older is not None:
            past, kept = _by_key(older), {}
            for key, newest in parts.items():
                axis = self._axis(key, newest)
                parts[key] = np.concatenate([past[key], newest], axis)
                kept[key] = np.split(parts[key], [newest.shape[axis]], axis)[1]
            older = _whole(kept)
        parts = parts if self._before else self._normalized(parts)
        return _whole(_arranged(parts, self._trained)), older

    def _axis(self, key: str, frame: np.ndarray) -> int:
        return 1 + (stack_axis(frame.shape[1:], self._trained[key], self._frames) or 0)

    def _normalized(self, parts: Parts) -> Parts:
        if self._normalizer is None:
            return dict(parts)
        return _by_key(self._normalizer.normalize_obs(_whole(_arranged(parts, self._scaled))))


def _by_key(whole: Any) -> dict[str, Any]:
    return dict(whole.items()) if isinstance(whole, dict | spaces.Dict) else {"": whole}


def _whole(parts: dict[str, Any]) -> Any:
    return parts.get("", parts)


def _shapes(space: Space) -> dict[str, Shape]:
    return {key: part.shape for key, part in _by_key(space).items()}


def _arranged(parts: Parts, shapes: dict[str, Shape]) -> Parts:
    """With a picture's channels first, where that gives the shape."""
    moved = (key for key, x in parts.items() if x.ndim == 4 and x.shape[1:] != shapes[key])
    return parts | {key: parts[key].transpose(0, 3, 1, 2) for key in moved}
