"""What a person can be shown of each step of an episode.

The Gymnasium form is played with the recorded actions. Besides rendering, it may offer
`agent_view()` (text or a picture), an `observer` class (see the dungeon's) and `action_names`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lesion.errors import LesionError
from lesion.study.task import TaskSettings
from lesion.tasks.base import Cue, Env
from lesion.tasks.make import make_env


@dataclass(frozen=True)
class View:
    """One step: the task's own picture, what the agent sees, and an observer's map."""

    world: np.ndarray | None
    sees: np.ndarray | str
    map: np.ndarray | None


def open_for_viewing(settings: TaskSettings) -> Env | None:
    """None for a task that exists in batched form only."""
    for extra in ({"render_mode": "rgb_array"}, {}):
        try:
            return make_env(settings, **extra)
        except LesionError:
            continue
    return None


def views(env: Env, seed: int, cue: Cue, actions: list[Any]) -> Iterator[View]:
    """One before each action, and one of the end."""
    observation, _ = env.reset(seed=seed, options=None if cue is None else {"cue": cue})
    unwrapped: Any = env.unwrapped
    observer = unwrapped.observer() if hasattr(unwrapped, "observer") else None
    for action in [*actions, None]:
        # A wrapper may change the observation, which the environment's own views would not show.
        plain = env.observation_space == unwrapped.observation_space
        if observer and plain:
            observer.see(observation)
        sees = _agent_view(unwrapped, observation) if plain else raw_text(observation)
        yield View(render(env), sees, observer.picture() if observer and plain else None)
        if action is not None:
            observation = env.step(action)[0]


def action_names(env: Env | None, count: int) -> list[str]:
    """The environment's names for its `count` Discrete actions, or else their numbers."""
    unwrapped = env and env.unwrapped
    own = getattr(unwrapped, "actions", []) if _is_minigrid(unwrapped) else []
    minigrid = [action.name for action in own]
    names = [str(name) for name in getattr(unwrapped, "action_names", minigrid)]
    return names[:count] if len(names) >= count else [f"action {i}" for i in range(count)]


def render(env: Env) -> np.ndarray | None:
    """Its picture [row, column, RGB]; None if it has none."""
    try:
        frame = env.render() if env.render_mode else None
    except Exception:  # a picture is optional, and a renderer may lack a screen or a library
        return None
    return frame.astype(np.uint8) if isinstance(frame, np.ndarray) and frame.ndim == 3 else None


def raw_text(observation: Any) -> str:
    """An observation as numbers, shortened if it is large."""
    if isinstance(observation, dict | tuple):
        parts = observation.items() if isinstance(observation, dict) else enumerate(observation)
        return "\n".join(f"{key}: {raw_text(part)}" for key, part in parts)
    return np.array2string(np.asarray(observation), 48, 3, suppress_small=True, threshold=400)


def _agent_view(env: Any, observation: Any) -> np.ndarray | str:
    if hasattr(env, "agent_view"):
        return env.agent_view()
    return env.get_frame(agent_pov=True) if _is_minigrid(env) else raw_text(observation)


def _is_minigrid(env: Any) -> bool:
    return hasattr(env, "get_pov_render")
