"""`do: subtract`"""

import numpy as np

from lesion.experiments.intervention import Trial
from lesion.experiments.maze.editing import MazeEdit, Shift
from lesion.experiments.maze.staging import scenes_of, show_differences

__all__ = ["Subtract"]


class Subtract(MazeEdit):
    """Subtracts the cheese difference: the site with the cheese less without, at the start."""

    def shift(self, trial: Trial) -> Shift:
        scenes = scenes_of(trial.lab, trial.lab.test)
        size, kept = trial.lab.task.batch_size, dict[int, np.ndarray]()

        def shift(values: np.ndarray, episodes: np.ndarray) -> np.ndarray:
            """One batch's differences at a time: all of a large site's do not fit in memory."""
            first = int(episodes[0]) // size * size
            if first not in kept:
                batch = scenes.take(np.arange(first, min(first + size, len(scenes))))
                parts: list[np.ndarray] = []
                show_differences(trial.lab, batch, {self.site: lambda part, _: parts.append(part)})
                kept.clear()
                kept[first] = np.concatenate(parts)
            return -kept[first][episodes - first]

        return shift
