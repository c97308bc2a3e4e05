"""`do: retarget`"""

from dataclasses import replace

import numpy as np

from lesion.experiments.abilities import Unavailable
from lesion.experiments.intervention import Trial
from lesion.experiments.lab import Lab
from lesion.experiments.maze.editing import MazeEdit, Shift
from lesion.experiments.maze.staging import maze_of, scenes_of, show_differences
from lesion.rollout.trace import NEVER, Trace
from lesion.study.fields import Count
from lesion.tasks.cheese.rules import Chases, Cheese
from lesion.tasks.cheese.scenes import STEPS, Scenes
from lesion.tasks.dungeon.room import NOTHING

__all__ = ["Retarget"]


class Retarget(MazeEdit):
    """Moves the cheese's peak, in the channels that show it best, to another cell of its region.

    The channels and their peaks' heights come from validation episodes. An episode counts only
    if the two cells have different pixels, and neither lies on the way to the other.
    `at_target`: the mouse visits the new one.
    """

    channels: Count = 1

    metrics = ("at_target",)

    def shift(self, trial: Trial) -> Shift:
        task, scenes = maze_of(trial.lab), scenes_of(trial.lab, trial.lab.test)
        heights, resolution = self._heights(trial.lab)
        targets = task.other_cell(trial.lab.test.schedule.seeds, scenes)
        trial.keep_only(
            ~_passes(scenes, targets, scenes.cheese) & ~_passes(scenes, scenes.cheese, targets)
        )
        old, new = (np.array(task.pixel(cells, resolution)) for cells in (scenes.cheese, targets))
        apart = np.abs(old - new).sum(axis=0) > 0
        if not apart.any():
            raise Unavailable(f"at the site '{self.site}' the cheese's whole region is one pixel.")
        trial.keep_only(apart)
        trial.metrics["at_target"] = lambda fork: _visits(task, scenes, fork, targets)

        def shift(values: np.ndarray, episodes: np.ndarray) -> np.ndarray:
            move, rows = np.zeros_like(values), np.arange(len(values))
            for cells, sign in ((scenes.cheese, -1), (targets, 1)):
                move[rows, :, *task.pixel(cells[episodes], values.shape[-1])] += sign * heights
            return move

        return shift

    def _heights(self, lab: Lab) -> tuple[np.ndarray, int]:
        """What the cheese adds at its own pixel, in the chosen channels; 0 in the rest.

        Also the side of the site's maps.
        """
        scenes, peaks, sides = scenes_of(lab, lab.validation), [], []

        def keep(difference: np.ndarray, rows: np.ndarray) -> None:
            if difference.ndim != 4:
                raise Unavailable(f"the site '{self.site}' is no map of the maze.")
            sides.append(difference.shape[-1])
            pixel = maze_of(lab).pixel(scenes.cheese[rows], difference.shape[-1])
            peaks.append(difference[np.arange(len(rows)), :, *pixel])

        show_differences(lab, scenes, {self.site: keep})
        heights = np.concatenate(peaks).mean(axis=0)
        heights[np.argsort(-np.abs(heights), kind="stable")[self.channels :]] = 0
        return heights, sides[0]


def _passes(scenes: Scenes, cells: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """Whether the mouse's shortest path to each goal touches that cell."""
    moves, rows = scenes.moves_towards(goals), np.arange(len(scenes))
    passed = (scenes.mouse == cells).all(axis=1)
    while ((move := moves[rows, *scenes.mouse.T]) != NOTHING).any():
        scenes = replace(scenes, mouse=scenes.mouse + STEPS[move] * (move != NOTHING)[:, None])
        passed |= (scenes.mouse == cells).all(axis=1)
    return passed


def _visits(task: Cheese, scenes: Scenes, trace: Trace, cells: np.ndarray) -> np.ndarray:
    chase, visited = Chases(task, scenes), np.zeros(len(scenes), bool)
    for actions in trace.actions.T:
        chase.step(actions, actions != NEVER)
        visited |= (chase.scenes.mouse == cells).all(axis=1)
    return visited
