"""Set-ups that a batch can upset, and parts with bugs."""

import gymnasium
import numpy as np
from gymnasium import spaces
from handmade import Keeper

from lesion.experiments.intervention import Intervention

WORLD = {}


class Walk(gymnasium.Env):
    """Step towards a goal, against a wind. Each step costs the distance left."""

    observation_space, action_space = spaces.Box(-99, 99, (1,)), spaces.Box(-1, 1, (1,))
    cost, spoils = 1.0, None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.place, self.seed = 0, self.np_random.uniform(-1, 1), seed
        return np.float32([self.place]), {}

    def wind(self):
        return self.np_random.normal(0, 0.1)

    def step(self, action):
        self.time, self.place = self.time + 1, self.place + float(action[0]) + self.wind()
        found = {"observation": self.place, "reward": -self.cost * abs(self.place)}
        if self.spoils and (self.time, self.seed % 10) == (2, 7):
            found[self.spoils[0]] = self.spoils[1]
        return np.float32([found["observation"]]), found["reward"], False, self.time == 4, {}


class GlobalWind(Walk):
    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return super().reset(seed=seed)

    def wind(self):
        return np.random.normal(0, 0.1)


class OneWorld(Walk):
    place = property(lambda self: WORLD["x"], lambda self, x: WORLD.update(x=x))


class Rebuilt(Walk, gymnasium.utils.EzPickle):
    def __init__(self):
        gymnasium.utils.EzPickle.__init__(self)


class Spoiled(Walk):
    def __init__(self, what, value):
        self.spoils = what, float(value)


class Steering:
    def __init__(self, rule=lambda seen: -0.5 * seen):
        self.rule = rule

    def initial_state(self, batch):
        return None

    def step(self, observation, state, mask):
        return self.rule(observation), None


class Misspelt(Intervention):
    def edit(self, trial):
        return lambda values, episodes, step: values[99, 99]


class Unfinished(Keeper):
    def step(self, observation, state, mask):
        return (
            self.recover() if (state["cue"] < 0).any() else super().step(observation, state, mask)
        )
