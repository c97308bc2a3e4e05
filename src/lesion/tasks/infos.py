"""Reads a batch's labels, action masks, success and metrics from each episode's `info`."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from lesion.errors import LesionError
from lesion.tasks.actions import Actions
from lesion.tasks.atari import RESTART
from lesion.tasks.base import NO_ANSWER, Cue, Env, Frame, Info, Outcome, Task
from lesion.tasks.spaces import Observation
from lesion.tasks.success import SuccessReader


class InfoReader:
    """Follows one batch, from the `infos` of its reset. `keys` are all those in the latest ones."""

    def __init__(
        self,
        task: Task,
        success: SuccessReader,
        metrics: Sequence[str],
        infos: Sequence[Info],
        keys: Collection[str],
    ) -> None:
        self._actions, self._reader, self._metrics = task.actions, success, metrics
        self._infos, self._keys = infos, keys
        self._indices = {cue: i for i, cue in enumerate(task.cues)}
        self._in_force = np.full(len(infos), -1)
        self._succeeded = np.zeros(len(infos), bool)
        self.cues: list[Cue] = [None] * len(infos)
        if task.cues:
            self.cues = list(map(cue_of, infos))

    def frame(
        self, observation: Observation, masks: Callable[[], list[Any]] | None = None
    ) -> Frame:
        """The present frame. `masks` gives each episode's legal actions, if `info` does not."""
        return Frame(
            observation,
            self._mask(masks),
            self._label("cue_visible"),
            self._label("decision"),
            self._answer(),
            self._cues_in_force(),
            self._infos,
            self._label(RESTART),
        )

    def outcome(
        self,
        step: tuple[np.ndarray, np.ndarray, np.ndarray],
        infos: Sequence[Info],
        keys: Collection[str],
        active: np.ndarray,
        envs: Sequence[Env] = (),
    ) -> Outcome:
        """Takes in a step of the `active` episodes: its reward, terminated and truncated, and its
        `infos`. `envs` are the episodes' own environments, if they have any."""
        self._infos, self._keys = infos, keys
        metrics = {
            key: np.array([info.get(key, np.nan) for info in infos], float) for key in self._metrics
        }
        success, lost = self._success(self._reader.read(envs, infos, keys, active))
        return Outcome(*step, success, metrics, lost)

    def _success(self, now: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Each episode's success, and whether it succeeded earlier but no longer does. The first is
        None if no episode reports success, and the second also if it is known which steps count."""
        if now is None and not self._succeeded.any():
            return None, None
        if now is None:
            now = np.zeros_like(self._succeeded)
        self._succeeded = self._succeeded | now
        if self._reader.reading == "any":
            return self._succeeded, None
        if self._reader.reading == "last":
            return now, None
        return now, self._succeeded & ~now

    def _label(self, key: str) -> np.ndarray | None:
        """Each episode's flag under that key of `info`, or None if none has it. A missing flag is
        false, since many environments set one only where it is true."""
        if key not in self._keys:
            return None
        return np.array([bool(info.get(key, False)) for info in self._infos])

    def _cues_in_force(self) -> np.ndarray | None:
        """Each episode's cue, as an index. A cue holds until `info` names another."""
        if self._indices and "cue" in self._keys:
            named = np.array([self._indices.get(cue_of(info), -1) for info in self._infos])
            self._in_force = np.where(named < 0, self._in_force, named)
        return self._in_force if self._indices else None

    def _answer(self) -> np.ndarray | None:
        """Each episode's `info["answer"]`, counted from the space's first action."""
        if not (self._actions.single and "answer" in self._keys):
            return None
        first = self._actions.for_env(np.zeros(()))
        return np.array([info.get("answer", NO_ANSWER + first) - first for info in self._infos])

    def _mask(self, masks: Callable[[], list[Any]] | None) -> np.ndarray | None:
        """The legal actions [episode, action], from `info` or from sb3-contrib's method."""
        if self._actions.counts and "action_mask" in self._keys:
            given = [info.get("action_mask") for info in self._infos]
            return stacked_masks(given, self._actions)
        return stacked_masks(masks(), self._actions, "action_masks()") if masks else None


def stacked_masks(
    given: Sequence[Any], actions: Actions, name: str = "info['action_mask']"
) -> np.ndarray:
    """Joins each episode's mask, or None for no mask, into one array [episode, action]."""
    all_legal = np.ones(actions.size, bool)
    masks = [all_legal if mask is None else _flat_mask(mask, actions) for mask in given]
    for mask in masks:
        if mask.shape != all_legal.shape:
            cause = f"has shape {mask.shape}, but the task has {actions.size} actions"
            raise LesionError(f"{name} {cause}.")
    return np.stack(masks)


def _flat_mask(mask: Any, actions: Actions) -> np.ndarray:
    """Converts Gymnasium's mask to one row of truth values.

    Gymnasium masks each part of a MultiDiscrete space apart, and gives each bit of a MultiBinary
    one the value that it must take, or 2 for either.
    """
    mask = np.asarray(np.hstack(mask) if isinstance(mask, tuple) else mask)
    if isinstance(actions.space, spaces.MultiBinary) and mask.shape == actions.space.shape:
        return np.stack([mask != 1, mask != 0], axis=-1).ravel()
    return mask.astype(bool)


def cue_of(info: Info) -> Cue:
    """`info["cue"]` as a hashable Python value, or None."""
    cue = info.get("cue")
    if isinstance(cue, np.generic | np.ndarray):
        cue = cue.tolist()
    return tuple(cue) if isinstance(cue, list) else cue
