"""CartPole without its velocities, which `info` gives instead."""

import gymnasium
import numpy as np


class Blind(gymnasium.Wrapper):
    def __init__(self):
        super().__init__(gymnasium.make("CartPole-v1", max_episode_steps=200))
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        return self._split(self.env.reset(seed=seed)[0])

    def step(self, action):
        state, reward, fallen, cut, _ = self.env.step(action)
        seen, info = self._split(state)
        return seen, reward, fallen, cut, info

    def _split(self, state):
        seen = state[[0, 2]] * np.float32([1, 10])
        return seen, {"velocity": state[1], "angular_velocity": state[3]}
