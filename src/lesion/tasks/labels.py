"""`task.labels`: a function that adds lesion's labels to an environment's `info`."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import gymnasium

from lesion.errors import LesionError, described, unknown
from lesion.parts import import_object
from lesion.tasks.base import Env

READY = {"minigrid-memory": "lesion.tasks.minigrid:memory_labels"}
Info = dict[str, Any]


class LabelsFailed(LesionError):
    """The labels' function is at fault, not the environment."""


def _reference(name: str) -> str:
    """`module:function`, for that or for the name of ready labels."""
    if ":" in name:
        return name
    if name.strip().lower() not in READY:
        raise LesionError(f"{unknown('labels', name, READY)} Name your own as module:function.")
    return READY[name.strip().lower()]


class Labelled(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Merges `labels(env, observation, info)` into `info`, after each reset and each step.

    Where the environment itself ignores the option `cue`, the function can supply twins: its
    attribute `twin(env, cue)` is a context manager, inside which a reset gives that cue.
    """

    def __init__(self, env: Env, name: str) -> None:
        super().__init__(env)
        self._labels: Callable[[Env, Any, Info], Any] = import_object(_reference(name))

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        twin, cue = getattr(self._labels, "twin", None), (options or {}).get("cue")
        with twin(self.env, cue) if twin and cue is not None else nullcontext():
            observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._merged(observation, info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, self._merged(observation, info)

    def _merged(self, observation: Any, info: Info) -> Info:
        try:
            labels = self._labels(self.env, observation, info)
        except Exception as error:
            cause = str(error) if isinstance(error, LesionError) else f"{described(error)}."
            raise LabelsFailed(f"the labels failed: {cause}") from error
        if not isinstance(labels, Mapping):
            raise LabelsFailed(f"the labels should be a dict, but they are {labels!r:.40}.")
        return {**info, **labels}
