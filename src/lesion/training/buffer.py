"""The rollout buffer: one update's whole episodes, as tensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from lesion.agents.hooks import TRANSITION, Hook
from lesion.rollout.runner import Runner, Schedule, Transition
from lesion.rollout.trace import Trace
from lesion.study.training import Training
from lesion.tasks.base import NO_ANSWER


@dataclass(frozen=True)
class RolloutBuffer:
    """`mask` [episode, time] marks the steps that were played. Every other field has a row for
    each of those steps, episode by episode."""

    mask: Tensor
    observations: Tensor
    action_masks: Tensor
    actions: Tensor
    logits: Tensor
    values: Tensor
    rewards: Tensor
    answers: Tensor

    def rows(self, episodes: Tensor) -> Tensor:
        """Where the steps of these episodes lie."""
        places = self.mask.flatten().cumsum(0).view_as(self.mask) - 1
        return places[episodes][self.mask[episodes]]

    def take(self, episodes: Tensor) -> Self:
        rows = self.rows(episodes)
        steps = (getattr(self, field.name).index_select(0, rows) for field in fields(self)[1:])
        return type(self)(self.mask[episodes], *steps)

    def single_steps(self) -> Self:
        """Each step as an episode of its own, which is the same to a network without a state."""
        return replace(self, mask=self.mask.new_ones((len(self.actions), 1)))

    def padded(self, values: Tensor) -> np.ndarray:
        """A value per step as [episode, time], with 0 for padding."""
        return values.new_zeros(self.mask.shape).masked_scatter(self.mask, values).numpy(force=True)

    def minibatches(self, settings: Training, rng: np.random.Generator) -> Iterator[Tensor]:
        """The episodes of each minibatch, over all epochs."""
        for _ in range(settings.epochs):
            order = torch.as_tensor(rng.permutation(len(self.mask)))
            yield from order.tensor_split(min(settings.minibatches, len(order)))


def collect(
    runner: Runner, schedule: Schedule, hooks: Sequence[Hook] = ()
) -> tuple[RolloutBuffer, Trace]:
    """Plays the schedule as one batch, and keeps every step."""
    task, count = runner.task, len(schedule)
    steps: list[list[np.ndarray]] = []

    def keep(transition: Transition, episodes: np.ndarray, step: int) -> None:
        context, output, actions, outcome = transition
        frame, rows = context.frame, np.flatnonzero(context.active)
        columns: list[Any] = [
            episodes,
            task.numbers(frame.observation),
            context.legal,
            task.actions.for_network(actions),
            output.logits,
            np.zeros(count, np.float32) if output.value is None else output.value,
            outcome.reward.astype(np.float32),
            np.full(count, NO_ANSWER) if frame.answer is None else frame.answer,
        ]
        steps.append([column.take(rows, axis=0) for column in columns])

    trace = runner.play(schedule, [*hooks, Hook.always(TRANSITION, keep)], batch_size=count)
    episodes, *columns = map(np.concatenate, zip(*steps, strict=True))
    order = episodes.argsort(kind="stable")
    tensors = map(torch.as_tensor, [trace.mask, *(column[order] for column in columns)])
    return RolloutBuffer(*tensors), trace
