"""A feed-forward agent of which it is known which unit carries each part of what it sees."""

import gymnasium
import numpy as np
import torch
from gymnasium import spaces


class Pair(gymnasium.Env):
    """Two signs to repeat, and a third that does not matter."""

    observation_space, action_space = spaces.Box(-1, 1, (3,)), spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.choice(np.float32([-1, 1]), 3)
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action == (self.seen[:2] > 0) @ [2, 1]), True, False, {}


class Branches(torch.nn.Module):
    """Unit 7 of `left` carries the first sign, and unit 20 of `right` the second."""

    def __init__(self):
        super().__init__()
        self.left, self.right, self.critic = (torch.nn.Linear(3, 32) for _ in range(3))
        for layer, unit, sign in ((self.left, 7, 0), (self.right, 20, 1)):
            layer.weight.data[unit], layer.bias.data[unit] = torch.eye(3)[sign], 0

    def initial_state(self, batch):
        return None

    def step(self, observation, state, mask):
        seen = torch.as_tensor(observation)
        action = 2 * (self.left(seen)[:, 7] > 0) + (self.right(seen)[:, 20] > 0)
        return action, None, {"value": self.critic(seen).sum(1)}
