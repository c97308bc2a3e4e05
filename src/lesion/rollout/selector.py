"""Chooses legal actions from an agent's logits, or from its means and deviations for a Box."""

from dataclasses import dataclass

import numpy as np

from lesion import chance
from lesion.errors import LesionError
from lesion.tasks.actions import Actions


class NotFinite(LesionError):
    """A network gave NaN or infinity."""


@dataclass(frozen=True)
class ActionSelector:
    """Greedy, or sampled with draws that depend on `key`, the episode's seed and the step.

    A fork shares its control's draws, so the two part only where the edit moves the policy.
    """

    sampled: bool = False
    key: tuple[int | str, ...] = ()

    def actions(
        self, space: Actions, logits: np.ndarray, mask: np.ndarray, seeds: np.ndarray, step: int
    ) -> np.ndarray:
        """The actions for a policy's outputs [episode, outputs], in the episodes with these
        seeds."""
        if not np.isfinite(logits).all():
            raise NotFinite(f"the agent's logits are not finite at step {step}.")
        if space.single:
            return self._pick(logits, mask, (*self.key, seeds, step))
        if space.counts:
            parts = enumerate(zip(space.parts(logits), space.parts(mask), strict=True))
            picks = [self._pick(*part, (*self.key, i, seeds, step)) for i, part in parts]
            return np.column_stack(picks)
        values, log_std = np.split(logits, 2, axis=1)
        if self.sampled:
            noise = chance.normal(*self.key, seeds[:, None], step, np.arange(space.size))
            values = values + np.exp(log_std) * noise
        return space.from_standard(values)

    def _pick(
        self, logits: np.ndarray, mask: np.ndarray, key: tuple[chance.Key, ...]
    ) -> np.ndarray:
        """The index of each row's best legal logit, or one that is sampled from their softmax."""
        all_forced = np.count_nonzero(mask) == len(mask)
        if all_forced or not self.sampled:
            return np.where(mask, logits, -np.inf).argmax(axis=1)
        totals = _weights(logits, mask).cumsum(axis=1)
        return (totals < (chance.uniform(*key) * totals[:, -1])[:, None]).sum(axis=1)


def probabilities(logits: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The softmax of `logits` [batch, action] over the legal actions."""
    weights = _weights(logits, mask)
    return weights / weights.sum(axis=1, keepdims=True)


def _weights(logits: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The softmax's numerators: exp(logit − largest), and 0 for an illegal action."""
    legal = np.where(mask, logits.astype(np.float64), -np.inf)
    return np.exp(legal - legal.max(axis=1, keepdims=True))
