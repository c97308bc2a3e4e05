"""A task's action space, and the form that its actions take inside lesion.

A batch of actions is [batch] indices from 0 for a Discrete space, [batch, part] indices for a
MultiDiscrete one, and [batch, dimension] values for a Box.
"""

from typing import Any

import numpy as np
from gymnasium import spaces

from lesion import chance
from lesion.errors import LesionError


class Actions:
    """Converts between the actions of a Gymnasium `space`, of a batch, and of a network."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.space = space
        self.single = isinstance(space, spaces.Discrete)
        """Whether an action is one choice. Only then has it a probability and a right answer."""
        self.counts = _counts(space)
        """The number of choices in each part; empty for a Box."""
        self.size = sum(self.counts) or spaces.flatdim(space)
        """The width of a mask, and of an action as a vector."""
        self.clips = True
        """Whether a value beyond a Box is clipped on its way to the environment."""
        self._start = np.ravel(getattr(space, "start", 0))
        if isinstance(space, spaces.Box):
            bounded = (space.bounded_below & space.bounded_above & (space.low < space.high)).ravel()
            low, high = np.where(bounded, [space.low.ravel(), space.high.ravel()], [[-1], [1]])
            self._centre, self._radius = (high + low) / 2, (high - low) / 2
            unbounded = ~(space.bounded_below & space.bounded_above).ravel()
            self.widths = np.where(unbounded, np.inf, high - low)
            """The width of each dimension of a Box; infinite where it lacks a bound."""

    @property
    def outputs(self) -> int:
        """How many numbers a policy gives: logits, or means and then log standard deviations."""
        return self.size if self.counts else 2 * self.size

    def blank(self, batch: int) -> np.ndarray:
        """A batch of actions that are all 0."""
        if self.single:
            return np.zeros(batch, np.int64)
        if self.counts:
            return np.zeros((batch, len(self.counts)), np.int64)
        return np.zeros((batch, self.size), self.space.dtype)

    def parts(self, table: np.ndarray) -> list[np.ndarray]:
        """The columns of logits or of a mask, part by part."""
        return [table] if self.single else np.split(table, np.cumsum(self.counts)[:-1], axis=1)

    def for_env(self, action: np.ndarray) -> Any:
        """One action as the environment takes it."""
        return self.batch_for_env(np.reshape(action, (1,) if self.single else (1, -1)))[0]

    def batch_for_env(self, actions: np.ndarray) -> np.ndarray:
        """A batch of actions as the environment takes them, in a new array."""
        space = self.space
        if self.single:
            return actions.astype(np.int64) + self._start[0]  # as the space's own samples are
        if self.counts:
            actions = (actions + self._start).astype(space.dtype)
        return np.array(self.clipped(actions)).reshape(len(actions), *(space.shape or ()))

    def clipped(self, actions: np.ndarray) -> np.ndarray:
        """A batch of actions, with any value beyond a Box clipped if `clips` says so."""
        space = self.space
        if not (isinstance(space, spaces.Box) and self.clips):
            return actions
        return np.clip(actions, space.low.ravel(), space.high.ravel())

    def leaves_choice(self, legal: np.ndarray) -> np.ndarray:
        """Marks the rows of a mask in which some part of the action has several legal values."""
        return legal.sum(axis=1) > len(self.counts)

    def beyond_box(self, actions: np.ndarray) -> bool:
        """Whether the space is a Box, and any of these actions lies outside it."""
        space = self.space
        if not isinstance(space, spaces.Box):
            return False
        return bool(((actions < space.low.ravel()) | (actions > space.high.ravel())).any())

    def pick(self, draws: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        """The legal actions with the highest `draws`: [batch, size], between 0 and 1."""
        if not self.counts:
            return self.from_standard(2 * draws - 1)
        scores = draws if mask is None else draws + mask
        picks = [part.argmax(axis=1) for part in self.parts(scores)]
        return picks[0] if self.single else np.column_stack(picks)

    def from_env(self, batch: np.ndarray) -> np.ndarray:
        """Converts a batch of the environment's own actions to lesion's form."""
        if self.single:
            return batch.astype(np.int64) - self._start
        flat = batch.reshape(len(batch), -1)
        return flat.astype(np.int64) - self._start if self.counts else flat.astype(self.space.dtype)

    def from_standard(self, values: np.ndarray) -> np.ndarray:
        """Converts actions from a policy's units, in which a Box runs from −1 to 1, to the Box's
        own."""
        return (self._centre + self._radius * values).astype(self.space.dtype)

    def for_network(self, actions: np.ndarray) -> np.ndarray:
        """The actions as a network takes them: indices for a single choice, and else vectors,
        one-hot by part or in a policy's units."""
        if self.single:
            return actions
        if not self.counts:
            return ((actions - self._centre) / self._radius).astype(np.float32)
        hot = [actions[:, [i]] == np.arange(count) for i, count in enumerate(self.counts)]
        return np.concatenate(hot, axis=1, dtype=np.float32)

    def codes(self, actions: np.ndarray) -> np.ndarray:
        """A number from 0 for each action, equal for equal ones: its index, or else a hash."""
        if self.single:
            return actions
        words = (actions + 0.0).astype(np.float64).view(np.uint64)  # −0 becomes 0
        return (chance.bits(np.arange(words.shape[1]), words).sum(axis=1) >> 1).astype(np.int64)

    def allows(self, actions: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Whether each episode's action is legal under its `mask`; for a Box, whether it is
        finite."""
        if not self.counts:
            return np.isfinite(actions).all(axis=1)
        chosen = actions.reshape(len(actions), len(self.counts)).T
        legal = [
            (part & (index[:, None] == np.arange(part.shape[1]))).any(axis=1)
            for part, index in zip(self.parts(mask), chosen, strict=True)
        ]
        return np.all(legal, axis=0)


def _counts(space: spaces.Space[Any]) -> list[int]:
    """The number of choices in each part of an action, or none for a Box of floats. Raises for any
    other space."""
    if isinstance(space, spaces.Discrete):
        return [int(space.n)]
    if isinstance(space, spaces.MultiDiscrete):
        return space.nvec.ravel().tolist()
    if isinstance(space, spaces.MultiBinary):
        return [2] * spaces.flatdim(space)
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return []
    raise LesionError(
        f"the actions are {space}. Use a wrapper to make them Discrete, MultiDiscrete or a Box "
        "of floats."
    )
