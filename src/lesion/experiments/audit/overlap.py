"""How many test episodes are distinct, and how many also occur in training.

Disjoint seeds do not make episodes differ: a small task repeats itself. Two
episodes count as the same if one fixed sequence of choices shows the same
observations in both.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lesion import chance
from lesion.rollout.choice import Choice
from lesion.rollout.runner import Player
from lesion.rollout.schedule import Schedule
from lesion.rollout.trace import Trace
from lesion.tasks.actions import Actions
from lesion.tasks.base import BatchedTask

# These bound the scan of the train range to a few seconds; a Gymnasium task steps one by one.
_BATCH_STEPS, _GYMNASIUM_STEPS = 1000, 200
_FIRST_STEPS = 200


@dataclass(frozen=True)
class _SameDraws(Choice):
    def actions(
        self, space: Actions, logits: np.ndarray, mask: np.ndarray, seeds: np.ndarray, step: int
    ) -> np.ndarray:
        return super().actions(space, logits, mask, np.zeros_like(seeds), step)


def overlap(tester: Player, trainer: Player, test: range, train: range) -> dict[str, Any]:
    """The players hold the random policy, on the test task and on the training task."""
    views = _views(tester, test)
    seen: set[int] = set()
    scanned = steps = shared = 0
    most = _BATCH_STEPS if isinstance(trainer.task, BatchedTask) else _GYMNASIUM_STEPS
    while scanned < len(train) and steps < most:
        found = _views(trainer, train[scanned : scanned + trainer.task.batch_size])
        shared = shared or min(views.shape[1], found.shape[1])  # the time limits may differ
        seen.update(_identities(found[:, :shared]))
        scanned, steps = scanned + len(found), steps + found.shape[1]
    return {
        "test_episodes": len(views),
        "distinct": len(set(_identities(views))),
        "in_training": sum(identity in seen for identity in _identities(views[:, :shared])),
        "train_seeds_scanned": scanned,
    }


def _views(player: Player, seeds: range) -> np.ndarray:
    steps = min(player.max_steps, _FIRST_STEPS)
    fixed = replace(player, choice=_SameDraws(sampled=True), max_steps=steps)
    return fixed.play(Schedule.balanced(player.task, seeds)).views


def distinct_episodes(trace: Trace) -> int:
    """How many differ in what was seen, done or earned."""
    parts = (_identities(trace.views), _identities(trace.actions + 1), trace.returns.tolist())
    return len(set(zip(*parts, strict=True)))


def _identities(views: np.ndarray) -> list[int]:
    return (chance.bits(views, np.arange(views.shape[1])) * (views != 0)).sum(axis=1).tolist()
