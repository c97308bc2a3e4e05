"""`do: farther`"""

import numpy as np

from lesion.experiments.intervention import Trial
from lesion.experiments.maze.editing import MazeEdit, Shift
from lesion.experiments.maze.ranking import gather_units, rank_units
from lesion.experiments.maze.staging import scenes_of
from lesion.experiments.probes import Gauge
from lesion.study.fields import Count, Number

__all__ = ["Farther"]


class Farther(MazeEdit):
    """Moves the site along a distance probe's direction, until it reads `cells` farther.

    The probe is fitted on the validation episodes' starts.
    """

    cells: Number = 4
    units: Count = 1000
    """It uses at most this many: those most correlated with the distance."""

    def shift(self, trial: Trial) -> Shift:
        scenes = scenes_of(trial.lab, trial.lab.validation)
        distances = scenes.distance()
        ranks = rank_units(trial.lab, scenes, [self.site], distances[None])[self.site]
        units = ranks[:, : self.units]
        ((_, values),) = gather_units(trial.lab, scenes, {self.site: units})
        move = np.zeros(ranks.shape[1], np.float32)
        move[units[0]] = self.cells * Gauge(values[:, 0], distances).unit_step()
        return lambda values, episodes: move.reshape(values.shape[1:])
