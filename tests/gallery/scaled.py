"""Small tasks whose units, and whose rewards' delay, are options."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Lamp(gymnasium.Env):
    """One of three lamps is lit. Naming it at the last step pays 1. Each seed draws its `steps`.

    `pay` and `light` are a factor and an offset, of rewards and of observations.
    """

    action_space = spaces.Discrete(3)

    def __init__(self, pay=(1, 0), light=(1, 0), shape=(3,), dtype="float32", steps=(3,)):
        self.pay, self.light, self.steps = pay, light, steps
        ends = (0, 255) if dtype == "uint8" else (-np.inf, np.inf)
        self.observation_space = spaces.Box(*ends, tuple(shape), dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.lit = 0, int(self.np_random.integers(3))
        self.length = self.np_random.choice(self.steps)
        return self._seen(), {"answer": self.lit}

    def step(self, action):
        self.time += 1
        last = bool(self.time == self.length)
        right = bool(last and action == self.lit)
        info = {"is_success": right, "answer": self.lit}
        return self._seen(), right * self.pay[0] + self.pay[1], last, False, info

    def _seen(self):
        lamps = np.zeros(self.observation_space.shape)
        lamps.flat[self.lit] = 1
        return (lamps * self.light[0] + self.light[1]).astype(self.observation_space.dtype)


class Dial(gymnasium.Env):
    """Turn a dial to the mark. The Box is `box`, and marks lie within `reach` of `middle`."""

    observation_space = spaces.Box(-1, 1, (1,))

    def __init__(self, box=(-1, 1), middle=0, reach=1):
        self.action_space, self.middle, self.reach = spaces.Box(*box, (1,)), middle, reach

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.mark = self.np_random.uniform(-0.8, 0.8, 1).astype(np.float32)
        return self.mark, {}

    def step(self, action):
        miss = float(abs((action[0] - self.middle) / self.reach - self.mark[0]))
        return self.mark, -(miss**2), True, False, {"is_success": miss < 0.25}


class Target(gymnasium.Env):
    """Point at a target. In each dimension it lies within ±`reach`, and the Box is ±`bounds`.

    Like a simulator, it breaks under actions that are far too large, if no bound forbids them.
    """

    def __init__(self, bounds=(1, 1), reach=(1, 1)):
        bounds, self.reach = np.float32(bounds), np.array(reach)
        self.observation_space = spaces.Box(-1, 1, bounds.shape)
        self.action_space = spaces.Box(-bounds, bounds)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.target = self.np_random.uniform(-0.8, 0.8, len(self.reach)).astype(np.float32)
        return self.target, {}

    def step(self, action):
        if (abs(action) > 20 * self.reach)[~self.action_space.bounded_above].any():
            raise OverflowError("The simulation blew up.")
        miss = abs(action / self.reach - self.target)
        return self.target, -float(miss @ miss), True, False, {"is_success": miss.max() < 0.3}


class Pole(gymnasium.Wrapper):
    """CartPole, pushed with up to 30 N. Noise of that size topples it, yet it takes that much."""

    def __init__(self):
        super().__init__(gymnasium.make("CartPole-v1", disable_env_checker=True))
        self.action_space = spaces.Box(-30, 30, (1,))

    def step(self, action):
        self.unwrapped.force_mag = float(action[0])
        return self.env.step(1)


class Sowing(gymnasium.Env):
    """Each step pays for repeating the bit that is shown. Action 1 at step `sown` also pays 3,
    `delay` steps later; with `visible`, the observation shows it meanwhile."""

    observation_space, action_space = spaces.MultiBinary(2), spaces.Discrete(2)

    def __init__(self, sown=0, delay=0, visible=False):
        self.sown, self.delay, self.visible = sown, delay, visible

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.growing = 0, False
        return self._seen(), {}

    def step(self, action):
        self.growing |= bool(self.time == self.sown and action)
        reward = float(action == self.bit)
        reward += 3 * (self.growing and self.time == self.sown + self.delay)
        self.time += 1
        return self._seen(), reward, self.time == 30, False, {}

    def _seen(self):
        self.bit = int(self.np_random.integers(2))
        return np.int8([self.bit, self.visible and self.growing])
