"""Any Gymnasium environment as a task: one instance per episode, stepped in a loop."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from lesion.errors import LesionError
from lesion.tasks.actions import Actions
from lesion.tasks.base import NO_ANSWER, Batch, Cue, Env, Frame, Outcome, Task
from lesion.tasks.spaces import flat_size, minigrid_view, stack

_RESETS_TO_FIND_CUES = 256


class GymnasiumTask(Task):
    def __init__(self, make: Callable[[], Env], metrics: Sequence[str] = ()) -> None:
        self._make = make
        self._metrics = metrics
        self._envs = [make(), make()]
        if self._envs[0].unwrapped is self._envs[1].unwrapped:
            raise LesionError(
                "the function gives the same environment each time, but every episode needs its "
                "own. Make a new one inside it."
            )
        self.actions, self._space = Actions(self._envs[0].action_space), _space_of(self._envs[0])
        if not flat_size(self.observation_space):
            raise LesionError(f"the observations ({self.observation_space}) hold no numbers.")

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return self._space

    @property
    def action_count(self) -> int:
        return self.actions.size

    @property
    def declared_space(self) -> spaces.Space[Any]:
        return self._envs[0].observation_space

    @property
    def metrics(self) -> None:
        return None

    @property
    def batch_size(self) -> int:
        return 128

    @cached_property
    def cues(self) -> Sequence[Cue]:
        env = self._make()
        if _cue(env.reset(seed=0)[1]) is None:
            return ()
        seen = (_cue(env.reset(seed=seed)[1]) for seed in range(_RESETS_TO_FIND_CUES))
        found = [cue for cue in dict.fromkeys(seen) if cue is not None]
        return found if len(found) > 1 else ()

    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> Batch:
        """Instances are reused, so starting a batch ends the one before."""
        self._envs += [self._make() for _ in range(len(seeds) - len(self._envs))]
        return _GymnasiumBatch(self, self._envs[: len(seeds)], seeds, cues, self._metrics)


class _GymnasiumBatch(Batch):
    def __init__(
        self,
        task: GymnasiumTask,
        envs: list[Env],
        seeds: np.ndarray,
        cues: Sequence[Cue],
        metrics: Sequence[str],
    ) -> None:
        self._task, self._envs, self._metrics = task, envs, metrics
        starts = [
            env.reset(seed=int(seed), options=None if cue is None else {"cue": cue})
            for env, seed, cue in zip(envs, seeds, cues, strict=True)
        ]
        self._observations = [observation for observation, _ in starts]
        self._infos = [info for _, info in starts]
        self._keys: set[str] = set().union(*self._infos)
        self.cues = [_cue(info) if task.cues else None for info in self._infos]

    def observe(self) -> Frame:
        return Frame(
            stack(self._task.observation_space, self._observations),
            self._mask(),
            self._label("cue_visible"),
            self._label("decision"),
            self._answer(),
        )

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        space, rows = self._task.actions, np.flatnonzero(active).tolist()
        first = space.single and space.for_env(np.zeros(()))
        moves = (actions + first).tolist() if space.single else list(map(space.for_env, actions))
        reward = np.zeros(len(active))
        terminated, truncated = np.zeros((2, len(active)), bool)
        for i in rows:
            result = self._envs[i].step(moves[i])
            self._observations[i], reward[i], terminated[i], truncated[i], self._infos[i] = result
        self._keys = set().union(*self._infos)
        metrics = {
            key: np.array([info.get(key, np.nan) for info in self._infos], float)
            for key in self._metrics
        }
        return Outcome(reward, terminated, truncated, self._label("is_success"), metrics)

    def _label(self, key: str) -> np.ndarray | None:
        """Many environments set a flag only where it is true."""
        if key not in self._keys:
            return None
        return np.array([bool(info.get(key, False)) for info in self._infos])

    def _answer(self) -> np.ndarray | None:
        if not (self._task.actions.single and "answer" in self._keys):
            return None
        first = self._task.actions.for_env(np.zeros(()))
        return np.array([info.get("answer", NO_ANSWER + first) - first for info in self._infos])

    def _mask(self) -> np.ndarray | None:
        if not (self._task.actions.counts and "action_mask" in self._keys):
            return None
        free = np.ones(self._task.action_count, bool)
        masks = [_flat_mask(info.get("action_mask", free)) for info in self._infos]
        for mask in masks:
            if mask.shape != free.shape:
                cause = f"has shape {mask.shape}, but the task has {len(free)} actions"
                raise LesionError(f"info['action_mask'] {cause}.")
        return np.stack(masks)


def _flat_mask(mask: Any) -> np.ndarray:
    """Gymnasium gives a MultiDiscrete space a mask for each part."""
    return np.asarray(np.hstack(mask) if isinstance(mask, tuple) else mask, bool)


def _space_of(env: Env) -> spaces.Space[Any]:
    """MiniGrid declares its view as pixels, but the numbers in it are categories."""
    space, size = env.observation_space, getattr(env.unwrapped, "agent_view_size", 0)

    def exact(part: spaces.Space[Any]) -> spaces.Space[Any]:
        is_view = part.shape == (size, size, 3) and part.dtype == np.uint8
        return minigrid_view(size) if is_view else part

    if isinstance(space, spaces.Dict) and "image" in space.spaces:
        return spaces.Dict([(key, exact(part)) for key, part in space.items()])
    return exact(space)


def _cue(info: dict[str, Any]) -> Cue:
    cue = info.get("cue")
    cue = cue.tolist() if isinstance(cue, np.generic | np.ndarray) else cue
    return tuple(cue) if isinstance(cue, list) else cue
