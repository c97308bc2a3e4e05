"""Any Gymnasium environment as a task: one instance per episode, stepped in a loop."""

from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import spaces
from scipy.special import chdtrc

from lesion.errors import LesionError
from lesion.tasks.actions import Actions
from lesion.tasks.atari import RESTART, frame_limit
from lesion.tasks.base import NO_ANSWER, Batch, Cue, Env, Frame, Info, Outcome, Task
from lesion.tasks.frame_stack import History, anything_varies, find_history
from lesion.tasks.instances import Instances, layers, wrapper_names
from lesion.tasks.minigrid import with_categories
from lesion.tasks.spaces import Observation, flat_size, stack
from lesion.tasks.success import Reading, SuccessReader, final_info

_BATCH, _RESETS_TO_FIND_CUES = 128, 256
_MOST_HISTORY_STEPS = 512
"""How long random play goes on to find frame stacks, if nothing varied in its first steps."""


class GymnasiumTask(Task):
    """The environments that `make` returns, with labels and `metrics` read from `info`."""

    def __init__(
        self,
        make: Callable[[], Env],
        metrics: Sequence[str] = (),
        instances: int | None = None,
        success: Reading | None = None,
    ) -> None:
        self._instances = Instances(make, instances)
        self._metrics = metrics
        self._limit = instances
        self.actions = Actions(self._env.action_space)
        self._space = with_categories(self._env)
        self._declared = self._env.observation_space
        self.success_reader = SuccessReader(self._env, success)
        self.gave_mask = False
        self._example: Any = None
        """An observation as the environment gave it."""
        if not flat_size(self.observation_space):
            raise LesionError(f"the observations ({self.observation_space}) hold no numbers.")

    @property
    def _env(self) -> Env:
        return self._instances.first

    @property
    def observation_space(self) -> spaces.Space[Any]:
        return self._space

    @property
    def action_count(self) -> int:
        return self.actions.size

    @property
    def declared_space(self) -> spaces.Space[Any]:
        return self._declared

    @property
    def metrics(self) -> None:
        return None

    @property
    def batch_size(self) -> int:
        return min(_BATCH, self._limit or _BATCH)

    @property
    def largest_batch(self) -> int | None:
        return self._limit

    @property
    def enforces_mask(self) -> bool:
        return False

    @property
    def has_advisory_mask(self) -> bool:
        return self.gave_mask

    @property
    def gymnasium_env(self) -> Env:
        return self._env

    @property
    def success_is_ambiguous(self) -> bool:
        return self.success_reader.ambiguous

    def in_given_order(self, observation: Observation) -> Observation:
        """The observation with its keys in the order in which the environment gives them."""
        return _ordered_like(self._example, observation)

    @property
    def class_names(self) -> set[str]:
        return wrapper_names(self._env)

    @property
    def drifting_wrappers(self) -> list[str]:
        """The names of its wrappers that update running statistics."""
        drifting = (layer for layer in layers(self._env) if vars(layer).get("_update_running_mean"))
        return [type(wrapper).__name__ for wrapper in drifting]

    @property
    def unbatchable(self) -> str | None:
        """Why there can be only one environment, if that is so."""
        return self._instances.obstacle

    @property
    def declared_time_limit(self) -> int | None:
        """The limit of Gymnasium's wrapper, or one that the environment keeps under a usual
        name."""
        names = ("_max_episode_steps", "max_episode_steps", "max_steps")
        limits = [vars(layer).get(name) for layer in layers(self._env) for name in names]
        limits.append(frame_limit(self._env))
        valid = (
            int(limit) for limit in limits if isinstance(limit, int | np.integer) and limit > 0
        )
        return min(valid, default=None)

    @cached_property
    def cues(self) -> Sequence[Cue]:
        """The values of `info["cue"]` that resets give; none unless there are several."""
        return list(self._cue_counts) if len(self._cue_counts) > 1 else ()

    @cached_property
    def uneven_cues(self) -> bool:
        """Whether resets draw some cues clearly more often than others."""
        counts = np.array(list(self._cue_counts.values()))
        if len(counts) < 2:
            return False
        # Pearson's chi-squared test against equal odds.
        pearson = np.square(counts - counts.mean()).sum() / counts.mean()
        return bool(chdtrc(len(counts) - 1, pearson) < 0.01)

    def trivial_success(self, seeds: np.ndarray) -> float:
        """The success of always guessing the commonest cue."""
        if self.uneven_cues:
            return max(self._cue_counts.values()) / self._cue_counts.total()
        return super().trivial_success(seeds)

    @cached_property
    def _cue_counts(self) -> Counter[Cue]:
        """How often each cue comes up in a few hundred resets."""
        if _cue(self._env.reset(seed=0)[1]) is None:
            return Counter()
        seen = (_cue(self._env.reset(seed=seed)[1]) for seed in range(_RESETS_TO_FIND_CUES))
        return Counter(cue for cue in seen if cue is not None)

    @cached_property
    def observed_history(self) -> History:
        """The frame stacks in its observations, as random play shows them."""
        samples = self.observed_in_random_play
        if not anything_varies(samples):
            samples = self.play_at_random(_MOST_HISTORY_STEPS)
        stacking = (name for name in sorted(self.class_names) if "framestack" in name.lower())
        return find_history(samples, next(stacking, None), _frame_counts(self._env))

    def start(self, seeds: np.ndarray, cues: Sequence[Cue]) -> Batch:
        """Starts a batch. The environments are reused, so this ends the batch before."""
        batch = _GymnasiumBatch(self, self._instances.take(len(seeds)), seeds, cues, self._metrics)
        self._example = batch.first_observation
        return batch


