"""Shows an agent placed scenes of the maze."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from lesion import HookFn, Lab, Stimuli, Unavailable
from lesion.replications.cheese.scenes import STEPS, Scenes, join_scenes
from lesion.replications.cheese.task import Cheese


def maze_of(lab: Lab) -> Cheese:
    """The lab's task, if it is the maze."""
    if not isinstance(lab.task, Cheese):
        raise Unavailable("this is for the cheese maze, without wrappers.")
    return lab.task


def unconstrained(lab: Lab, mazes: str) -> Cheese:
    """The task at its full size, `empty` or `real`, with mouse and cheese anywhere."""
    task = maze_of(lab)
    walls = "empty" if mazes == "empty" else "maze"
    free = {"region": "anywhere", "mouse": None, "cheese": None}
    return task.model_copy(update={"walls": walls, "size": [task.side], **free})


def staged(lab: Lab, scenes: Scenes) -> Stimuli:
    """The scenes as the lab's task draws them."""
    task = maze_of(lab)
    return Stimuli.of_observations(
        len(scenes), lambda rows: task.draw(scenes.take(rows), np.ones(len(rows), bool))
    )


def show_differences(
    lab: Lab,
    scenes: Scenes,
    fns: dict[str, Callable[[np.ndarray, np.ndarray], None]],
    others: Scenes | None = None,
) -> None:
    """Each function gets (its site's value in the scenes less that in the `others`, the scenes'
    rows). By default those are the same scenes without their cheese."""

    def paired(fn: Callable[[np.ndarray, np.ndarray], None]) -> HookFn:
        return lambda values, rows, step: fn(values[::2] - values[1::2], rows[::2] // 2)

    side_by_side = np.arange(2 * len(scenes)).reshape(2, -1).T.ravel()  # batch sizes are even
    both = join_scenes(scenes, others or scenes.without_cheese()).take(side_by_side)
    staged(lab, both).show(lab, {site: paired(fn) for site, fn in fns.items()})


def move_chances(lab: Lab, scenes: Scenes) -> np.ndarray:
    """[scene, move]: the policy, with the actions that make the same move summed."""
    logits = np.zeros((len(scenes), lab.task.action_count))

    def keep(values: np.ndarray, rows: np.ndarray, step: int) -> None:
        logits[rows] = values

    staged(lab, scenes).show(lab, {"logits": keep})
    return softmax(logits, axis=1) @ (maze_of(lab).moves[:, None] == np.arange(len(STEPS)))


def every_mouse(scenes: Scenes) -> tuple[Scenes, np.ndarray]:
    """Each scene with the mouse in each of its free cells, and the scene that each came from."""
    free = ~scenes.walls
    free[np.arange(len(scenes)), *scenes.cheese.T] = False
    rows, *cell = np.nonzero(free)
    return replace(scenes.take(rows), mouse=np.column_stack(cell)), rows
