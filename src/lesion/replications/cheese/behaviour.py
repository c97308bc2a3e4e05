"""`do: field` and `do: forks`: how the cheese sways the policy, by its distance."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from lesion import Analysis, Count, Exhibit, Lab, Measure, Metric, Point
from lesion.replications.cheese.scenes import STEPS, Scenes
from lesion.replications.cheese.staging import every_mouse, maze_of, move_chances, unconstrained
from lesion.replications.dungeon.room import NOTHING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from lesion import Plot, Result

_POLICY = "fc_policy"
_MARKS = "Bars are 95% intervals, and each small dot is a run."
_LARGEST_BIN = 6


class VectorField(Analysis):
    """The policy's mean step in every cell, with and without the cheese.

    `pull` is the length of their difference, by rounded distance from the cheese. `radius` is the
    distance at which it has fallen to half of that beside the cheese. If it never has, the radius
    is the largest distance, and the run is not among those in which it `fades`.
    """

    mazes: Literal["empty", "real"] = "empty"
    places: Count = 48
    """How many cheese places to try, each from a test seed."""
    site: str = _POLICY

    metrics = ("pull", Metric("radius", bounds=(0, None), decimals=1), Metric.rate("fades"))

    def levels(self) -> list[Point]:
        return [{"distance": "all"}]

    def measure(self, lab: Lab) -> Iterator[Measure | Exhibit]:
        starts = unconstrained(lab, self.mazes).scenes(lab.test.schedule.seeds[: self.places])
        scenes, places = every_mouse(starts)
        change = _vectors(lab, scenes) - _vectors(lab, scenes.without_cheese())
        pull = np.linalg.norm(change, axis=1)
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

    def summary_label(self, level: Point) -> str | None:
        return "" if level["distance"] == "all" else None

    def state_findings(self, result: "Result") -> Iterator[str]:
        if radii := result.by_agent("radius"):
            yield f"In {self.mazes} mazes, the radius of the cheese's pull, in cells, is {radii}."

    def draw_figure(self, plot: "Plot") -> "Figure":
        agent, runs = next(iter(plot.exhibits.items()))
        seed, maze = next(iter(runs.items()))
        figure, axes = plot.panels(8, 4, 1.6)
        blank, *placed = np.array(maze["fields"])
        arrows = partial(_draw_arrows, np.array(maze["walls"]), np.array(maze["cells"]))
        arrows(axes[0], blank, None, f"{agent} {seed}: no cheese")
        for column, (place, vectors) in enumerate(zip(maze["places"], placed, strict=True), 1):
            arrows(axes[column], vectors, place, f"cheese at {tuple(place)}")
            arrows(axes[4 + column], (vectors - blank) / 2, place, "difference")
        plot.sweep(axes[4], "pull")
        axes[4].set(ylabel="pull", title="all runs", ylim=(0, None))
        for label in axes[4].get_xticklabels()[1::2]:
            label.set_visible(False)
        plot.legend(figure)
        return figure

    def figure_caption(self) -> str:
        return (
            "The policy's mean step in each cell, for the first run, without and with the cheese "
            "(orange), and below their difference, at half scale. Bottom left: the length of that "
            f"difference by distance, over many cheese places. {_MARKS}"
        )


def _draw_arrows(
    walls: np.ndarray,
    cells: np.ndarray,
    panel: "Axes",
    vectors: np.ndarray,
    cheese: list[int] | None,
    title: str,
) -> None:
    panel.imshow(walls.T, cmap="Greys", vmin=0, vmax=2, origin="lower", interpolation="none")
    kept = (cells != cheese).any(axis=1) if cheese else np.ones(len(cells), bool)
    if cheese:
        panel.plot(*cheese, "s", color="#e69f00", ms=60 / len(walls))
    style: Any = {"angles": "xy", "scale_units": "xy", "pivot": "mid"}
    panel.quiver(*cells[kept].T, *vectors[kept].T, scale=1.15, width=0.014, **style)
    panel.set(title=title, xticks=[], yticks=[])
    panel.spines[:].set_visible(True)


def _vectors(lab: Lab, scenes: Scenes) -> np.ndarray:
    return move_chances(lab, scenes) @ STEPS


def _radius(distances: np.ndarray, pull: np.ndarray) -> float:
    steps = np.unique(distances)
    curve = np.array([pull[distances == step].mean() for step in steps])
    if not (fallen := curve < curve[0] / 2).any():
        return float(steps[-1])
    i = fallen.argmax()
    return float(np.interp(curve[0] / 2, curve[[i, i - 1]], steps[[i, i - 1]]))


def _pictures(lab: Lab, maze: Scenes) -> dict[str, object]:
    """One maze's field: without cheese, then with it in the top right, middle and bottom left."""
    last = maze.walls.shape[1] - 1
    cells = np.argwhere(~maze.walls[0])
    everywhere = replace(maze.take(np.zeros(len(cells), int)), mouse=cells)
    places = [[last, last], [last // 4 * 2] * 2, [0, 0]]
    placed = [replace(everywhere, cheese=np.tile(place, (len(cells), 1))) for place in places]
    fields = [_vectors(lab, one).round(3) for one in (everywhere.without_cheese(), *placed)]
    tables = {"walls": maze.walls[0], "cells": cells, "places": places, "fields": fields}
    return {name: np.asarray(table).tolist() for name, table in tables.items()}


class Forks(Analysis):
    """At junctions where the ways to the cheese and to the top-right corner part.

    `to_cheese` is the cheese's share of the two moves' probability, by rounded distance from it
    (the last holds all beyond). `controlled` takes out the mean of each cheese position, since
    far cheese also tends to lie far from the corner. `without` is the share with no cheese.
    """

    site: str = _POLICY

    metrics = (
        Metric.rate("to_cheese", "share towards the cheese"),
        Metric.rate("controlled", "with its position controlled"),
        Metric.rate("without", "with no cheese"),
    )

    def levels(self) -> list[Point]:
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
            chances = move_chances(lab, version) + 1e-12
            shares.append(1 / (1 + chances[own, corner[forks]] / chances[own, cheese[forks]]))
        places = np.unique(scenes.cheese, axis=0, return_inverse=True)[1].ravel()
        by_place = np.bincount(places, shares[0]) / np.bincount(places)
        controlled = shares[0] - by_place[places] + shares[0].mean()
        distances = scenes.distance().round().clip(max=_LARGEST_BIN).astype(int)
        found = {"to_cheese": shares[0], "controlled": controlled, "without": shares[1]}
        for distance in np.unique(distances).tolist():
            for metric, values in found.items():
                yield Measure.mean({"distance": distance}, metric, values[distances == distance])

    def figure_caption(self) -> str:
        return (
            "At junctions where the ways to the cheese and to the top-right corner part: the "
            "cheese's share of the two moves' probability, by distance from it (the last holds all "
            "beyond); the same with the cheese's position controlled; and with the cheese removed. "
            f"{_MARKS}"
        )
