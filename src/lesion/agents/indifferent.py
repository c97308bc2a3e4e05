"""The random policy: the floor against which returns are judged."""

import numpy as np

from lesion.agents.base import Agent, Output, State, Taps
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation


class Indifferent(Agent):
    """All its outputs are 0: sampling picks among the legal actions, or around a Box's centre.

    Played greedily, it takes its `favourite` wherever that is legal.
    """

    def __init__(self, task: Task, favourite: int | None = None) -> None:
        self._batch, actions = 0, task.actions
        self._logits = np.zeros((1, actions.outputs), np.float32)
        if favourite is not None and actions.counts:
            for part in actions.parts(self._logits):
                part[:, min(favourite, part.shape[1] - 1)] = 1

    def initial_state(self, batch: int) -> State:
        self._batch = batch

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, taps: Taps
    ) -> Output:
        return Output(None, logits=self._logits.repeat(self._batch, axis=0))
