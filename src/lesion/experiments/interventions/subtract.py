"""`do: subtract`"""

from lesion.experiments.bench import Reading
from lesion.experiments.intervention import Trial
from lesion.experiments.maze.editing import MazeEdit, Shift
from lesion.experiments.maze.staging import scenes_of, show_differences

__all__ = ["Subtract"]


class Subtract(MazeEdit):
    """Subtracts the cheese difference: the site with the cheese less without, at the start."""

    def shift(self, trial: Trial) -> Shift:
        scenes = scenes_of(trial.lab, trial.lab.test)
        found = Reading(len(scenes))
        show_differences(trial.lab, scenes, {self.site: lambda d, rows: found.keep(d, rows, 0)})
        return lambda values, episodes: -found.values[episodes]
