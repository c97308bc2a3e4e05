"""A study's `task.labels`: a user's function whose dict joins the environment's `info`."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import gymnasium

from lesion.errors import LesionError, described, unknown
from lesion.parts import import_object
from lesion.tasks.base import Env, Info

READY_LABELS = {"minigrid-memory": "lesion.tasks.minigrid:memory_labels"}


class LabelsFailed(LesionError):
    """The labels' function is at fault, not the environment."""


class Labels:
    """The function of that name, which is `module:function` or one of `READY_LABELS`."""

    def __init__(self, name: str) -> None:
        if ":" not in name and name.strip().lower() not in READY_LABELS:
            raise LesionError(
                f"{unknown('labels', name, READY_LABELS)} Name your own as module:function."
            )
        self._function = import_object(READY_LABELS.get(name.strip().lower(), name))
        self.twin: Callable[..., Any] | None = getattr(self._function, "twin", None)
        """Supplies twins, where the environment itself ignores the option `cue`."""

    def __call__(self, *arguments: Any) -> Info:
        try:
            labels = self._function(*arguments)
        except Exception as error:
            cause = str(error) if isinstance(error, LesionError) else f"{described(error)}."
            raise LabelsFailed(f"the labels failed: {cause}") from error
        if not isinstance(labels, Mapping):
            raise LabelsFailed(f"the labels should be a dict, but they are {labels!r:.40}.")
        return dict(labels)

    def asking_for(self, env: Any, options: Info | None) -> AbstractContextManager[Any]:
        """A context in which a reset of a Gymnasium environment gives the cue in `options`."""
        cue = (options or {}).get("cue")
        return self.twin(env, cue) if self.twin and cue is not None else nullcontext()


class Labelled(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Merges `labels(env, observation, info)` into `info`, after each reset and each step."""

    def __init__(self, env: Env, name: str) -> None:
        super().__init__(env)
        self._labels = Labels(name)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        with self._labels.asking_for(self.env, options):
            observation, info = self.env.reset(seed=seed, options=options)
        return observation, {**info, **self._labels(self.env, observation, info)}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = {**info, **self._labels(self.env, observation, info)}
        return observation, reward, terminated, truncated, info
