"""Any Gymnasium environment as a task: one instance per episode, stepped in a loop."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from scipy.special import chdtrc

from lesion.errors import LesionError
from lesion.tasks.actions import Actions
from lesion.tasks.atari import frame_limit
from lesion.tasks.base import Batch, Cue, Env, Frame, Info, Outcome, Task
from lesion.tasks.frame_stack import History, anything_varies, find_history
from lesion.tasks.infos import InfoReader, cue_of
from lesion.tasks.instances import Instances, layers, wrapper_names
from lesion.tasks.minigrid import with_categories
from lesion.tasks.spaces import Observation, flat_size, stack
from lesion.tasks.success import Reading, SuccessReader, final_info

_BATCH, _RESETS_TO_FIND_CUES = 128, 256
_MOST_HISTORY_STEPS = 512
"""How long random play goes on to find frame stacks, if nothing varied in its first steps."""


class GymnasiumTask(Task):
    """The environments of a pool, with labels and `metrics` read from `info`."""

    def __init__(
        self, instances: Instances, metrics: Sequence[str] = (), success: Reading | None = None
    ) -> None:
        self._instances = instances
        self._metrics = metrics
        self.actions = Actions(self._env.action_space)
        self._space = with_categories(self._env)
        self._declared = self._env.observation_space
        self._success = SuccessReader(self._env, success)
        self.gave_mask = False
        self.example: Any = None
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
        return min(_BATCH, self.largest_batch or _BATCH)

    @property
    def largest_batch(self) -> int | None:
        return self._instances.limit

    @property
    def enforces_mask(self) -> bool:
        return False

    @property
    def has_advisory_mask(self) -> bool:
        return self.gave_mask

    @property
    def environment_name(self) -> str:
        """Its id in a registry, its `name` as gymnax gives it, or else the name of its class."""
        innermost = [*layers(self._env)][-1]
        names = (
            getattr(innermost, "spec", None) and innermost.spec.id,
            getattr(innermost, "name", None),
        )
        return next((name for name in names if isinstance(name, str)), type(innermost).__name__)

    @property
    def gymnasium_env(self) -> Env | None:
        return self._env

    @property
    def success_is_ambiguous(self) -> bool:
        return self._success.ambiguous

    def in_given_order(self, observation: Observation) -> Observation:
        """The observation with its keys in the order in which the environment gives them."""
        return _ordered_like(self.example, observation)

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
        if not any(cue_of(info) is not None for info in self._first_infos(1)):
            return Counter()
        seen = map(cue_of, self._first_infos(_RESETS_TO_FIND_CUES))
        return Counter(cue for cue in seen if cue is not None)

    def _first_infos(self, count: int) -> Iterable[Info]:
        """The `info` of a reset with each of the first `count` seeds."""
        return (self._env.reset(seed=seed)[1] for seed in range(count))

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
        return _GymnasiumBatch(self, self._instances.take(len(seeds)), seeds, cues)

    def reader(self, infos: Sequence[Info], keys: Collection[str]) -> InfoReader:
        """The reader of a batch whose reset gave these `infos`, which have these `keys`."""
        return InfoReader(self, self._success, self._metrics, infos, keys)


class _GymnasiumBatch(Batch):
    """One episode in each of `envs`, which are reset with these seeds and cues."""

    def __init__(
        self, task: GymnasiumTask, envs: list[Env], seeds: np.ndarray, cues: Sequence[Cue]
    ) -> None:
        self._task, self._envs = task, envs
        self._maskers = [_masker(env) for env in envs] if task.actions.counts else []
        self._ended = np.zeros(len(envs), bool)
        _ = task.cues  # finding them resets the first environment
        starts = [
            env.reset(seed=int(seed), options=None if cue is None else {"cue": cue})
            for env, seed, cue in zip(envs, seeds, cues, strict=True)
        ]
        self._observations = [observation for observation, _ in starts]
        task.example = self._observations[0]
        self._infos = [info for _, info in starts]
        self._reader = task.reader(list(self._infos), set().union(*self._infos))
        self.cues = self._reader.cues

    def observe(self) -> Frame:
        observation = stack(self._task.observation_space, self._observations)
        frame = self._reader.frame(observation, self._masks if any(self._maskers) else None)
        self._task.gave_mask |= frame.mask is not None
        return frame

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        moves = self._task.actions.batch_for_env(actions)
        reward = np.zeros(len(active))
        terminated, truncated = np.zeros((2, len(active)), bool)
        for i in np.flatnonzero(active).tolist():
            result = self._envs[i].step(moves[i])
            self._observations[i], reward[i], terminated[i], truncated[i], self._infos[i] = result
        self._ended |= terminated
        for i in np.flatnonzero(terminated | truncated).tolist():
            self._infos[i] = final_info(self._infos[i])
        infos, keys = list(self._infos), set().union(*self._infos)
        step = reward, terminated, truncated
        return self._reader.outcome(step, infos, keys, active, self._envs)

    def _masks(self) -> list[Any]:
        pairs = zip(self._maskers, self._ended, strict=True)
        return [None if ended else masker() for masker, ended in pairs]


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
    single = [layer for layer in layers(env) if isinstance(layer, gymnasium.Env)]
    sizes = [max(1, flat_size(layer.observation_space)) for layer in single]
    factors = {outer // inner for outer, inner in pairwise(sizes) if not outer % inner}
    return factors | {value.maxlen or 0 for value in held if isinstance(value, deque)}
