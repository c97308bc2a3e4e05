"""Environments of the old gym, and an opponent for PettingZoo."""

import gym
import numpy as np


class Before26(gym.Env):
    """One step, which pays a coin that the seed has tossed."""

    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Discrete(2)

    def seed(self, seed=None):
        self.coin = np.random.default_rng(seed).integers(2)

    def reset(self):
        return np.float32([self.coin])

    def step(self, action):
        return np.float32([0]), float(self.coin * action), True, {}


class Since26(Before26):
    def reset(self, *, seed=None, options=None):
        self.seed(seed)
        return super().reset(), {}

    def step(self, action):
        observation, reward, done, info = super().step(action)
        return observation, reward, done, False, info


gym.register("OldCoin-v0", Since26)


def made():
    return gym.make("OldCoin-v0")


def always_rock(player, observation, generator):
    return 0
