"""`do: subtract`, `retarget` and `farther`. Each adds a vector; its control is a random one."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

import lesion
from lesion import NEVER, HookFn, Lab, Trace, Trial, Unavailable
from lesion.replications.cheese.scenes import STEPS, Scenes
from lesion.replications.cheese.staging import maze_of, show_differences, staged
from lesion.replications.cheese.task import Chases, Cheese
from lesion.replications.dungeon.room import NOTHING

Shift = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""(a site's values, their episodes) → what to add to them."""


class _MazeEdit(lesion.Intervention):
    site: str
    along: Literal["cheese", "random"] = "cheese"
    """`random` is the control: a vector of the same norm, fixed for the episode."""

    @abstractmethod
    def shift(self, trial: Trial) -> Shift: ...

    def edit(self, trial: Trial) -> HookFn:
        shift = self.shift(trial)

        def hook_fn(values: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            move = np.broadcast_to(shift(values, episodes), values.shape)
            if self.along == "random":
                move = trial.random_like(move, episodes, 0)
            return values + move

        return hook_fn


class Subtract(_MazeEdit):
    """Subtracts the cheese difference: the site with the cheese less without, at the start."""

    def shift(self, trial: Trial) -> Shift:
        scenes = maze_of(trial.lab).scenes(trial.lab.test.schedule.seeds)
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


class Retarget(_MazeEdit):
    """Moves the cheese's peak, in the channels that show it best, to another cell of its region.

    The channels and their peaks' heights come from validation episodes. An episode counts only
    if the two cells have different pixels, and neither lies on the way to the other.
    `at_target`: the mouse visits the new one.
    """

    channels: lesion.Count = 1

    metrics = (lesion.Metric.rate("at_target", plotted=True),)

    def shift(self, trial: Trial) -> Shift:
        task, scenes = maze_of(trial.lab), maze_of(trial.lab).scenes(trial.lab.test.schedule.seeds)
        heights, resolution = self._heights(trial.lab)
        targets = task.other_cell(trial.lab.test.schedule.seeds, scenes)
        in_line = _passes(scenes, targets, scenes.cheese) | _passes(scenes, scenes.cheese, targets)
        trial.keep_only(~in_line)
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
        scenes, peaks, sides = maze_of(lab).scenes(lab.validation.schedule.seeds), [], []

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


class Farther(_MazeEdit):
    """Moves the site along a distance probe's direction, until it reads `cells` farther.

    The probe is fitted on the validation episodes' starts.
    """

    cells: lesion.Number = 4
    units: lesion.Count = 1000
    """It uses at most this many: those most correlated with the distance."""

    def shift(self, trial: Trial) -> Shift:
        scenes = maze_of(trial.lab).scenes(trial.lab.validation.schedule.seeds)
        stimuli, distances = staged(trial.lab, scenes), scenes.distance()
        ranks = stimuli.rank_units(trial.lab, [self.site], [distances])[self.site]
        units = ranks[:, : self.units]
        ((_, values),) = stimuli.gather_units(trial.lab, {self.site: units})
        move = np.zeros(ranks.shape[1], np.float32)
        move[units[0]] = self.cells * lesion.RidgeProbe(values[:, 0], distances).unit_step()
        return lambda values, episodes: move.reshape(values.shape[1:])
