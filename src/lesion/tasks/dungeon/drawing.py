"""Draws rooms on a grid, for people. Nothing here reaches an agent."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

Place = Sequence[int]
BACKGROUND, FLOOR, LIT, INK = "#ffffff", "#d5d8dc", "#f7e7a8", "#22252a"
AGENT, ALTAR = "#0072b2", "#d55e00"


class Canvas:
    """A picture of fixed size, scaled so that all `places` fit."""

    def __init__(self, places: np.ndarray, width: int = 640, height: int = 400) -> None:
        low, high = places.min(axis=0), places.max(axis=0)
        self.cell = float(min(width / (high - low + 2)[0], height / (high - low + 2)[1]))
        self._origin = np.array([width, height]) / 2 - self.cell * (low + high) / 2
        self._image = Image.new("RGB", (width, height), BACKGROUND)
        self._draw = ImageDraw.Draw(self._image)

    def passage(self, start: Place, end: Place, colour: str = FLOOR) -> None:
        width = max(1, round(self.cell * 0.3))
        self._draw.line([self._point(start), self._point(end)], colour, width)

    def square(self, place: Place, colour: str = FLOOR, size: float = 0.76) -> None:
        self._draw.rectangle(self._box(place, size), colour)

    def disc(self, place: Place, colour: str, size: float = 0.5) -> None:
        self._draw.ellipse(self._box(place, size), colour)

    def caption(self, text: str) -> None:
        self._draw.text((12, 8), text, INK, font_size=30)

    def pixels(self) -> np.ndarray:
        return np.array(self._image)

    def _point(self, place: Place) -> tuple[float, float]:
        x, y = self._origin + self.cell * np.asarray(place)
        return float(x), float(y)

    def _box(self, place: Place, size: float) -> tuple[float, float, float, float]:
        (x, y), half = self._point(place), self.cell * size / 2
        return x - half, y - half, x + half, y + half
