"""Agents whose mechanism is known, for the seal task and for the gallery's hallway."""

from pathlib import Path

import numpy as np

from lesion.tasks.dungeon.room import CHANNELS

SEAL = slice(CHANNELS.index("seal: raven"), CHANNELS.index("seal: moon") + 1)


class Keeper:
    """Stores the cue that `where` shows. At a choice it acts on it, or takes the first."""

    def __init__(self, where, uses):
        self.where, self.uses = where, uses

    def initial_state(self, batch):
        return {"cue": np.zeros((batch, self.where.stop - self.where.start), np.float32)}

    def step(self, observation, state, mask):
        cue = np.maximum(state["cue"], observation[:, self.where])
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
