"""What a person can be shown of each step of an episode.

The Gymnasium form is played with the recorded actions. Besides rendering, it may offer
`agent_view()` (text or a picture), an `observer` class (see the dungeon's) and `action_names`.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np

from lesion.errors import LesionError
from lesion.study.task import TaskSettings
from lesion.tasks.base import Cue, Env, Task
from lesion.tasks.instances import Instances
from lesion.tasks.make import make_env
from lesion.tasks.parts import THE_REST, Part
from lesion.tasks.simulator_task import SimulatorTask
from lesion.tasks.spaces import Observation, stack, values_of

PICTURE_BYTES = 40_000_000  # for one episode
_FEWEST_PICTURES = 40
_DEEPEST_STACK = 16  # the most channels of an image that are taken for a stack of frames
_RING_COLOUR = (213, 94, 0)


@dataclass(frozen=True)
class View:
    """One step: the task's own picture, what the agent sees, and an observer's map."""

    world: np.ndarray | None
    sees: np.ndarray | str
    map: np.ndarray | None
    drawn_at: int
    """The step that the pictures are of."""
    edited: np.ndarray | str | None = None
    """What an edit made of the observation."""


@contextmanager
def open_for_viewing(settings: TaskSettings, task: Task) -> Iterator[Env | None]:
    """Opens the task's Gymnasium form, able to render if it can. Gives None if it has none."""
    attempts = [] if isinstance(task, SimulatorTask) else [{"render_mode": "rgb_array"}, {}]
    for extra in attempts:
        try:
            pool = Instances(partial(make_env, settings, **extra), settings.instances)
        except LesionError:
            continue
        with closing(pool):
            yield pool.first
        return
    yield None


def views(
    task: Task, env: Env, seed: int, cue: Cue, actions: list[Any], marks: list[int]
) -> Iterator[View]:
    """Plays the actions, and yields a View before each and one of the end.

    If pictures of all steps would take too much memory, only evenly spaced steps and those around
    the steps `marks` are drawn. Any other step shows the last one that was drawn.
    """
    observation, _ = env.reset(seed=seed, options=None if cue is None else {"cue": cue})
    unwrapped: Any = env.unwrapped
    # A wrapper may change the observation, which the environment's own views would not show.
    unchanged = env.observation_space == unwrapped.observation_space
    observer = unwrapped.observer() if unchanged and hasattr(unwrapped, "observer") else None
    stride = 1
    for step, action in enumerate([*actions, None]):
        if observer:
            observer.see(observation)
        near_mark = any(-2 <= step - mark < 6 for mark in marks)
        if near_mark or action is None or step % stride == 0:
            sees = _agent_view(unwrapped, observation) if unchanged else as_seen(observation)
            view = View(render(env), sees, observer.picture() if observer else None, step)
            size = sum(x.size for x in (view.world, sees, view.map) if isinstance(x, np.ndarray))
            stride = ceil(len(actions) / max(_FEWEST_PICTURES, PICTURE_BYTES // max(size, 1)))
        if isinstance(view.sees, str) and not hasattr(unwrapped, "agent_view"):
            # Numbers are cheap at every step.
            named = named_text(task, stack(task.observation_space, [observation]))
            yield replace(view, sees=named or raw_text(observation))
        else:
            yield view
        if action is not None:
            observation = env.step(action)[0]


def action_names(env: Env | None, count: int) -> list[str]:
    """Returns the environment's names for its `count` Discrete actions, or else their numbers."""
    unwrapped: Any = None if env is None else env.unwrapped
    names = []
    if hasattr(unwrapped, "action_names"):
        names = [str(name) for name in unwrapped.action_names]
    elif _is_minigrid(unwrapped):
        names = [action.name for action in getattr(unwrapped, "actions", [])]
    return names[:count] if len(names) >= count else [f"action {i}" for i in range(count)]


def render(env: Env) -> np.ndarray | None:
    """Returns the environment's picture [row, column, RGB], or None if it has none."""
    try:
        frame = env.render() if env.render_mode else None
    except Exception:  # a picture is optional, and a renderer may lack a screen or a library
        return None
    return frame.astype(np.uint8) if isinstance(frame, np.ndarray) and frame.ndim == 3 else None


def with_ring(picture: np.ndarray, place: np.ndarray) -> np.ndarray:
    """Returns a copy with a ring around `place`, which is (down, across) from 0 to 1."""
    offsets = np.indices(picture.shape[:2]).T + 0.5 - place * picture.shape[:2]
    distance, radius = np.linalg.norm(offsets, axis=-1).T, max(picture.shape[:2]) / 18
    ringed = picture.copy()
    ringed[np.abs(distance - radius) < max(0.6, radius / 5)] = _RING_COLOUR
    return ringed


def raw_text(observation: Any) -> str:
    """Writes an observation as numbers, shortened if it is large."""
    if isinstance(observation, dict | tuple):
        parts = observation.items() if isinstance(observation, dict) else enumerate(observation)
        return "\n".join(f"{key}: {raw_text(part)}" for key, part in parts)
    return np.array2string(np.asarray(observation), 48, 3, suppress_small=True, threshold=400)


def named_text(task: Task, observation: Observation) -> str:
    """Writes a batch of one observation with a line for each of `task.parts`, and one for the rest.
    It is empty if the study names no parts."""
    space = task.observation_space
    arrays = values_of(space, observation)
    rest = {name: np.ones(values.shape, bool) for name, values in arrays.items()}
    lines = []
    for label, text in task.study_names.parts.items():
        part = Part.parse(text, space)
        for name in part.arrays(space):
            lines.append(f"{label}: {raw_text(arrays[name][part.index][0])}")
            rest[name][part.index] = False
    for name, unnamed in rest.items() if lines else ():
        if unnamed.any():
            lines.append(f"{name.partition('.')[2] or THE_REST}: {raw_text(arrays[name][unnamed])}")
    return "\n".join(lines)


def _agent_view(env: Any, observation: Any) -> np.ndarray | str:
    if hasattr(env, "agent_view"):
        return env.agent_view()
    return env.get_frame(agent_pov=True) if _is_minigrid(env) else as_seen(observation)


def as_seen(observation: Any) -> np.ndarray | str:
    """Returns an image as RGB, a stack of grey images as its newest, and all else as numbers."""
    if isinstance(observation, np.ndarray) and observation.dtype == np.uint8:
        pixels = observation.squeeze()
        if pixels.ndim == 3 and 3 < min(pixels.shape) <= _DEEPEST_STACK:
            pixels = pixels.take(-1, np.argmin(pixels.shape))
        if pixels.ndim > 1 and min(pixels.shape[:2]) >= 32 and pixels.shape[2:] in ((), (3,)):
            return np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels.copy()
    return raw_text(observation)


def _is_minigrid(env: Any) -> bool:
    return hasattr(env, "get_pov_render")
