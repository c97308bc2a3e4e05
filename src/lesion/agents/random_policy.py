"""`adapter: lesion.agents.random_policy:RandomPolicy`, to show a random policy as an agent."""

import numpy as np

from lesion.tasks.spaces import Observation


class RandomPolicy:
    def __init__(self, actions: int) -> None:
        self._actions, self._batch = actions, 0

    def initial_state(self, batch: int) -> None:
        self._batch = batch

    def step(
        self, observation: Observation, state: None, mask: np.ndarray | None
    ) -> tuple[np.ndarray, None]:
        draws = np.random.random((self._batch, self._actions))  # seeded before each batch
        return (draws if mask is None else draws + mask).argmax(axis=1), None
