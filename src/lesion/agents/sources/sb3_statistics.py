"""VecNormalize: its saved statistics, and the signs that a model was trained under it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from lesion.agents.sources.pickles import Untrusted, read_inert, read_trusted, rebuilt
from lesion.errors import LesionError
from lesion.tasks.spaces import Observation, Space

_VEC_NORMALIZE = "stable_baselines3.common.vec_env.vec_normalize:VecNormalize"
_CLIP = 10  # VecNormalize's default
_ROUNDING = 1e-4
"""Differences below this count as rounding errors."""
_DEGREES_OF_FREEDOM = 8  # of Student's t
_MOST_VALUES_IN_AN_EQUATION = 48


@dataclass(frozen=True)
class Statistics:
    """The part of a VecNormalize that scales observations, under the library's names."""

    observation_space: Space
    moments: dict[str, tuple[np.ndarray, np.ndarray]]
    """The mean and the variance of each key that is scaled; without a Dict, of the empty key."""
    clip_obs: float
    epsilon: float

    def normalize_obs(self, observation: Observation) -> Observation:
        if not isinstance(observation, dict):
            return self._scaled("", observation)
        return observation | {key: self._scaled(key, observation[key]) for key in self.moments}

    def _scaled(self, key: str, values: np.ndarray) -> np.ndarray:
        mean, variance = self.moments[key]
        scaled = (values - mean) / np.sqrt(variance + self.epsilon)
        return np.clip(scaled, -self.clip_obs, self.clip_obs).astype(np.float32)


def read_statistics(content: bytes, trust: bool) -> Statistics | None:
    """Reads a VecNormalize file. Returns None if it leaves observations alone, and with `trust`
    the saved object itself, which may be of a subclass."""
    try:
        if trust:
            saved = read_trusted(content)
            return saved if saved.norm_obs else None
        return _statistics(read_inert(content))
    except Untrusted as error:
        raise LesionError(f"the file of VecNormalize statistics {error}") from None
    except Exception as error:
        raise no_statistics(error) from None


def no_statistics(error: Exception) -> LesionError:
    """The error for a file that is damaged, or is of another task."""
    return LesionError(
        "the file given as normalize holds no VecNormalize statistics for these observations "
        f"({type(error).__name__}: {error}). Give the one that VecNormalize.save() wrote."
    )


def _statistics(saved: Any) -> Statistics | None:
    """The statistics in the inert stand-in of a pickled VecNormalize."""
    if f"{saved.module}:{saved.name}" != _VEC_NORMALIZE:
        raise Untrusted(type(saved))
    state = saved.state
    if not state["norm_obs"]:
        return None
    running = state["obs_rms"] if isinstance(state["obs_rms"], dict) else {"": state["obs_rms"]}
    keys = state.get("norm_obs_keys") or running
    moments = {key: (running[key].state["mean"], running[key].state["var"]) for key in keys}
    fields = state["observation_space"], moments, state["clip_obs"], state["epsilon"]
    return Statistics(*rebuilt(fields))


def cannot_be_observed(space: spaces.Box, values: np.ndarray) -> bool:
    """Whether `values` [environment, …] are of a type or a size that the space rules out."""
    if values.dtype.kind == "f" and space.dtype.kind != "f":
        return True
    return bool(((values < space.low - 1e-3) | (values > space.high + 1e-3)).any())


def looks_normalized(original: np.ndarray, last: np.ndarray, episodes: list[np.ndarray]) -> bool:
    """Whether `last` is better explained as `original` normalised than as what came after it.

    An off-policy model saves both, each [environment, value]. Under VecNormalize they are one
    observation, raw and scaled. Without it they are two in a row, with a step or a reset between
    them. `episodes`, each [step, value], are from random play, and show what those are like.
    """
    seen = np.concatenate(episodes)
    if np.abs(last).max() > _CLIP or (last == np.round(last)).all() or (last == original).all():
        return False
    keeps_equations = _keeps_equations(original, last, seen)
    if keeps_equations is not None:
        return not keeps_equations
    steps = np.concatenate([np.diff(episode, axis=0) for episode in episodes])
    starts = np.array([episode[0] for episode in episodes])
    scaled = np.clip((original - seen.mean(0)) / (seen.std(0) + _ROUNDING), -_CLIP, _CLIP)
    # A value that is always 0 stays 0 either way.
    informative = (original != 0) | (last != 0)

    def log_likelihood(expected: np.ndarray, spread: Any) -> np.ndarray:
        """The log-likelihood of `last` in each environment, under Student's t. Its tails allow for
        a trained agent that strays from random play."""
        spread = np.maximum(spread, _ROUNDING)
        surprise = (
            (_DEGREES_OF_FREEDOM + 1)
            / 2
            * np.log1p(((last - expected) / spread) ** 2 / _DEGREES_OF_FREEDOM)
        )
        return -(np.log(spread) + surprise).sum(axis=1, where=informative)

    after_step = log_likelihood(original, np.sqrt(np.square(steps).mean(0)))
    after_reset = log_likelihood(starts.mean(0), starts.std(0))
    # The statistics of training may be close to those of random play, or nothing like them.
    normalized = np.maximum(
        log_likelihood(scaled, 0.1 + 0.2 * np.abs(scaled)), log_likelihood(np.zeros(1), 1.0)
    )
    return bool(normalized.sum() > np.maximum(after_step, after_reset).sum())


def _keeps_equations(original: np.ndarray, last: np.ndarray, seen: np.ndarray) -> bool | None:
    """Whether `last` keeps the equations among squares that all other observations do, such as cos²
    + sin² = 1, which no scaling would. None if there are none."""
    known = np.unique(np.concatenate([seen, original]), axis=0)
    # Values that take few levels in random play would suggest equations that do not hold.
    varied = [len(np.unique(column)) > len(known) / 2 for column in known.T]
    if not 0 < sum(varied) <= min(_MOST_VALUES_IN_AN_EQUATION, len(known) / 4):
        return None

    def terms(values: np.ndarray) -> np.ndarray:
        relative = values[:, varied] / np.abs(known[:, varied]).max(0)
        return np.column_stack([np.ones(len(values)), relative**2])

    # An equation is a direction in which the terms of all known observations are zero.
    _, sizes, directions = np.linalg.svd(terms(known), full_matrices=False)
    equations = directions[sizes < _ROUNDING / 10]
    return bool(np.abs(terms(last) @ equations.T).max() < _ROUNDING) if len(equations) else None
