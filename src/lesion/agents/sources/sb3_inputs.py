"""Does to an observation what Stable-Baselines3's VecNormalize, VecFrameStack and VecTransposeImage
did in training."""

from typing import Any

import numpy as np
from gymnasium import spaces

from lesion.agents.sources.sb3_statistics import Statistics, no_statistics
from lesion.agents.sources.sb3_zip import Shape, stack_axis
from lesion.tasks.spaces import Observation, Space

Parts = dict[str, np.ndarray]
"""An observation by key, batch first. One that is no Dict has the empty key."""


class VecInputs:
    """Turns observations of `task_space` into inputs of a policy that was trained in another space.

    The statistics are applied before the stack or after it, and to a picture with its channels
    last or first: wherever their own shape fits.
    """

    def __init__(
        self, task_space: Space, policy_space: Space, frames: int, statistics: Statistics | None
    ) -> None:
        self._policy_shapes = _shapes(policy_space)
        self._frames = frames
        self._normalizer = statistics
        self._scales_first = True
        self._zeros = {
            key: np.zeros((1, *part.shape), part.dtype) for key, part in _by_key(task_space).items()
        }
        if statistics:
            try:
                self._scaled_shapes = _shapes(statistics.observation_space)
                self._scales_first = self._statistics_fit_one_frame(_shapes(task_space))
                self(_from_keys(self._zeros), self.initial(1))  # a trial, to fail early
            except Exception as error:
                raise no_statistics(error) from None

    def _statistics_fit_one_frame(self, shapes: dict[str, Shape]) -> bool:
        """Whether the statistics have the shape of one frame rather than of the whole stack. Raises
        if they have neither."""
        scaled = self._scaled_shapes
        for frames in (1, self._frames):
            if all(stack_axis(shapes[key], scaled[key], frames) is not None for key in shapes):
                return frames == 1
        raise ValueError(f"they are for shape {_from_keys(scaled)}, not {_from_keys(shapes)}")

    def initial(self, batch: int) -> Observation:
        """The older frames before the first step, which are zeros; None without a stack."""
        if self._frames == 1:
            return None
        first = self._normalized(self._zeros) if self._scales_first else self._zeros
        older = {key: x.repeat(self._frames - 1, self._axis(key, x)) for key, x in first.items()}
        return _from_keys(
            {key: np.zeros((batch, *x.shape[1:]), x.dtype) for key, x in older.items()}
        )

    def __call__(self, observation: Observation, older: Observation) -> tuple[Observation, Any]:
        """The policy's input, and the older frames for the next step."""
        parts = _by_key(observation)
        if self._scales_first:
            parts = self._normalized(parts)
        if older is not None:
            past, kept = _by_key(older), {}
            for key, newest in parts.items():
                axis = self._axis(key, newest)
                parts[key] = np.concatenate([past[key], newest], axis)
                kept[key] = np.split(parts[key], [newest.shape[axis]], axis)[1]
            older = _from_keys(kept)
        if not self._scales_first:
            parts = self._normalized(parts)
        return _from_keys(_arranged(parts, self._policy_shapes)), older

    def _axis(self, key: str, frame: np.ndarray) -> int:
        """The axis of a batch of frames along which they are stacked."""
        return 1 + (stack_axis(frame.shape[1:], self._policy_shapes[key], self._frames) or 0)

    def _normalized(self, parts: Parts) -> Parts:
        if self._normalizer is None:
            return dict(parts)
        return _by_key(
            self._normalizer.normalize_obs(_from_keys(_arranged(parts, self._scaled_shapes)))
        )


def _by_key(whole: Any) -> dict[str, Any]:
    return dict(whole.items()) if isinstance(whole, dict | spaces.Dict) else {"": whole}


def _from_keys(parts: dict[str, Any]) -> Any:
    """The inverse of `_by_key`."""
    return parts.get("", parts)


def _shapes(space: Space) -> dict[str, Shape]:
    return {key: part.shape for key, part in _by_key(space).items()}


def _arranged(parts: Parts, shapes: dict[str, Shape]) -> Parts:
    """The parts, with the channels moved first in each picture that lacks its shape in `shapes`."""
    moved = (key for key, x in parts.items() if x.ndim == 4 and x.shape[1:] != shapes[key])
    return parts | {key: parts[key].transpose(0, 3, 1, 2) for key in moved}
