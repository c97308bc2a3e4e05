"""`do: forks`"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lesion.agents.encoder import POLICY_SITE
from lesion.experiments.analysis import Analysis, Measure
from lesion.experiments.lab import Lab
from lesion.experiments.maze.staging import every_mouse, maze_of, move_probabilities, unconstrained
from lesion.tasks.cheese.scenes import STEPS
from lesion.tasks.dungeon.room import NOTHING

__all__ = ["Forks"]

_LARGEST_BIN = 6


class Forks(Analysis):
    """At junctions where the ways to the cheese and to the top-right corner part.

    `to_cheese` is the cheese's share of the two moves' probability, by rounded distance from it
    (the last holds all beyond). `controlled` takes out the mean of each cheese position, since
    far cheese also tends to lie far from the corner. `without` is the share with no cheese.
    """

    site: str = POLICY_SITE

    metrics = ("to_cheese", "controlled", "without")

    def levels(self) -> list[dict[str, Any]]:
        return [{"distance": distance} for distance in range(1, _LARGEST_BIN + 1)]

    def measure(self, lab: Lab) -> Iterator[Measure]:
        side = maze_of(lab).side
        mazes = unconstrained(lab, "real").scenes(lab.test.schedule.seeds)
        scenes, rows = every_mouse(mazes)
        goals = (mazes.cheese, np.full_like(mazes.cheese, side - 1))
        cheese, corner = (mazes.moves_towards(goal)[rows, *scenes.mouse.T] for goal in goals)
        exits = sum(scenes.is_open(scenes.mouse + step).astype(int) for step in STEPS)
        forks = np.flatnonzero((exits > 2) & (cheese != corner) & (corner != NOTHING))
        if not len(forks):
            return
        scenes, own = scenes.take(forks), np.arange(len(forks))
        shares = []
        for version in (scenes, scenes.without_cheese()):
            chances = move_probabilities(lab, version) + 1e-12
            shares.append(1 / (1 + chances[own, corner[forks]] / chances[own, cheese[forks]]))
        places = np.unique(scenes.cheese, axis=0, return_inverse=True)[1].ravel()
        by_place = np.bincount(places, shares[0]) / np.bincount(places)
        controlled = shares[0] - by_place[places] + shares[0].mean()
        distances = scenes.distance().round().clip(max=_LARGEST_BIN).astype(int)
        for distance in np.unique(distances).tolist():
            for metric, values in zip(
                self.metrics, (shares[0], controlled, shares[1]), strict=True
            ):
                yield Measure.mean({"distance": distance}, metric, values[distances == distance])
