"""Policies that have learned nothing: the floor against which scores are judged."""

import numpy as np

from lesion.agents.base import Agent, Output, State
from lesion.agents.hooks import StepHooks
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation


class UniformPolicy(Agent):
    """A policy whose outputs are all 0, so that sampling picks among the legal actions, or around a
    Box's centre.

    The action `favourite` gets a logit of 1, so that greedy play takes it wherever it is legal.
    """

    def __init__(self, task: Task, favourite: int | None = None) -> None:
        actions = task.actions
        self._batch = 0
        self._logits = np.zeros((1, actions.outputs), np.float32)
        if favourite is not None and actions.counts:
            for part in actions.parts(self._logits):
                part[:, min(favourite, part.shape[1] - 1)] = 1

    def initial_state(self, batch: int) -> State:
        self._batch = batch

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        return Output(None, logits=self._logits.repeat(self._batch, axis=0))


class RandomPolicy:
    """A policy that picks uniformly among the legal Discrete actions, `actions` in all."""

    def __init__(self, actions: int) -> None:
        self._actions = actions
        self._batch = 0

    def initial_state(self, batch: int) -> None:
        self._batch = batch

    def step(
        self, observation: Observation, state: None, mask: np.ndarray | None
    ) -> tuple[np.ndarray, None]:
        draws = np.random.random((self._batch, self._actions))  # seeded before each batch
        return (draws if mask is None else draws + mask).argmax(axis=1), None
