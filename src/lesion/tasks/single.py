"""A batched task as a Gymnasium environment: a batch of one, so its rules exist once."""

from abc import abstractmethod
from typing import Any, ClassVar, Generic, TypeVar, cast

import gymnasium
import numpy as np
from gymnasium import spaces

from lesion.tasks.base import NO_ANSWER, Batch, BatchedTask, Info

Episodes = TypeVar("Episodes", bound=Batch)


class SingleEnv(gymnasium.Env[Any, Any], Generic[Episodes]):
    """The Gymnasium form of the BatchedTask `rules`. A subclass renders its `batch`."""

    metadata = {"render_modes": ["rgb_array", "ansi"], "render_fps": 4}
    rules: ClassVar[type[BatchedTask]]
    batch: Episodes

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self.task = self.rules.parse(options)
        self.render_mode = render_mode
        self.observation_space = self.task.observation_space
        self.action_space = spaces.Discrete(self.task.action_count)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(2**31))
        batch = self.task.start(np.array([seed]), [(options or {}).get("cue")])
        self.batch = cast(Episodes, batch)
        observation, info = self._observe()
        if self.task.cues:
            info["cue"] = batch.cues[0]
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        outcome = self.batch.step(np.array([action]), np.array([True]))
        observation, info = self._observe()
        terminated, truncated = bool(outcome.terminated[0]), bool(outcome.truncated[0])
        if terminated or truncated:
            info |= {name: float(values[0]) for name, values in outcome.metrics.items()}
            if outcome.success is not None:
                info["is_success"] = bool(outcome.success[0])
        return observation, float(outcome.reward[0]), terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return self.text() if self.render_mode == "ansi" else self.picture()

    @abstractmethod
    def text(self) -> str:
        """The present state, for the render mode `ansi`."""

    @abstractmethod
    def picture(self) -> np.ndarray:
        """The present state as uint8 [row, column, RGB], for `rgb_array`."""

    def _observe(self) -> tuple[Any, Info]:
        """The current observation, and an `info` with the labels and the action mask."""
        frame = self.batch.observe()
        flags = {"cue_visible": frame.cue_visible, "decision": frame.decision}
        info: Info = dict(frame.infos[0]) if frame.infos else {}
        info |= {key: bool(flag[0]) for key, flag in flags.items() if flag is not None}
        if frame.answer is not None and frame.answer[0] != NO_ANSWER:
            info["answer"] = int(frame.answer[0])
        if frame.mask is not None:
            info["action_mask"] = frame.mask[0].astype(np.int8)
        return frame.observation[0], info
