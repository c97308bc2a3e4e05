"""What lesion knows of stock MiniGrid: that its grids are categories, and the Memory tasks' cue."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium import spaces

from lesion.errors import LesionError
from lesion.tasks.base import Env, Info
from lesion.tasks.instances import layers, wrapper_names
from lesion.tasks.spaces import Space

_OBJECTS, _COLOURS, _DOOR_STATES, _DIRECTIONS = 11, 6, 3, 4
_WHOLE_GRID = {"FullyObsWrapper", "RGBImgObsWrapper", "SymbolicObsWrapper"}


def with_categories(env: Env) -> Space:
    """The observation space, with MiniGrid's grids as the categories that they hold. MiniGrid
    itself declares them as pixels."""
    space, wrappers = env.observation_space, wrapper_names(env)
    if not hasattr(env.unwrapped, "agent_view_size") or any("RGB" in name for name in wrappers):
        return space
    # In the whole grid, the agent's own cell has its direction for a state.
    counts = [_OBJECTS, _COLOURS, _DIRECTIONS if "FullyObsWrapper" in wrappers else _DOOR_STATES]
    grid: Any = env.unwrapped
    view = _view_size(env)
    sizes = {(view, view)}
    if "FullyObsWrapper" in wrappers:
        sizes.add((grid.width, grid.height))

    def categorical(part: Space) -> Space:
        shape = part.shape or ()
        if "OneHotPartialObsWrapper" in wrappers and part.dtype == np.uint8:
            return spaces.Box(0, 1, shape, np.uint8)
        if shape[-3:-1] not in sizes or shape[-1] != len(counts) or part.dtype != np.uint8:
            return part
        return spaces.MultiDiscrete(np.tile(counts, (*shape[:-1], 1)), np.uint8)

    if isinstance(space, spaces.Dict) and "image" in space.spaces:
        return spaces.Dict([(key, categorical(part)) for key, part in space.items()])
    return categorical(space)


class _MemoryLabels:
    """The labels of `MiniGrid-Memory*`. The cue is the object in the first room, `key` or `ball`;
    the decision is any step at the junction; success is reaching the matching object."""

    def __call__(self, env: Env, observation: Any, info: Info) -> Info:
        maze = _memory_env(env)
        return {
            "cue": maze.grid.get(*_cue_cell(maze)).type,
            "cue_visible": _cue_in_view(env, maze),
            "decision": tuple(maze.agent_pos) == (maze.success_pos[0], maze.height // 2),
            "is_success": tuple(maze.agent_pos) == maze.success_pos,
        }

    @contextmanager
    def twin(self, env: Env, cue: str) -> Iterator[None]:
        """Inside this, a reset draws its usual layout, but with that cue and the side that matches
        it."""
        from minigrid.core.world_object import Ball, Key

        maze = _memory_env(env)
        generate = maze._gen_grid

        def generate_with_cue(width: int, height: int) -> None:
            generate(width, height)
            drawn = maze.grid.get(*_cue_cell(maze))
            if drawn.type != cue:
                maze.grid.set(*_cue_cell(maze), {"key": Key, "ball": Ball}[cue](drawn.color))
                maze.success_pos, maze.failure_pos = maze.failure_pos, maze.success_pos

        maze._gen_grid = generate_with_cue
        try:
            yield
        finally:
            del maze._gen_grid


memory_labels = _MemoryLabels()


def _memory_env(env: Env) -> Any:
    if not hasattr(env.unwrapped, "random_length"):
        name = type(env.unwrapped).__name__
        raise LesionError(f"the labels minigrid-memory suit MiniGrid's MemoryEnv, not {name}.")
    return env.unwrapped


def _cue_cell(maze: Any) -> tuple[int, int]:
    return 1, maze.height // 2 - 1


def _cue_in_view(env: Env, maze: Any) -> bool:
    if _WHOLE_GRID & wrapper_names(env):
        return True
    size = _view_size(env)
    x, y = _cue_cell(maze)
    left, top, right, bottom = maze.get_view_exts(size)
    if not (left <= x < right and top <= y < bottom):  # spares working out what walls hide
        return False
    view, visible = maze.gen_obs_grid(size)
    cue = maze.grid.get(x, y)
    return any(view.get(i, j) is cue for i, j in np.argwhere(visible))


def _view_size(env: Env) -> int:
    """The side of the agent's view. ViewSizeWrapper overrules the environment's."""
    sizes = (vars(layer).get("agent_view_size") for layer in layers(env))
    return int(next(filter(None, sizes)))
