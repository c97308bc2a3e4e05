"""The seal task as a Gymnasium environment."""

import numpy as np

from lesion.tasks.dungeon import room
from lesion.tasks.dungeon.drawing import Map, beside
from lesion.tasks.dungeon.env import DungeonEnv
from lesion.tasks.seal.rules import Corridors, Seal


class SealEnv(DungeonEnv[Corridors]):
    rules = Seal

    def world(self) -> Map:
        place, move = (0, 0), np.array([room.NOTHING])
        chart = Map(rooms={place: set()}, marks={place: "seal"})
        for position in range(self.batch.delays[0]):
            move = self.batch.heading(np.array([position]), move)
            chart.rooms[place].add(int(move[0]))
            place = beside(place, move[0])
            chart.rooms[place] = {int(room.opposite(move)[0])}
        chart.marks[place] = "altar"
        chart.agent = list(chart.rooms)[self.batch.position[0]]
        return chart
