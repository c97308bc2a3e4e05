"""An agent for every size of hallway, and a hallway on another scale."""

import numpy as np
from hallway import Hallway


class Paid(Hallway):
    """Pays 50, and tells no success."""

    def step(self, action):
        observation, reward, *ends, info = super().step(action)
        del info["is_success"]
        return observation, 50 * reward, *ends, info


class Keeper:
    def __init__(self, keeps=True):
        self.keeps = keeps

    def initial_state(self, batch):
        return np.zeros((batch, 1))

    def step(self, observation, state, mask):
        state = self.keeps * state + observation[:, :-2].argmax(axis=1, keepdims=True)
        answer = state[:, 0].clip(0, mask.shape[1] - 1)
        return np.where(mask.all(axis=1), answer, 0).astype(int), state
