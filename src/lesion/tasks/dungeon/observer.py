"""An observer who is shown only what the agent saw, and keeps a map by dead reckoning."""

import numpy as np

from lesion.tasks.dungeon.drawing import Map, beside, draw_map
from lesion.tasks.dungeon.room import DIRECTIONS, decode


class Observer:
    """Its map has the first room at (0, 0), wherever that really lies."""

    def __init__(self) -> None:
        self.map = Map()

    def see(self, observation: np.ndarray) -> None:
        seen, chart = decode(observation), self.map
        ways = {
            group: {DIRECTIONS.index(way) for way in seen[group]} for group in ("passage", "locked")
        }
        for move in map(DIRECTIONS.index, seen["last move"]):
            chart.locks.discard((chart.agent, move))
            chart.agent = beside(chart.agent, move)
        chart.rooms[chart.agent] = ways["passage"]
        chart.locks |= {(chart.agent, way) for way in ways["locked"]}
        for mark in (*{"altar", "exit"}.intersection(seen["here"]), *["seal"] * len(seen["seal"])):
            chart.marks[chart.agent] = mark

    def picture(self) -> np.ndarray:
        return draw_map(self.map)
