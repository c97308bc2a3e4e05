"""From an agent's output to legal actions."""

from dataclasses import dataclass

import numpy as np

from lesion import chance
from lesion.agents.base import Output
from lesion.errors import LesionError


class NotFinite(LesionError):
    """A network gave NaN or infinity."""


@dataclass(frozen=True)
class Choice:
    """Greedy, or sampled with draws that depend on `key`, the episode's seed and the step.

    A fork shares its control's draws, so the two part only where the edit moves the policy.
    """

    sampled: bool = False
    key: tuple[int | str, ...] = ()

    def actions(self, output: Output, mask: np.ndarray, seeds: np.ndarray, step: int) -> np.ndarray:
        if output.logits is None:
            return _checked(np.asarray(output.action), mask, seeds, step)
        if not np.isfinite(output.logits).all():
            raise NotFinite(f"the agent's logits are not finite at step {step}.")
        if not self.sampled:
            return np.where(mask, output.logits, -np.inf).argmax(axis=1)
        totals = probabilities(output.logits, mask).cumsum(axis=1)
        draws = chance.uniform(*self.key, seeds, step) * totals[:, -1]
        return (totals < draws[:, None]).sum(axis=1)


def probabilities(logits: np.ndarray, mask: np.ndarray) -> np.ndarray:
    legal = np.where(mask, logits.astype(np.float64), -np.inf)
    weights = np.exp(legal - legal.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _checked(actions: np.ndarray, mask: np.ndarray, seeds: np.ndarray, step: int) -> np.ndarray:
    legal = (mask & (actions[:, None] == np.arange(mask.shape[1]))).any(axis=1)
    for row in np.flatnonzero(~legal)[:1]:
        raise LesionError(
            f"the agent chose action {actions[row]} at step {step} of episode {seeds[row]}, "
            f"where the legal actions are {np.flatnonzero(mask[row]).tolist()}."
        )
    return actions