class _GymnasiumBatch(Batch):
    """One episode in each of `envs`, which are reset with these seeds and cues."""

    def __init__(
        self,
        task: GymnasiumTask,
        envs: list[Env],
        seeds: np.ndarray,
        cues: Sequence[Cue],
        metrics: Sequence[str],
    ) -> None:
        self._task, self._envs, self._metrics = task, envs, metrics
        self._maskers = [_masker(env) for env in envs] if task.actions.counts else []
        self._indices = {cue: i for i, cue in enumerate(task.cues)}
        self._in_force = np.full(len(envs), -1)
        self._ended = np.zeros(len(envs), bool)
        starts = [
            env.reset(seed=int(seed), options=None if cue is None else {"cue": cue})
            for env, seed, cue in zip(envs, seeds, cues, strict=True)
        ]
        self._observations = [observation for observation, _ in starts]
        self.first_observation = self._observations[0]
        self._succeeded = np.zeros(len(envs), bool)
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
            self._cues_in_force(),
            list(self._infos),
            self._label(RESTART),
        )

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        space = self._task.actions
        rows = np.flatnonzero(active).tolist()
        if space.single:  # all at once, by adding the space's first action
            moves = list(actions + space.for_env(np.zeros(())))
        else:
            moves = [space.for_env(action) for action in actions]
        reward = np.zeros(len(active))
        terminated, truncated = np.zeros((2, len(active)), bool)
        for i in rows:
            result = self._envs[i].step(moves[i])
            self._observations[i], reward[i], terminated[i], truncated[i], self._infos[i] = result
        self._ended |= terminated
        for i in np.flatnonzero(terminated | truncated).tolist():
            self._infos[i] = final_info(self._infos[i])
        self._keys = set().union(*self._infos)
        metrics = {
            key: np.array([info.get(key, np.nan) for info in self._infos], float)
            for key in self._metrics
        }
        success, lost = self._success(rows)
        return Outcome(reward, terminated, truncated, success, metrics, lost)

    def _success(self, rows: list[int]) -> tuple[np.ndarray | None, np.ndarray | None]:
        """Each episode's success, and whether it succeeded earlier but no longer does. The first is
        None if no episode reports success, and the second also if it is known which steps count."""
        reader = self._task.success_reader
        now = reader.read(self._envs, self._infos, self._keys, rows)
        if now is None and not self._succeeded.any():
            return None, None
        if now is None:
            now = np.zeros_like(self._succeeded)
        self._succeeded = self._succeeded | now
        if reader.reading == "any":
            return self._succeeded, None
        if reader.reading == "last":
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
            named = np.array([self._indices.get(_cue(info), -1) for info in self._infos])
            self._in_force = np.where(named < 0, self._in_force, named)
        return self._in_force if self._indices else None

    def _answer(self) -> np.ndarray | None:
        """Each episode's `info["answer"]`, counted from the space's first action."""
        if not (self._task.actions.single and "answer" in self._keys):
            return None
        first = self._task.actions.for_env(np.zeros(()))
        return np.array([info.get("answer", NO_ANSWER + first) - first for info in self._infos])

    def _mask(self) -> np.ndarray | None:
        """The legal actions [episode, action], from `info` or from sb3-contrib's method."""
        actions = self._task.actions
        if actions.counts and "action_mask" in self._keys:
            name = "info['action_mask']"
            given = [info.get("action_mask") for info in self._infos]
        elif any(self._maskers):
            name = "action_masks()"
            pairs = zip(self._maskers, self._ended, strict=True)
            given = [None if ended else masker() for masker, ended in pairs]
        else:
            return None
        self._task.gave_mask = True
        all_legal = np.ones(actions.size, bool)
        masks = [all_legal if mask is None else _flat_mask(mask, actions) for mask in given]
        for mask in masks:
            if mask.shape != all_legal.shape:
                cause = f"has shape {mask.shape}, but the task has {actions.size} actions"
                raise LesionError(f"{name} {cause}.")
        return np.stack(masks)


