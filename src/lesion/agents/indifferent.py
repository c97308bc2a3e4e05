"""The random policy: the floor against which returns are judged."""

import numpy as np

from lesion.agents.base import Agent, Output, State, Taps
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation


class Indifferent(Agent):
    """All its outputs are 0: sampling picks among the legal actions, or around a Box's centre."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._batch = 0

    def initial_state(self, batch: int) -> State:
        self._batch = batch

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, taps: Taps
    ) -> Output:
        return Output(None, logits=np.zeros((self._batch, self._task.actions.outputs), np.float32))
