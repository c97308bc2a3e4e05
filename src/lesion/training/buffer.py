"""The rollout buffer: one update's episodes, whole or in chunks, as tensors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from lesion.agents.base import STATE, unflatten_state
from lesion.agents.config import NetworkConfig
from lesion.agents.hooks import TRANSITION, Hook
from lesion.agents.modules import LayerState
from lesion.rollout.runner import Runner, Schedule, Transition
from lesion.rollout.trace import Trace
from lesion.study.training import Training
from lesion.tasks.base import NO_ANSWER
from lesion.tasks.spaces import Flattener, parts_of, values_of
from lesion.training.observations import Column, Observations


@dataclass(frozen=True)
class RolloutBuffer:
    """The steps that an update learns from. A sequence is an episode, or a chunk of one.

    `mask` [sequence, time] marks the steps that were played. The fields after `state` have a row
    for each of those, episode by episode.
    """

    mask: Tensor
    state: LayerState | None
    """The state with which each chunk was entered; None for whole episodes."""
    observations: Observations
    action_masks: Tensor
    actions: Tensor
    logits: Tensor
    values: Tensor
    rewards: Tensor
    answers: Tensor

    @cached_property
    def _places(self) -> Tensor:
        """The row of each step, as [sequence, time]."""
        return self.mask.flatten().cumsum(0).view_as(self.mask) - 1

    def rows(self, sequences: Tensor) -> Tensor:
        """The rows that hold the steps of these sequences."""
        return self._places[sequences][self.mask[sequences]]

    def take(self, sequences: Tensor) -> Self:
        """A buffer with only these sequences."""
        rows = self.rows(sequences)
        # The fields after `mask` and `state` have a row per step.
        steps = (getattr(self, field.name).index_select(0, rows) for field in fields(self)[2:])
        state = None if self.state is None else tuple(leaf[sequences] for leaf in self.state)
        return type(self)(self.mask[sequences], state, *steps)

    def in_chunks(self, steps: int, state: LayerState | None = None) -> Self:
        """Cuts the episodes into chunks of `steps` steps. `state` has the state that entered each
        chunk, and is None for a network without one."""
        steps = min(steps, self.mask.shape[1])
        mask = pad(self.mask, (0, -self.mask.shape[1] % steps)).view(-1, steps)
        return replace(self, mask=mask[mask[:, 0]], state=state)

    def minibatches(self, settings: Training, rng: np.random.Generator) -> Iterator[Tensor]:
        """The sequences of each minibatch, over all epochs."""
        count = min(settings.minibatches_per_update(len(self.actions)), len(self.mask))
        for _ in range(settings.epochs):
            yield from torch.as_tensor(rng.permutation(len(self.mask))).tensor_split(count)


def padded(values: Tensor, mask: np.ndarray) -> np.ndarray:
    """Lays a value per step out as [episode, time], with 0 for padding."""
    table = np.zeros(mask.shape, np.float32)
    table[mask] = values.numpy(force=True)
    return table


def collect(
    runner: Runner,
    schedule: Schedule,
    hooks: Sequence[Hook] = (),
    chunk: int | None = None,
    learner: NetworkConfig | None = None,
) -> tuple[RolloutBuffer, Trace]:
    """Plays the schedule as one batch, and keeps every step; with `chunk`, also the state at the
    start of each chunk. The observations are read as the `learner` reads them."""
    task = runner.task
    count = len(schedule)
    space = task.observation_space
    observation_columns = [Column() for _ in parts_of(space)]
    initial = runner.agent.initial_state(1)
    steps: list[list[np.ndarray]] = []
    states: list[list[np.ndarray]] = []

    def keep_step(transition: Transition, episodes: np.ndarray, step: int) -> None:
        context, output, actions, outcome = transition
        frame = context.frame
        rows = np.flatnonzero(context.active)
        columns: list[Any] = [
            episodes,
            context.legal,
            task.actions.for_network(actions),
            output.logits,
            np.zeros(count, np.float32) if output.value is None else output.value,
            outcome.reward.astype(np.float32),
            np.full(count, NO_ANSWER) if frame.answer is None else frame.answer,
        ]
        steps.append([column.take(rows, axis=0) for column in columns])
        for column, values in zip(
            observation_columns, values_of(space, frame.observation).values(), strict=True
        ):
            column.append(values.take(rows, axis=0))

    def keep_state(values: np.ndarray, episodes: np.ndarray, step: int) -> None:
        states.append([episodes, values])

    hooks = [*hooks, Hook.always(TRANSITION, keep_step)]
    if chunk and initial:
        hooks.append(Hook(STATE, lambda now: now.active & (now.step % chunk == 0), keep_state))
    trace = runner.play(schedule, hooks, batch_size=count)
    order, columns = _by_episode(steps)
    flattener = learner.flattener(task) if learner else Flattener(space)
    observations = Observations(observation_columns, flattener, order)
    tensors = map(torch.as_tensor, columns)
    buffer = RolloutBuffer(torch.as_tensor(trace.mask), None, observations, *tensors)
    if chunk and initial:
        _, (entered,) = _by_episode(states)
        return buffer.in_chunks(chunk, unflatten_state(entered, initial)), trace
    if chunk:  # without a state, every step can stand alone
        buffer = buffer.in_chunks(1)
    return buffer, trace


def _by_episode(steps: list[list[np.ndarray]]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Joins the steps' columns, of which the first holds the episodes, and sorts them by episode.
    Returns the sorting order and the other columns."""
    episodes, *columns = map(np.concatenate, zip(*steps, strict=True))
    order = episodes.argsort(kind="stable")
    return order, [column[order] for column in columns]
