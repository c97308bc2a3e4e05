"""A gymnax-style `(env, params)` as a simulator: one jitted, vmapped step for a batch.

An episode's reset gets the key `fold_in(PRNGKey(seed), 0)`, and its step t, counted from 0, gets
`fold_in(PRNGKey(seed), t + 1)`. So nothing depends on the rest of its batch.
"""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from lesion.errors import LesionError, SettingError, described
from lesion.tasks.base import Cue, Info
from lesion.tasks.labels import Labels, LabelsFailed
from lesion.tasks.simulator import Infos, Simulator, Step, ends_unseen
from lesion.tasks.spaces import Observation, Space, compiled_batch_size
from lesion.tasks.success import SUCCESS_KEYS
from lesion.tasks.without_reset import WithoutReset


class GymnaxSimulator(Simulator):
    """`labels` are called with one episode's state and the `params`. Their `twin` is called with
    `(env, key, params, cue)`, and is a reset that gives that cue. JAX traces both."""

    def __init__(
        self, env: Any, params: Any, labels: Labels | None, metrics: Sequence[str]
    ) -> None:
        self.env, self._params = env, params
        self._labels, self._scores = labels, {*SUCCESS_KEYS, *metrics}
        self._without_reset = WithoutReset(env)
        self.max_episode_steps = int(getattr(params, "max_steps_in_episode", 0))
        try:
            observation, _, info = jax.eval_shape(self._plain_reset, np.zeros(2, np.uint32))
            self.observation_space = _space_of(observation, env.observation_space(params))
            self.action_space = _action_space(env.action_space(params))
        except LabelsFailed as error:
            hint = "For a gymnax-style task they take (state, params), and JAX traces them."
            raise SettingError(("labels",), f"{error} {hint}") from None
        except LesionError:
            raise
        except Exception as error:
            raise LesionError(
                f"a gymnax-style environment has reset(key, params), observation_space(params) and "
                f"action_space(params), but this one failed: {described(error)}. It has to play "
                "one episode, so leave out any wrapper that vmaps it."
            ) from error
        self._cue = info.get("cue", jax.ShapeDtypeStruct((), np.int32))
        self._size = compiled_batch_size(self.observation_space)
        self._reset_chunk = jax.jit(jax.vmap(self._reset_one))
        self._step_chunk = jax.jit(jax.vmap(self._step_one, in_axes=(0, None, 0, 0)))

    def reset(
        self, seeds: np.ndarray, cues: Sequence[Cue]
    ) -> tuple[Observation, Sequence[Info], Collection[str]]:
        self._count, self._time = len(seeds), 0
        # The two words of PRNGKey(seed), which would itself drop the upper one.
        self._keys = self._chunks(np.column_stack(np.divmod(seeds, 2**32)).astype(np.uint32))
        asked = np.array([cue is not None for cue in cues])
        blank = np.zeros(self._cue.shape, self._cue.dtype)
        wanted = np.array([blank if cue is None else cue for cue in cues], blank.dtype)
        chunks = zip(self._keys, self._chunks(asked), self._chunks(wanted), strict=True)
        results = [self._reset_chunk(*chunk) for chunk in chunks]
        self._states = [state for state, _ in results]
        self._latest: dict[int, Any] = {}
        observation, columns = self._joined([shown for _, shown in results])
        infos = Infos(columns, self._count)
        return observation, infos, infos.keys

    def step(self, actions: np.ndarray, active: np.ndarray) -> Step:
        self._time += 1
        chunks = zip(self._keys, self._chunks(actions), self._chunks(active), strict=True)
        for i, (keys, moves, running) in enumerate(chunks):
            if running.any() or i not in self._latest:
                stepped = self._step_chunk(keys, np.uint32(self._time), self._states[i], moves)
                self._states[i], self._latest[i] = stepped
        observation, reward, terminated, truncated, columns = self._joined([*self._latest.values()])
        infos = Infos(columns, self._count)
        return Step(observation, reward, terminated, truncated, infos, infos.keys)

    def _chunks(self, values: np.ndarray) -> np.ndarray:
        """Splits [episode, …] into [chunk, row, …]. The last chunk is filled up with repeats."""
        return np.resize(values, (-(-len(values) // self._size), self._size, *values.shape[1:]))

    def _joined(self, chunks: list[Any]) -> Any:
        """The inverse of `_chunks` for each leaf, in NumPy."""
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: self._count], *chunks)

    def _plain_reset(self, key: jax.Array) -> tuple[Observation, Any, Info]:
        observation, state = self.env.reset(jax.random.fold_in(key, 0), self._params)
        return _as_containers(observation), state, self._labels_of(state)

    def _reset_one(self, key: jax.Array, asked: jax.Array, cue: jax.Array) -> tuple[Any, Any]:
        key = jax.random.fold_in(key, 0)
        start = self.env.reset(key, self._params)
        if self._labels and self._labels.twin:
            try:
                start = _where(asked, self._labels.twin(self.env, key, self._params, cue), start)
            except Exception as error:
                raise LabelsFailed(
                    "labels.twin(env, key, params, cue) should return an observation and a state "
                    f"as reset does, but it failed: {described(error)}."
                ) from error
        observation, state = start
        return _firmly_typed(state), (_as_containers(observation), self._labels_of(state))

    def _step_one(
        self, key: jax.Array, time: jax.Array, state: Any, action: jax.Array
    ) -> tuple[Any, Any]:
        key = jax.random.fold_in(key, time)
        observation, after, reward, *ends, info = self.env.step(key, state, action, self._params)
        # Before gymnax 1.0 there is only `done`, so a time limit counts as an end like any other.
        terminated, truncated = (jnp.reshape(end, ()).astype(bool) for end in [*ends, False][:2])
        ended = terminated | truncated
        if self._labels or len(ends) > 1:  # they read the last state, and PPO the last observation
            last = self._without_reset.step(key, state, action, self._params)[:2]
            observation, after = _where(ended, last, (observation, after))
        labels = self._labels_of(after)
        if self._without_reset.resets and (cause := ends_unseen(labels, self._scores)):
            raise LabelsFailed(cause)
        arrays = {name: value for name, value in info.items() if _is_column(name, value)}
        shown = _as_containers(observation), jnp.reshape(reward, ()), terminated, truncated
        # A finished episode stays at its last but one state, from which a step is always valid.
        return _firmly_typed(_where(ended, state, after)), (
            *shown,
            arrays | labels,
        )

    def _labels_of(self, state: Any) -> Info:
        return self._labels(state, self._params) if self._labels else {}


def _where(condition: jax.Array, tree: Any, other: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), tree, other)


