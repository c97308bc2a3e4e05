"""Gymnasium vectors, and tasks whose episodes do not repeat."""

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from hallway import Countdown, Hallway

MODES = [mode.value for mode in AutoresetMode]


def cartpoles(num_envs, mode="NextStep"):
    return SyncVectorEnv([lambda: gymnasium.make("CartPole-v1")] * num_envs, autoreset_mode=mode)


def hallways(num_envs, mode="NextStep", **options):
    return SyncVectorEnv([lambda: Hallway(**options)] * num_envs, autoreset_mode=mode)


def countdowns(num_envs, mode="NextStep"):
    return SyncVectorEnv([lambda: Countdown(steps=9, cut=True)] * num_envs, autoreset_mode=mode)


def won(env, observation, info):
    return {"is_success": np.ones(env.num_envs, bool)}


class Wobbly:
    """Balances a pole so badly that episodes differ much in length."""

    def initial_state(self, batch):
        return None

    def step(self, observation, state, mask):
        return (observation[:, 2] + 0.01 * observation[:, 3] > 0) * 1, None


class Corridors(VectorEnv):
    """One simulator of tensors that is seeded as a whole, and whose slots reset at once. A cue is
    shown and then asked for. With `shared_noise`, a wrong move ends an episode early, and all slots
    draw their noise from the generator that also resets them."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
    single_observation_space = spaces.Box(0, 1, (3,))
    single_action_space = spaces.Discrete(2)

    def __init__(self, num_envs, shared_noise=False):
        self.num_envs, self.shared_noise = num_envs, shared_noise

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.cue = (
            np.zeros(self.num_envs),
            self.np_random.integers(2, size=self.num_envs),
        )
        return self.observe(), self.labels()

    def step(self, actions):
        right = actions.numpy() == self.cue
        last = self.time == 2
        over = last | (self.shared_noise & (actions.numpy() == 1))
        self.time = np.where(over, 0, self.time + 1)
        self.cue = self.cue.copy()
        self.cue[over] = self.np_random.integers(2, size=over.sum())
        info = {**self.labels(), "is_success": torch.tensor(last & right)}
        return self.observe(), *map(torch.tensor, (1.0 * (last & right), over, over & False)), info

    def labels(self):
        mask = np.column_stack([self.time >= 0, (self.time == 2) | self.shared_noise])
        flags = {"cue_visible": self.time == 0, "decision": self.time == 2}
        return {"cue": self.cue, "action_mask": mask, **flags}

    def observe(self):
        noise = self.np_random.random(self.num_envs) * self.shared_noise
        shown = np.eye(2)[self.cue] * (self.time == 0)[:, None]
        return torch.tensor(np.column_stack([shown, noise + (self.time == 2)]) / 2).float()


class Recaller:
    """For Corridors and Unseeded. It stores the cue, and if it `uses` that, names it when asked."""

    def __init__(self, uses=True):
        self.uses = uses

    def initial_state(self, batch):
        return np.zeros((batch, 2), np.float32)

    def step(self, observation, state, mask):
        state = np.maximum(state, observation[:, :2])
        return (observation[:, 2] >= 0.5) * state.argmax(axis=1) * self.uses, state


class Reader(Recaller):
    """Stores the cue, but reads the answer from the last channel."""

    def step(self, observation, state, mask):
        return (observation[:, 3] > 0.5) * 1, np.maximum(state, observation[:, :2])


class Hoarder(Recaller):
    """Keeps the cue outside its state."""

    def initial_state(self, batch):
        self.kept = super().initial_state(batch)
        return np.zeros((batch, 1))

    def step(self, observation, state, mask):
        action, self.kept = super().step(observation, self.kept, mask)
        return action, state


class Unseeded(gymnasium.Env):
    """A cue is asked for after 2 to 4 steps, and a right answer mostly pays. It takes neither its
    seed nor a cue. A `hint` shows the answer."""

    observation_space = spaces.Box(0, 1, (4,))
    action_space = spaces.Discrete(2)
    generator = np.random.default_rng(0)
    pays = 0.95

    def __init__(self, hint=False):
        self.hint = hint

    def reset(self, *, seed=None, options=None):
        self.time = 0
        self.cue, self.delay = self.generator.integers([0, 2], [2, 5]).tolist()
        return self.observe(cue=self.cue)

    def step(self, action):
        over = self.time == self.delay
        paid = bool(over and action == self.cue and self.generator.random() < self.pays)
        self.time += 1
        observation, info = self.observe(is_success=paid)
        return observation, float(paid), over, False, info

    def observe(self, **info):
        asking = self.time == self.delay
        shown = np.eye(2)[self.cue] * (self.time == 0)
        observation = np.float32([*shown, asking, asking * self.hint * self.cue])
        return observation, {"cue_visible": self.time == 0, "decision": asking, **info}


class SeedsItself(Unseeded):
    def __init__(self):
        super().__init__()
        self.generator = np.random.default_rng(0)


def copies(num_envs):
    return SyncVectorEnv([SeedsItself] * num_envs)
