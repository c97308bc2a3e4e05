"""Whole episodes as tensors, for learning from."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from lesion.agents.base import Output
from lesion.rollout.hooks import Now
from lesion.rollout.runner import Player
from lesion.rollout.schedule import Schedule
from lesion.rollout.trace import Trace
from lesion.tasks.base import NO_ANSWER, Outcome


@dataclass(frozen=True)
class Experience:
    """`real` [episode, time] marks the true steps. The rest has a row for each, in that order."""

    real: Tensor
    observations: Tensor
    masks: Tensor
    actions: Tensor
    logits: Tensor
    values: Tensor
    rewards: Tensor
    answers: Tensor

    def rows(self, episodes: Tensor) -> Tensor:
        """Where the steps of these episodes lie."""
        places = self.real.flatten().cumsum(0).view_as(self.real) - 1
        return places[episodes][self.real[episodes]]

    def take(self, episodes: Tensor) -> Self:
        rows = self.rows(episodes)
        steps = (getattr(self, field.name).index_select(0, rows) for field in fields(self)[1:])
        return type(self)(self.real[episodes], *steps)

    def padded(self, values: Tensor) -> np.ndarray:
        """A value per step as [episode, time], with 0 for padding."""
        return values.new_zeros(self.real.shape).masked_scatter(self.real, values).numpy(force=True)


def collect(player: Player, schedule: Schedule) -> tuple[Experience, Trace]:
    task, steps = player.task, []
    unvalued, unanswered = np.zeros(len(schedule), np.float32), np.full(len(schedule), NO_ANSWER)

    def keep(now: Now, output: Output, actions: np.ndarray, outcome: Outcome) -> None:
        frame, rows = now.frame, np.flatnonzero(now.active)
        value = unvalued if output.value is None else output.value
        answer = unanswered if frame.answer is None else frame.answer
        seen, taken = task.numbers(frame.observation), task.actions.for_network(actions)
        parts: list[Any] = [seen, now.legal, taken, output.logits, value, outcome.reward, answer]
        steps.append([now.episodes[rows], *(part.take(rows, axis=0) for part in parts)])

    trace = player.play(schedule, watch=keep, batch_size=len(schedule))
    episodes, *columns = map(np.concatenate, zip(*steps, strict=True))
    columns[-2], order = columns[-2].astype(np.float32), episodes.argsort(kind="stable")
    return Experience(
        *map(torch.as_tensor, [trace.real, *(part[order] for part in columns)])
    ), trace
