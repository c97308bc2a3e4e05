"""`do: difference`"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from lesion.experiments.analysis import LayerAnalysis, Measure
from lesion.experiments.lab import Lab
from lesion.experiments.maze.staging import maze_of, show_differences
from lesion.tasks.cheese.scenes import Scenes

__all__ = ["Difference"]

_FAR = 4


class Difference(LayerAnalysis):
    """‖with cheese − without‖ / √size at each site, in an empty maze.

    The cheese is in the bottom-left corner, and the mouse `cells` along the diagonal. `locality`
    is the value at 1 cell less the mean from 4 on, so it needs a maze of at least 5 × 5.
    """

    metrics = ("difference", "locality")

    def levels(self) -> list[dict[str, Any]]:
        return [{"site": site, "cells": 1} for site in self.sites]

    def measure(self, lab: Lab) -> Iterator[Measure]:
        side = maze_of(lab).side
        cells = np.arange(1, side)
        mice = np.column_stack([cells, cells])
        scenes = Scenes(np.zeros((len(cells), side, side), bool), mice, np.zeros_like(mice))
        sizes = {site: np.zeros(len(cells)) for site in self.sites}

        def keep(site: str, difference: np.ndarray, rows: np.ndarray) -> None:
            sizes[site][rows] = np.sqrt(np.square(difference.reshape(len(rows), -1)).mean(axis=1))

        show_differences(lab, scenes, {site: partial(keep, site) for site in self.sites})
        for site, values in sizes.items():
            for cell, value in zip(cells.tolist(), values, strict=True):
                yield Measure.mean({"site": site, "cells": cell}, "difference", np.array([value]))
            if side > _FAR:
                locality = values[:1] - values[cells >= _FAR].mean()
                yield Measure.mean({"site": site, "cells": 1}, "locality", locality)