def _firmly_typed(state: Any) -> Any:
    """The state without weak types, which would make JAX compile the first step apart."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)


def _is_column(name: str, value: Any) -> bool:
    """Whether an entry of a step's `info` is plain numbers, and no copy of the observation."""
    dtype = getattr(value, "dtype", type(value))
    is_number = dtype in (bool, int, float) or isinstance(dtype, np.dtype)
    return is_number and name != "final_observation"


def _as_containers(observation: Any) -> Observation:
    """The observation with each dataclass as a dict of the fields that are not None."""
    if dataclasses.is_dataclass(observation):
        observation = {k: value for k, value in vars(observation).items() if value is not None}
    if isinstance(observation, Mapping):
        return {key: _as_containers(value) for key, value in observation.items()}
    if isinstance(observation, tuple | list):
        return tuple(map(_as_containers, observation))
    return observation


def _space_of(example: Any, declared: Any) -> Space:
    """The Gymnasium space of an observation like this one. JAX suites seldom check the spaces that
    they declare, so those give only bounds and categories, where their shapes are right."""
    inner = getattr(declared, "spaces", None)
    if isinstance(example, dict):
        parts = inner if isinstance(inner, Mapping) else {}
        return spaces.Dict({key: _space_of(part, parts.get(key)) for key, part in example.items()})
    if isinstance(example, tuple):
        each = inner if isinstance(inner, Sequence) else [None] * len(example)
        return spaces.Tuple(map(_space_of, example, each))
    if example.dtype == bool:
        return spaces.Box(0, 1, example.shape, np.bool_)
    is_whole = np.issubdtype(example.dtype, np.integer)
    if hasattr(declared, "n") and is_whole and not example.shape:
        return spaces.Discrete(int(declared.n))
    limits = np.iinfo(example.dtype) if is_whole else None
    bounds = (limits.min, limits.max) if limits else (-np.inf, np.inf)
    if hasattr(declared, "low") and np.array_equal(declared.shape, example.shape):
        bounds = tuple(np.clip(np.asarray(end), *bounds) for end in (declared.low, declared.high))
    low, high = (np.broadcast_to(end, example.shape).astype(example.dtype) for end in bounds)
    return spaces.Box(low, high, dtype=example.dtype)


def _action_space(declared: Any) -> Space:
    if hasattr(declared, "n"):
        return spaces.Discrete(int(declared.n))
    if hasattr(declared, "nvec"):
        return spaces.MultiDiscrete(np.asarray(declared.nvec))
    if not hasattr(declared, "low"):
        raise LesionError(f"the actions are a {type(declared).__name__}, not Discrete or a Box.")
    return _space_of(jax.ShapeDtypeStruct(np.empty(declared.shape).shape, np.float32), declared)
