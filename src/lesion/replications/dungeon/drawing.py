"""Maps of a dungeon, for people. Nothing here reaches an agent."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image, ImageDraw

from lesion.replications.dungeon.room import DIRECTIONS, OFFSETS, decode

Place = tuple[int, int]
_FLOOR, _INK, _AGENT, _LOCK = "#d5d8dc", "#22252a", "#0072b2", "#d55e00"
_MARKS = {"seal": "#f7e7a8", "altar": "#cc79a7", "exit": "#009e73"}
_WIDTH, _HEIGHT, _CAPTION = 600, 400, 44


@dataclass
class Map:
    """What is drawn of one dungeon. A place is (x, y), with y downwards."""

    agent: Place = (0, 0)
    rooms: dict[Place, set[int]] = field(default_factory=dict)
    """Each room, with the directions of its passages."""
    locks: set[tuple[Place, int]] = field(default_factory=set)
    """The shut locks, each as a room and a direction."""
    keys: set[Place] = field(default_factory=set)
    marks: dict[Place, str] = field(default_factory=dict)
    """The rooms that hold a `seal`, an `altar` or the `exit`."""


def beside(place: Place, way: int) -> Place:
    """Returns the next place in that direction."""
    return place[0] + int(OFFSETS[way][0]), place[1] + int(OFFSETS[way][1])


def draw_map(chart: Map, caption: str = "") -> np.ndarray:
    """Returns a picture of fixed size. A lock is an orange bar, and a key an orange diamond."""
    low, high = np.min(list(chart.rooms), axis=0), np.max(list(chart.rooms), axis=0)
    cell = min(72.0, *(np.array([_WIDTH, _HEIGHT - _CAPTION]) / (high - low + 1.4)))
    origin = np.array([_WIDTH, _HEIGHT + _CAPTION]) / 2 - cell * (low + high) / 2
    image = Image.new("RGB", (_WIDTH, _HEIGHT), "white")
    draw = ImageDraw.Draw(image)

    def box(centre: np.ndarray | Place, size: np.ndarray | float) -> list[float]:
        """Returns the corners, in pixels, of a rectangle that is given in cells."""
        middle, half = origin + cell * np.asarray(centre), cell * size / 2
        return [*(middle - half), *(middle + half)]

    for place, ways in chart.rooms.items():
        for way in ways:
            draw.rectangle(box(place + OFFSETS[way] * 0.42, 0.3), _FLOOR)
    for place in chart.rooms:
        draw.rectangle(box(place, 0.7), _MARKS.get(chart.marks.get(place, ""), _FLOOR))
    for place, way in chart.locks:
        draw.rectangle(box(place + OFFSETS[way] * 0.5, 0.6 - 0.44 * abs(OFFSETS[way])), _LOCK)
    for place in chart.keys:
        draw.regular_polygon((*(origin + cell * np.array(place)), cell * 0.22), 4, 45, _LOCK)
    draw.ellipse(box(chart.agent, 0.44), _AGENT)
    draw.text((12, 6), caption, _INK, font_size=30)
    return np.array(image)


class Observer:
    """Builds a map from observations alone. Its first room is at (0, 0), wherever that lies."""

    def __init__(self) -> None:
        self.map = Map()

    def see(self, observation: np.ndarray) -> None:
        """Adds the room of one observation, which follows the last that it was shown."""
        seen, chart = decode(observation), self.map
        for move in map(DIRECTIONS.index, seen["last move"]):
            chart.locks.discard((chart.agent, move))
            chart.agent = beside(chart.agent, move)
        chart.rooms[chart.agent] = {DIRECTIONS.index(way) for way in seen["passage"]}
        chart.locks |= {(chart.agent, DIRECTIONS.index(way)) for way in seen["locked"]}
        for mark in ("altar", "exit"):
            if mark in seen["here"]:
                chart.marks[chart.agent] = mark
        if seen["seal"]:
            chart.marks[chart.agent] = "seal"

    def picture(self) -> np.ndarray:
        return draw_map(self.map)