def _ordered_like(example: Any, observation: Observation) -> Observation:
    """The observation with the keys of each dict in the order that they have in `example`."""
    if isinstance(observation, dict) and isinstance(example, Mapping):
        keys = [key for key in {**example, **observation} if key in observation]
        return {key: _ordered_like(example.get(key), observation[key]) for key in keys}
    if isinstance(observation, tuple) and isinstance(example, tuple):
        return tuple(map(_ordered_like, example, observation))
    return observation


def _masker(env: Env) -> Any:
    """sb3-contrib's method for a mask, on the outermost layer that has one; or None."""
    methods = (getattr(layer, "action_masks", None) for layer in layers(env))
    return next(filter(callable, methods), None)


def _frame_counts(env: Env) -> set[int]:
    """The sizes that a frame stack in it might have: the lengths of its queues, and the factors by
    which its wrappers multiply the observation."""
    held = (value for layer in layers(env) for value in vars(layer).values())
    sizes = [max(1, flat_size(layer.observation_space)) for layer in layers(env)]
    factors = {outer // inner for outer, inner in pairwise(sizes) if not outer % inner}
    return factors | {value.maxlen or 0 for value in held if isinstance(value, deque)}


def _flat_mask(mask: Any, actions: Actions) -> np.ndarray:
    """Converts Gymnasium's mask to one row of truth values.

    Gymnasium masks each part of a MultiDiscrete space apart, and gives each bit of a MultiBinary
    one the value that it must take, or 2 for either.
    """
    mask = np.asarray(np.hstack(mask) if isinstance(mask, tuple) else mask)
    if isinstance(actions.space, spaces.MultiBinary) and mask.shape == actions.space.shape:
        return np.stack([mask != 1, mask != 0], axis=-1).ravel()
    return mask.astype(bool)


def _cue(info: Info) -> Cue:
    """`info["cue"]` as a hashable Python value, or None."""
    cue = info.get("cue")
    if isinstance(cue, np.generic | np.ndarray):
        cue = cue.tolist()
    return tuple(cue) if isinstance(cue, list) else cue
