"""A plain Gymnasium task with a known truth, and switches for the faults that tasks can have."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Hallway(gymnasium.Env):
    """The cue shows at step 0; at step `length` the agent must name it.

    The observation is the cue one-hot, then one channel of noise and one spare.
    """

    def __init__(self, length=3, cues=2, leak=None, deaf=False, repeats=True, labels=True):
        self.length, self.cues, self.leak = length, cues, leak
        self.deaf, self.repeats, self.labels = deaf, repeats, labels
        self.observation_space = spaces.Box(0, 1, (cues + 2,), np.float32)
        self.action_space = spaces.Discrete(cues)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed if self.repeats else None)
        self.time, self.cue = 0, int(self.np_random.integers(self.cues))
        if options and not self.deaf:
            self.cue = options["cue"]
        return self._observe(cue=self.cue)

    def step(self, action):
        over = self.time == self.length
        right = bool(over and action == self.cue)
        self.time += 1
        observation, info = self._observe(is_success=right)
        return observation, float(right), over, False, info

    def _observe(self, **labels):
        observation = np.zeros(self.cues + 2, np.float32)
        observation[self.cue] = self.time == 0
        observation[-2] = self.np_random.random()
        deciding = self.time == self.length
        mask = (np.arange(self.cues) == 0) | deciding
        if deciding and self.leak == "pixel":
            observation[-1] = 0.01 * self.cue
        if self.time == 1 and self.leak == "mask":
            mask[1] = self.cue
        labels |= {"cue_visible": self.time == 0, "decision": deciding}
        labels |= {"answer": self.cue} if deciding else {}
        if self.labels == "sparse":
            labels = {key: value for key, value in labels.items() if value is not False}
        return observation, {"action_mask": mask, **(labels if self.labels else {})}


class Countdown(gymnasium.Env):
    """Odd seeds fail after 2 steps; even ones succeed after `steps`. Each last step pays 1."""

    observation_space = spaces.Box(0, 100, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, steps=50, short=2, cut=False, mask=None):
        self.steps, self.short, self.cut, self.mask = steps, short, cut, mask

    def reset(self, *, seed=None, options=None):
        self.time, self.long = 0, (seed or 0) % 2 == 0
        return self._observe()

    def step(self, action):
        self.time += 1
        over = self.time == (self.steps if self.long else self.short)
        observation, info = self._observe()
        info |= {"is_success": over and self.long, "steps_taken": self.time}
        return observation, float(over), over and not self.cut, over and self.cut, info

    def _observe(self):
        info = {} if self.mask is None else {"action_mask": np.array(self.mask)}
        return np.array([self.time], np.float32), info


class Echo(gymnasium.Env):
    """Shows a number from 0 to 2, in a space of the given kind. A step later, repeat it.

    The answer is an action of the given kind. A Box runs from 10 to 14, and wants 11 + the number.
    """

    OBSERVATIONS = {
        "box": (spaces.Box(0, 1, (4,)), lambda n: np.eye(4, dtype=np.float32)[n]),
        "image": (
            spaces.Box(0, 255, (36, 36, 3), np.uint8),
            lambda n: np.full((36, 36, 3), 255 * np.eye(4)[n, :3], np.uint8),
        ),
        "discrete": (spaces.Discrete(4, start=5), lambda n: n + 5),
        "multi": (spaces.MultiDiscrete([2, 4]), lambda n: np.array([0, n])),
        "tuple": (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(4)]), lambda n: (0, n)),
        "dict": (
            spaces.Dict(idle=spaces.Box(0, 1, (2,)), number=spaces.Discrete(4)),
            lambda n: {"idle": np.ones(2, np.float32), "number": n},
        ),
        "text": (spaces.Text(20), lambda n: f"say {['one', 'two', 'three', 'it'][n]}"),
    }
    ACTIONS = {
        "discrete": (spaces.Discrete(3, start=-1), lambda a, n: a == n - 1),
        "multi": (spaces.MultiDiscrete([2, 3]), lambda a, n: list(a) == [n % 2, n]),
        "box": (spaces.Box(10, 14, (1,)), lambda a, n: abs(a[0] - 11 - n) < 0.5),
    }

    def __init__(self, sees="box", acts="discrete", delay=1):
        self.observation_space, self.show = self.OBSERVATIONS[sees]
        self.action_space, self.is_right = self.ACTIONS[acts]
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.number = 0, int(self.np_random.integers(3))
        return self.show(self.number), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        self.time += 1
        over = self.time > self.delay
        right = bool(over and self.is_right(action, self.number))
        return self.show(3), float(right), over, False, {"is_success": right}


class Metronome(Hallway):
    """Pays for action 1 at step `length` alone, which nothing seen tells. The cue is idle."""

    def step(self, action):
        over = self.time == self.length or action == 1
        right = bool(self.time == self.length and action == 1)
        self.time += 1
        observation, info = self._observe(is_success=right)
        return observation, float(right), over, False, info

    def _observe(self, **labels):
        observation, info = super()._observe(**labels)
        return observation, {k: v for k, v in info.items() if k not in ("action_mask", "answer")}


class Fickle(Hallway):
    """Starts as its seed says, but then `what` follows a generator that nobody seeds."""

    def __init__(self, what="observation"):
        super().__init__()
        self.what = what

    def step(self, action):
        observation, reward, *rest = super().step(action)
        noise = np.random.default_rng().random()
        observation[-2] = noise if self.what == "observation" else 0
        return observation, reward + noise * (self.what == "reward"), *rest


class Endless(Countdown):
    def __init__(self):
        super().__init__(steps=-1, short=-1, mask=[1, 1])


class Whispering(gymnasium.ObservationWrapper):
    """Adds a mission whose last sign tells the hallway's cue."""

    def __init__(self, env):
        super().__init__(env)
        self.observation_space = spaces.Dict(view=env.observation_space, mission=spaces.Text(9))

    def observation(self, observation):
        return {"view": observation, "mission": "go on" + ".!"[self.env.cue]}
