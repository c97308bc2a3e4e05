"""Whole episodes as tensors, for learning from."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lesion.agents.base import Output
from lesion.rollout.hooks import Now
from lesion.rollout.log import legal_actions
from lesion.rollout.runner import Player
from lesion.rollout.schedule import Schedule
from lesion.rollout.trace import Trace
from lesion.tasks.base import NO_ANSWER, Outcome


@dataclass(frozen=True)
class Experience:
    """Every field is [episode, time, …], padded on the right; `real` marks the true steps."""

    real: Tensor
    observations: Tensor
    masks: Tensor
    actions: Tensor
    logits: Tensor
    values: Tensor
    rewards: Tensor
    answers: Tensor

    def take(self, episodes: Tensor) -> Self:
        """Some of the episodes, with no more padding than they need."""
        steps = int(self.real[episodes].sum(1).max())
        return type(self)(*(getattr(self, f.name)[episodes, :steps] for f in fields(self)))


def collect(player: Player, schedule: Schedule) -> tuple[Experience, Trace]:
    steps: list[tuple[np.ndarray | None, ...]] = []

    def keep(now: Now, output: Output, actions: np.ndarray, outcome: Outcome) -> None:
        seen = player.task.numbers(now.frame.observation)
        mask = legal_actions(player.task, now)
        reward = np.where(now.active, outcome.reward, 0).astype(np.float32)
        value = np.zeros_like(reward) if output.value is None else output.value
        answer = np.full(len(mask), NO_ANSWER) if now.frame.answer is None else now.frame.answer
        steps.append((now.active, seen, mask, actions, output.logits, value, reward, answer))

    trace = player.play(schedule, watch=keep, batch_size=len(schedule))
    columns = (torch.from_numpy(np.stack(column, axis=1)) for column in zip(*steps, strict=True))
    return Experience(*columns), trace
