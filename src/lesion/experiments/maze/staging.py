"""Shows an agent placed scenes. Each is an episode of one step, so hooks read it as any other.

Activations are handed on batch by batch: those of a large network do not fit in memory.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from lesion.experiments.abilities import Unavailable
from lesion.experiments.bench import Bench, Reading
from lesion.experiments.lab import Lab
from lesion.rollout.choice import probabilities
from lesion.rollout.hooks import POLICY, Hook, Visit
from lesion.rollout.schedule import Schedule
from lesion.tasks.base import Cue, Outcome, Task
from lesion.tasks.cheese.rules import Chases, Cheese
from lesion.tasks.cheese.scenes import STEPS, Scenes, join_scenes


class _Glance(Chases):
    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        return Outcome(np.zeros(len(active)), active, ~active)


class _Stage(Task):
    def __init__(self, task: Cheese, scenes: Scenes) -> None:
        self._task, self._scenes = task, scenes

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return self._task.observation_space

    @property
    def action_count(self) -> int:
        return self._task.action_count

    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> _Glance:
        return _Glance(self._task, self._scenes.take(seeds))


def maze_of(lab: Lab) -> Cheese:
    if not isinstance(lab.task, Cheese):
        raise Unavailable("this is for the cheese maze, without wrappers.")
    return lab.task


def scenes_of(lab: Lab, bench: Bench) -> Scenes:
    """The start of each of the bench's episodes."""
    return maze_of(lab).scenes(bench.schedule.seeds)


def unconstrained(lab: Lab, mazes: str) -> Cheese:
    """The task at its full size, `empty` or `real`, with mouse and cheese anywhere."""
    task = maze_of(lab)
    walls = "empty" if mazes == "empty" else "maze"
    free = {"region": "anywhere", "mouse": None, "cheese": None}
    return task.model_copy(update={"walls": walls, "size": [task.side], **free})


def show(lab: Lab, scenes: Scenes, visits: dict[str, Visit]) -> None:
    task = maze_of(lab)
    player = replace(lab.test.player, task=_Stage(task, scenes))
    hooks = [Hook(site, lambda now: now.active, visit) for site, visit in visits.items()]
    player.play(
        Schedule(np.arange(len(scenes)), [None] * len(scenes)), hooks, batch_size=task.batch_size
    )


def show_differences(
    lab: Lab, scenes: Scenes, visits: dict[str, Callable[[np.ndarray, np.ndarray], None]]
) -> None:
    """Each visit gets (a site's value with the cheese, less that without it; the scenes' rows)."""

    def paired(visit: Callable[[np.ndarray, np.ndarray], None]) -> Visit:
        return lambda values, rows, step: visit(values[::2] - values[1::2], rows[::2] // 2)

    side_by_side = np.arange(2 * len(scenes)).reshape(2, -1).T.ravel()  # batch sizes are even
    both = join_scenes(scenes, scenes.without_cheese()).take(side_by_side)
    show(lab, both, {site: paired(visit) for site, visit in visits.items()})


def move_probabilities(lab: Lab, scenes: Scenes) -> np.ndarray:
    """[scene, move]"""
    logits = Reading(len(scenes))
    show(lab, scenes, {POLICY: logits.keep})
    chances = probabilities(logits.values, np.ones(logits.values.shape, bool))
    return chances @ (maze_of(lab).moves[:, None] == np.arange(len(STEPS)))


def every_mouse(scenes: Scenes) -> tuple[Scenes, np.ndarray]:
    """Each scene with the mouse in each of its free cells, and the scene that each came from."""
    free = ~scenes.walls
    free[np.arange(len(scenes)), *scenes.cheese.T] = False
    rows, *cell = np.nonzero(free)
    return replace(scenes.take(rows), mouse=np.column_stack(cell)), rows
