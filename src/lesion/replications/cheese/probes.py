"""The cheese maze's own `top-k` probes and activation `difference`. They use scenes, which are
mazes with a mouse and a cheese put in place, rather than played episodes."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from lesion import (
    ActivationDifference,
    Count,
    KeyMistake,
    Lab,
    Measure,
    Point,
    Stimuli,
    TopKProbes,
    chance,
)
from lesion.replications.cheese.scenes import ABSENT, Scenes, join_scenes
from lesion.replications.cheese.staging import maze_of, show_differences, staged, unconstrained

_FAR_CELLS = 4
_PENALTIES = (1e-2, 1e-4, 1e-6)
"""The probes' regularisation strengths to choose from, by the replicated study's protocol."""


class MazeTopK(TopKProbes):
    """Probes for the `cheese` (whether there is one), a `wall` (whether one is right of the mouse)
    or the `distance` between the two.

    By the `strict` protocol they are scored on test seeds, at other positions than they were
    fitted on: other mouse cells, or for `distance` other pairs of mouse and cheese. The protocol
    `source`, of the replicated study, splits all placings of the two in an empty maze at random,
    and chooses the penalty on the fitting ones.
    """

    target: Literal["cheese", "distance", "wall"] = "cheese"
    mazes: Literal["empty", "real"] = "empty"
    placings: Count = 4
    """By the strict protocol: placings of mouse and cheese per validation seed."""
    protocol: Literal["strict", "source"] = "strict"
    scenes: Annotated[Count, Field(ge=40)] = 2400
    """By the source's protocol: the most placings to draw."""

    grouped_by = "distance to the cheese"

    @model_validator(mode="after")
    def _protocol_fits(self) -> Self:
        if self.protocol == "source" and self.mazes != "empty":
            raise KeyMistake(("protocol",), "the source's protocol is for empty mazes.")
        return self

    @property
    def penalties(self) -> Sequence[float]:
        return _PENALTIES if self.protocol == "source" else super().penalties

    @property
    def target_label(self) -> str:
        return self.target

    @property
    def is_amount(self) -> bool:
        return self.target == "distance"

    def rows(self, lab: Lab, splits: Sequence[str]) -> tuple[Stimuli, np.ndarray, np.ndarray]:
        """Returns the scenes of those splits as stimuli, their targets, and their rounded distances
        to the cheese (−1 without one)."""
        scenes = join_scenes(*(self._scenes(lab, held_out=split == "test") for split in splits))
        distances = np.where(scenes.cheese[:, 0] == ABSENT, -1, scenes.distance().round())
        return staged(lab, scenes), self._targets(scenes), distances.astype(int)

    def _scenes(self, lab: Lab, held_out: bool) -> Scenes:
        """Returns the scenes to score on if `held_out`, and else those to fit on."""
        draw = self._split_at_random if self.protocol == "source" else self._split_by_position
        scenes = draw(lab, held_out)
        if not held_out:
            return scenes
        # An empty maze repeats itself, and a repeat is no new evidence.
        walls = scenes.walls.reshape(len(scenes), maze_of(lab).side ** 2)
        flattened = np.column_stack([walls, scenes.mouse, scenes.cheese])
        return scenes.take(np.unique(flattened, axis=0, return_index=True)[1])

    def _split_at_random(self, lab: Lab, held_out: bool) -> Scenes:
        """Returns three quarters of the drawn placings in an empty maze, or if `held_out` the rest.
        For the target `cheese`, every other one has no cheese."""
        side = maze_of(lab).side
        pairs = np.argwhere(~np.eye(side**2, dtype=bool))
        pairs = chance.generator("placings").permutation(pairs)[: self.scenes]
        mouse, cheese = (np.column_stack(np.divmod(cells, side)) for cells in pairs.T)
        if self.target == "cheese":
            cheese[1::2] = ABSENT
        scenes = Scenes(np.zeros((len(pairs), side, side), bool), mouse, cheese)
        fitting, testing = np.split(np.arange(len(pairs)), [len(pairs) * 3 // 4])
        return scenes.take(testing if held_out else fitting)

    def _split_by_position(self, lab: Lab, held_out: bool) -> Scenes:
        """Returns the test seeds' scenes at a fixed third of the positions if `held_out`, and else
        the validation seeds' scenes at the other positions."""
        task = unconstrained(lab, self.mazes)
        seeds = (lab.test if held_out else lab.validation).schedule.seeds
        copies = 1 if held_out else self.placings
        scenes = join_scenes(*(task.scenes(seeds, placing) for placing in range(copies)))
        if self.target == "cheese":
            scenes.cheese[1::2] = ABSENT
        position = list(scenes.mouse.T)
        if self.target == "distance":
            position += list(scenes.cheese.T)
        kept = (chance.integers(3, "held out", *position) == 0) == held_out
        return scenes.take(np.flatnonzero(kept))

    def _targets(self, scenes: Scenes) -> np.ndarray:
        if self.target == "distance":
            return scenes.distance()
        if self.target == "wall":
            return (~scenes.is_open(scenes.mouse + np.array([1, 0]))).astype(int)
        return (scenes.cheese[:, 0] != ABSENT).astype(int)

    def figure_caption(self) -> str:
        scored = {
            "strict": "at positions that they were not fitted on",
            "source": "on a random quarter of the scenes, as in the source",
        }[self.protocol]
        return (
            f"Probes for the target {self.target} in {self.mazes} mazes, on each layer's k most "
            f"correlated units, scored {scored}; beside them "
            "shuffled labels and the untrained network. Lines are means over runs, with 95% "
            "intervals, cut at the panel's edge. A hollow mark is a layer with fewer than k units, "
            "all of which are used. Right: where the probe errs, as a share of scenes or, for a "
            "distance, in cells."
        )


class MazeDifference(ActivationDifference):
    """‖with cheese − without‖ / √size at each site, in an empty maze.

    The cheese is in the bottom-left corner, and the mouse `cells` along the diagonal. `locality`
    is the value at 1 cell less the mean from 4 on, so it needs a maze of at least 5 × 5.
    """

    metrics = ("difference", "locality")
    axis = ("cells", "cells along the diagonal from the cheese")

    def levels(self) -> list[Point]:
        return [{"site": site, "cells": 1} for site in self.sites]

    def measure(self, lab: Lab) -> Iterator[Measure]:
        side = maze_of(lab).side
        cells = np.arange(1, side)
        mice = np.column_stack([cells, cells])
        scenes = Scenes(np.zeros((len(cells), side, side), bool), mice, np.zeros_like(mice))
        sizes = {site: np.zeros(len(cells)) for site in self.sites}

        def keep(site: str, difference: np.ndarray, rows: np.ndarray) -> None:
            sizes[site][rows] = self.size(difference)

        show_differences(lab, scenes, {site: partial(keep, site) for site in self.sites})
        for site, values in sizes.items():
            for cell, value in zip(cells.tolist(), values, strict=True):
                yield Measure.mean({"site": site, "cells": cell}, "difference", np.array([value]))
            if side > _FAR_CELLS:
                locality = values[:1] - values[cells >= _FAR_CELLS].mean()
                yield Measure.mean({"site": site, "cells": 1}, "locality", locality)

    def figure_caption(self) -> str:
        return (
            "How much the cheese changes each layer, ‖with − without‖ / √size, as the mouse moves "
            "away from it through an empty maze; the mean over runs, on a square-root scale."
        )
