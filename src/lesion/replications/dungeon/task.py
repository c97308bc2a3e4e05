"""What the dungeon tasks share: their spaces, and their Gymnasium forms' text and pictures."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from gymnasium import spaces

from lesion import Batch, BatchedTask, SingleEnv
from lesion.replications.dungeon import room
from lesion.replications.dungeon.drawing import Map, Observer, draw_map
from lesion.replications.dungeon.layout import Walk
from lesion.replications.dungeon.room import NOTHING

Episodes = TypeVar("Episodes", bound=Batch)


class DungeonTask(BatchedTask):
    """A task whose observation describes the agent's room, and whose actions are four moves and the
    naming of one of two symbols (seals)."""

    @property
    def in_standard_units(self) -> bool:
        return True

    @property
    def observation_space(self) -> spaces.Box:
        return spaces.Box(0, 1, (len(room.CHANNELS),), np.float32)

    @property
    def action_count(self) -> int:
        return len(room.ACTIONS)

    @property
    def channels(self) -> Sequence[str]:
        return room.CHANNELS


class DungeonEnv(SingleEnv[Episodes]):
    """Renders the `world` that a subclass maps, and as text what the agent sees."""

    action_names = room.ACTIONS
    observer = Observer

    @abstractmethod
    def world(self) -> Map:
        """Returns the dungeon as it is now."""

    def agent_view(self) -> str:
        return self.text()

    def text(self) -> str:
        return room.describe(self.batch.observe().observation[0])

    def picture(self) -> np.ndarray:
        seen = room.decode(self.batch.observe().observation[0])
        notes = [f"seal: {seal}" for seal in seen["seal"]]
        if "held key" in seen["here"]:
            notes.append("key in hand")
        return draw_map(self.world(), ", ".join(notes))


def true_map(walk: Walk, row: int = 0) -> Map:
    """Maps one dungeon as it is now, with all that the agent cannot see."""
    layout, held, opened = walk.layout, int(walk.held[row]), int(walk.opened[row])
    places = [(int(x), int(y)) for x, y in layout.places[row]]
    chart = Map(places[walk.place[row]], marks={places[layout.exit[row]]: "exit"})
    for number, way in np.argwhere(layout.neighbours[row] != NOTHING).tolist():
        chart.rooms.setdefault(places[number], set()).add(way)
        lock, key = layout.locks[row, number, way], layout.keys[row, number]
        if lock != NOTHING and not opened & (1 << lock):
            chart.locks.add((places[number], way))
        if key != NOTHING and not (held | opened) & (1 << key):
            chart.keys.add(places[number])
    return chart
