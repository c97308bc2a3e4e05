"""Agents whose mechanism is known, for the seal task and for the gallery's hallway."""

from pathlib import Path

import numpy as np

from lesion.replications.dungeon.room import CHANNELS

SEAL = slice(CHANNELS.index("seal: raven"), CHANNELS.index("seal: moon") + 1)


class Keeper:
    """Stores the cue that `where` shows. At a choice it acts on it, or takes the first."""

    def __init__(self, where, uses):
        self.where, self.uses = where, uses

    def initial_state(self, batch):
        return {"cue": np.zeros((batch, self.where.stop - self.where.start), np.float32)}

    def step(self, observation, state, mask):
        cue = np.maximum(state["cue"], observation[:, self.where])
        mask = np.ones_like(cue) if mask is None else mask
        free = mask.sum(axis=1) > 1
        return mask.argmax(axis=1) + free * self.uses * cue.argmax(axis=1), {"cue": cue}


class Stateless:
    def initial_state(self, batch):
        return None

    def step(self, observation, state, mask):
        return mask.argmax(axis=1), None


def uses_seal():
    return Keeper(SEAL, uses=True)


def ignores_seal():
    return Keeper(SEAL, uses=False)


def stateless():
    return Stateless()


def uses_hint(cues=2):
    return Keeper(slice(0, cues), uses=True)


def from_file(path):
    return Keeper(slice(0, 2), uses=Path(path).read_text().strip() == "uses")


def from_folder(path):
    return from_file(Path(path, "weights"))


class Clock:
    """Counts steps, and acts at the one that it is told. It keeps nothing of the episode."""

    def __init__(self, at):
        self.at = at

    def initial_state(self, batch):
        return np.zeros(batch, np.int64)

    def step(self, observation, state, mask):
        return (state == self.at).astype(int), state + 1


class LeakReader(Keeper):
    """Stores the hallway's cue, but acts on the tint that leaks it."""

    def __init__(self):
        super().__init__(slice(0, 2), uses=False)

    def step(self, observation, state, mask):
        return (observation[:, -1] > 0).astype(int), super().step(observation, state, mask)[1]


class Lagging:
    """Acts on the number that it saw `lag` steps ago, in the echo task."""

    def __init__(self, lag):
        self.lag = lag

    def initial_state(self, batch):
        return np.zeros((batch, self.lag))

    def step(self, observation, state, mask):
        return state[:, 0].astype(int) - 1, np.column_stack([state[:, 1:], observation % 5 % 3])


class Looker:
    """Has no state, and reads one key of the observation."""

    def initial_state(self, batch):
        self.batch = batch

    def step(self, observation, state, mask):
        return observation["number"] % 3 - 1, None


class Moody(Stateless):
    """Draws from a generator that nobody seeds."""

    def step(self, observation, state, mask):
        return (np.random.default_rng().random(mask.shape) + mask).argmax(axis=1), None


class Misshapen(Stateless):
    def step(self, observation, state, mask):
        return np.zeros((len(observation), 1), int), None


class Secretive(Keeper):
    """Keeps the cue on itself, and returns no state."""

    def __init__(self):
        super().__init__(slice(0, 2), uses=True)

    def initial_state(self, batch):
        self.kept = super().initial_state(batch)

    def step(self, observation, state, mask):
        action, self.kept = super().step(observation, self.kept, mask)
        return action, None


class Tabular:
    """Its state is the action to take, which no other number can stand for."""

    def __init__(self, kind):
        self.kind = kind

    def initial_state(self, batch):
        return np.zeros(batch, self.kind)

    def step(self, observation, state, mask):
        state = np.maximum(state, observation[:, 1]).astype(self.kind)
        return mask[:, 1] * np.rint(state).astype(int), state


def heeding(path):
    """Stores the hallway's cue, and acts on it in the share of episodes that the file gives."""

    class Heeding(Keeper):
        def step(self, observation, state, mask):
            action, state = super().step(observation, state, mask)
            return action * (observation[:, -2] < float(Path(path).read_text())), state

    return Heeding(slice(0, 2), uses=True)


class Watcher:
    """Stores the hallway's cue, but answers from a pixel that gives it away."""

    def initial_state(self, batch):
        return np.zeros((batch, 2))

    def step(self, observation, state, mask):
        return (observation[:, -1] > 0).astype(int), state + observation[:, :2]


class Contrary(Watcher):
    """Stores the hallway's cue, and names the other one."""

    def step(self, observation, state, mask):
        state = state + observation[:, :2]
        return np.where(mask.all(axis=1), state[:, 0] > 0, 0).astype(int), state
