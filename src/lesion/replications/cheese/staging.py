"""Shows an agent scenes of the cheese maze, each with its mouse and cheese put in place."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from lesion import HookFn, Lab, Stimuli, Unavailable
from lesion.replications.cheese.scenes import STEPS, Scenes, join_scenes
from lesion.replications.cheese.task import Cheese


def maze_of(lab: Lab) -> Cheese:
    """Returns the lab's task, or raises Unavailable if that is not the maze."""
    if not isinstance(lab.task, Cheese):
        raise Unavailable("this is for the cheese maze, without wrappers.")
    return lab.task


def unconstrained(lab: Lab, mazes: str) -> Cheese:
    """Returns the task at its full size, `empty` or `real`, with mouse and cheese anywhere."""
    task = maze_of(lab)
    walls = "empty" if mazes == "empty" else "maze"
    free = {"region": "anywhere", "mouse": None, "cheese": None}
    return task.model_copy(update={"walls": walls, "size": [task.side], **free})


def staged(lab: Lab, scenes: Scenes) -> Stimuli:
    """Returns the scenes as stimuli, drawn by the lab's task."""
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
    """Shows the agent the scenes and the `others`, by default the same without their cheese.

    Each site's function is called, batch by batch, with the site's value in the scenes less that
    in the others, and with those scenes' rows.
    """

    def paired(fn: Callable[[np.ndarray, np.ndarray], None]) -> HookFn:
        return lambda values, rows, step: fn(values[::2] - values[1::2], rows[::2] // 2)

    side_by_side = np.arange(2 * len(scenes)).reshape(2, -1).T.ravel()  # batch sizes are even
    both = join_scenes(scenes, others or scenes.without_cheese()).take(side_by_side)
    staged(lab, both).show(lab, {site: paired(fn) for site, fn in fns.items()})


def move_chances(lab: Lab, scenes: Scenes) -> np.ndarray:
    """Returns the policy [scene, move], with the actions that make the same move summed."""
    logits = np.zeros((len(scenes), lab.task.action_count))

    def keep(values: np.ndarray, rows: np.ndarray, step: int) -> None:
        logits[rows] = values

    staged(lab, scenes).show(lab, {"logits": keep})
    return softmax(logits, axis=1) @ (maze_of(lab).moves[:, None] == np.arange(len(STEPS)))


def with_mouse_in_every_cell(scenes: Scenes) -> tuple[Scenes, np.ndarray]:
    """Returns a copy of each scene for each of its free cells, and the row that each came from."""
    free = ~scenes.walls
    free[np.arange(len(scenes)), *scenes.cheese.T] = False
    rows, *cell = np.nonzero(free)
    return replace(scenes.take(rows), mouse=np.column_stack(cell)), rows
