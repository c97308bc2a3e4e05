"""What an agent perceives of a dungeon: the room it stands in, as 58 flags.

This is the information boundary. A room has no coordinates, id, visited flag,
answer or seed, so the encoder cannot pass them on.
"""

from dataclasses import dataclass

import numpy as np

from lesion import chance

DIRECTIONS = ("north", "east", "south", "west")
NORTH, EAST, SOUTH, WEST = range(4)
OFFSETS = np.array([(0, -1), (1, 0), (0, 1), (-1, 0)])  # x to the right, y down
SEALS = ("raven", "moon")
"""The symbols that a room can show, and that an agent can later invoke at an altar."""
ACTIONS = (*DIRECTIONS, *(f"invoke {seal}" for seal in SEALS))
NOTHING = -1

DECOR = {
    "floor": "ash clay dust flint gravel ice marble moss mud sand slate straw".split(),
    "walls": "banners bones chains cobwebs cracks fungus ivy masks runes rust soot vines".split(),
    "sound": "bats bells chanting creaks drips drums echoes humming rats sighs steps wind".split(),
}
_GROUPS = {
    "passage": DIRECTIONS,
    "locked": DIRECTIONS,
    "unlockable": DIRECTIONS,
    "here": ("key", "held key", "exit", "altar"),
    "seal": SEALS,
    "last move": DIRECTIONS,
    **DECOR,
}
CHANNELS = tuple(f"{group}: {value}" for group, values in _GROUPS.items() for value in values)
_START = {group: CHANNELS.index(f"{group}: {values[0]}") for group, values in _GROUPS.items()}


@dataclass(frozen=True)
class Room:
    """A batch of rooms. Flags per direction are [batch, 4]; the rest is [batch]."""

    passages: np.ndarray
    last_move: np.ndarray
    """A direction, or NOTHING."""
    decor: np.ndarray
    """[batch, 3], from `draw_decor`."""
    locked: np.ndarray | bool = False
    unlockable: np.ndarray | bool = False
    key: np.ndarray | bool = False
    holds_key: np.ndarray | bool = False
    exit: np.ndarray | bool = False
    altar: np.ndarray | bool = False
    seal: np.ndarray | int = NOTHING


def possible_actions(room: Room) -> np.ndarray:
    """Marks the moves [batch, action] through passages that are open or can be unlocked."""
    free = room.passages & (np.logical_not(room.locked) | room.unlockable)
    return np.hstack([free, np.zeros((len(free), len(SEALS)), bool)])


def opposite(direction: np.ndarray) -> np.ndarray:
    """Returns north for south, east for west, and so on."""
    return (direction + 2) % 4


def draw_decor(identity: np.ndarray) -> np.ndarray:
    """Draws distracting décor [room, 3], fixed by a random number that identifies each room."""
    return chance.integers(len(DECOR["floor"]), identity[:, None], np.arange(len(DECOR)))


def encode(room: Room) -> np.ndarray:
    """Returns the observation [batch, 58], whose columns CHANNELS names."""
    flags = np.zeros((len(room.passages), len(CHANNELS)), np.float32)
    doors = {"passage": room.passages, "locked": room.locked, "unlockable": room.unlockable}
    for group, value in doors.items():
        flags[:, _START[group] : _START[group] + 4] = value
    for i, flag in enumerate((room.key, room.holds_key, room.exit, room.altar)):
        flags[:, _START["here"] + i] = flag
    for group, choice in (("seal", room.seal), ("last move", room.last_move)):
        size = len(_GROUPS[group])
        chosen = np.reshape(choice, (-1, 1)) == np.arange(size)
        flags[:, _START[group] : _START[group] + size] = chosen
    np.put_along_axis(flags, room.decor + [_START[group] for group in DECOR], 1, axis=1)
    return flags


def decode(observation: np.ndarray) -> dict[str, list[str]]:
    """Returns the values that are set in one observation, by group."""
    return {
        group: [value for i, value in enumerate(values) if observation[_START[group] + i]]
        for group, values in _GROUPS.items()
    }


def describe(observation: np.ndarray) -> str:
    """Writes one observation as text: all that the agent sees, and no more."""
    seen = decode(observation).items()
    return "\n".join(f"{group}: {', '.join(values)}" for group, values in seen if values)
