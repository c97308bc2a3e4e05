"""`do: field`"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from lesion.agents.encoder import POLICY_SITE
from lesion.experiments.analysis import Analysis, Exhibit, Measure
from lesion.experiments.lab import Lab
from lesion.experiments.maze.staging import every_mouse, move_probabilities, unconstrained
from lesion.study.fields import Count
from lesion.tasks.cheese.scenes import STEPS, Scenes

__all__ = ["VectorField"]


class VectorField(Analysis):
    """The policy's mean step in every cell, with and without the cheese.

    `pull` is the length of their difference, by rounded distance from the cheese. `radius` is the
    distance at which it has fallen to half of that beside the cheese. If it never has, the radius
    is the largest distance, and the run is not among those in which it `fades`.
    """

    mazes: Literal["empty", "real"] = "empty"
    places: Count = 48
    """How many cheese places to try, each from a test seed."""
    site: str = POLICY_SITE

    metrics = ("pull", "radius", "fades")

    def levels(self) -> list[dict[str, Any]]:
        return [{"distance": "all"}]

    def measure(self, lab: Lab) -> Iterator[Measure | Exhibit]:
        starts = unconstrained(lab, self.mazes).scenes(lab.test.schedule.seeds[: self.places])
        scenes, places = every_mouse(starts)
        pull = np.linalg.norm(
            _vectors(lab, scenes) - _vectors(lab, scenes.without_cheese()), axis=1
        )
        distances = scenes.distance().round().astype(int)
        for distance in np.unique(distances).tolist():
            yield Measure.mean({"distance": distance}, "pull", pull[distances == distance])
        radius, count = _radius(distances, pull), len(starts)
        # The jackknife over cheese places gives the spread that a mean of that many would have.
        others = [
            _radius(distances[places != i], pull[places != i]) for i in range(count * (count > 1))
        ]
        spread = float(np.std(others or [0]) * (count - 1))
        yield Measure(self.levels()[0], "radius", "mean", radius, count, spread)
        yield Measure.of_run(self.levels()[0], "fades", radius < distances.max())
        yield Exhibit(_pictures(lab, starts.take(np.array([0]))))


def _vectors(lab: Lab, scenes: Scenes) -> np.ndarray:
    return move_probabilities(lab, scenes) @ STEPS


def _radius(distances: np.ndarray, pull: np.ndarray) -> float:
    steps = np.unique(distances)
    curve = np.array([pull[distances == step].mean() for step in steps])
    for i in np.flatnonzero(curve[1:] < curve[0] / 2)[:1] + 1:
        return float(np.interp(curve[0] / 2, curve[[i, i - 1]], steps[[i, i - 1]]))
    return float(steps[-1])


def _pictures(lab: Lab, maze: Scenes) -> dict[str, Any]:
    """One maze's field: without cheese, then with it in the top right, middle and bottom left."""
    last = maze.walls.shape[1] - 1
    cells = np.argwhere(~maze.walls[0])
    everywhere = replace(maze.take(np.zeros(len(cells), int)), mouse=cells)
    places = [[last, last], [last // 4 * 2] * 2, [0, 0]]
    placed = [replace(everywhere, cheese=np.tile(place, (len(cells), 1))) for place in places]
    fields = [
        _vectors(lab, one).round(3).tolist() for one in (everywhere.without_cheese(), *placed)
    ]
    return {
        "walls": maze.walls[0].tolist(),
        "cells": cells.tolist(),
        "places": places,
        "fields": fields,
    }
