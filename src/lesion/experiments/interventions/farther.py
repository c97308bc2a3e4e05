"""`do: farther`"""

from lesion.experiments.bench import Reading
from lesion.experiments.intervention import Trial
from lesion.experiments.maze.editing import MazeEdit, Shift
from lesion.experiments.maze.staging import scenes_of, show
from lesion.experiments.probes import Gauge
from lesion.study.fields import Number

__all__ = ["Farther"]


class Farther(MazeEdit):
    """Moves the site along a distance probe's direction, until it reads `cells` farther.

    The probe is fitted on the validation episodes' starts.
    """

    cells: Number = 4

    def shift(self, trial: Trial) -> Shift:
        scenes = scenes_of(trial.lab, trial.lab.validation)
        reading = Reading(len(scenes))
        show(trial.lab, scenes, {self.site: reading.keep})
        move = self.cells * Gauge(reading.flat, scenes.distance()).unit_step()
        return lambda values, episodes: move.reshape(values.shape[1:])
