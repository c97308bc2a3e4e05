"""A user's task, memory, intervention and analysis, written against the second release."""

from pathlib import Path

import gymnasium
import numpy as np
import torch

from lesion import DECISION, Analysis, Intervention, Measure, Memory, MemoryLayer


class Light(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(0, 1, (3,)), gymnasium.spaces.Discrete(2)

    def __init__(self, api_key):
        assert api_key == "made-up-key-42"
        self.delay = int(Path("delay.txt").read_text())

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.cue = 0, (options or {}).get("cue", seed % 2)
        return self.look()

    def step(self, action):
        over, self.time = self.time == self.delay, self.time + 1
        observation, info = self.look()
        right = bool(over and action == self.cue)
        return observation, float(right), over, False, info | {"is_success": right}

    def look(self):
        seen = [*np.eye(2)[self.cue] * (self.time == 0), self.np_random.random()]
        info = {"cue": self.cue, "cue_visible": self.time == 0, "decision": self.time == self.delay}
        return np.float32(seen), info


class LeakyLayer(MemoryLayer):
    def initial(self, batch):
        return (torch.zeros(batch, self.size),)

    def step(self, features, state, tap):
        total = 0.9 * state[0] + features
        return total, (total,)

    def forward(self, features, actions):
        totals = [features[:, 0]]
        for time in range(1, features.shape[1]):
            totals.append(0.9 * totals[-1] + features[:, time])
        return torch.stack(totals, 1)


class Leaky(Memory):
    def build(self, width, actions):
        return LeakyLayer(width)


class Scale(Intervention):
    factor: float

    def edit(self, trial):
        return lambda values, episodes, step: self.factor * values


class Size(Analysis):
    metrics = ("norm",)

    def measure(self, lab):
        (reading,) = lab.test.read(self.site, [DECISION])
        yield Measure.mean({}, "norm", np.linalg.norm(reading.flat, axis=1))
