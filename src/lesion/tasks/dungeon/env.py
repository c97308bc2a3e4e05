"""What the dungeon tasks' Gymnasium forms share: text, pictures and the observer."""

from abc import abstractmethod

import numpy as np

from lesion.tasks.dungeon import room
from lesion.tasks.dungeon.drawing import Map, draw_map
from lesion.tasks.dungeon.observer import Observer
from lesion.tasks.dungeon.room import NOTHING
from lesion.tasks.dungeon.walk import Walk
from lesion.tasks.single import Episodes, SingleEnv


class DungeonEnv(SingleEnv[Episodes]):
    action_names = room.ACTIONS
    observer = Observer

    @abstractmethod
    def world(self) -> Map: ...

    def agent_view(self) -> str:
        return self.text()

    def text(self) -> str:
        return room.describe(self.batch.observe().observation[0])

    def picture(self) -> np.ndarray:
        seen = room.decode(self.batch.observe().observation[0])
        notes = [f"seal: {seal}" for seal in seen["seal"]]
        return draw_map(
            self.world(), ", ".join([*notes, *["key in hand"] * ("held key" in seen["here"])])
        )


def true_map(walk: Walk, row: int = 0) -> Map:
    layout, held, opened = walk.layout, int(walk.held[row]), int(walk.opened[row])
    places = [(int(x), int(y)) for x, y in layout.places[row]]
    chart = Map(places[walk.place[row]], marks={places[layout.exit[row]]: "exit"})
    for number, way in np.argwhere(layout.neighbours[row] != NOTHING).tolist():
        chart.rooms.setdefault(places[number], set()).add(way)
        lock, key = layout.locks[row, number, way], layout.keys[row, number]
        if lock != NOTHING and not opened >> lock & 1:
            chart.locks.add((places[number], way))
        if key != NOTHING and not (held | opened) >> key & 1:
            chart.keys.add(places[number])
    return chart
