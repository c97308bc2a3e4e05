"""A small memory task in plain Gymnasium, with lesion's labels in its `info`."""

import gymnasium
import numpy as np


class Recall(gymnasium.Env):
    """One of two lamps is lit at the start. After `delay` steps a bell asks which it was."""

    observation_space = gymnasium.spaces.Box(0, 1, (3,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, delay=3):
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.lamp = 0, (options or {}).get("cue", int(self.np_random.integers(2)))
        return self.observe(cue=self.lamp)

    def step(self, action):
        over = self.time == self.delay
        right = bool(over and action == self.lamp)
        self.time += 1
        observation, info = self.observe(is_success=right)
        return observation, float(right), over, False, info

    def observe(self, **info):
        lit, asking = self.time == 0, self.time == self.delay
        observation = np.float32([lit and self.lamp == 0, lit and self.lamp == 1, asking])
        return observation, {"cue_visible": lit, "decision": asking, **info}
