"""Atari games under Stable-Baselines3's wrappers, played and scored as that library reports them.

For training's sake the wrappers clip rewards and end an episode at each lost life. The library's
scores come from a Monitor beneath them, and so are those of whole games.
"""

from math import ceil
from typing import Any

import gymnasium

from lesion.tasks.base import Env, Info
from lesion.tasks.instances import layers, wrapper_names

RESTART = "lesion_restart"
"""A key of `info`: the agent begins afresh here, as it would at a reset."""
_FOR_TRAINING = {"EpisodicLifeEnv", "ClipRewardEnv"}
_FRAME_SKIPS = ("_frameskip", "_skip", "frame_skip")  # ALE's, Stable-Baselines3's, Gymnasium's
Step = tuple[Any, Any, bool, bool, Info]


def as_whole_games(env: Env) -> Env:
    """Wraps an Atari game that clips rewards or ends at a lost life in `WholeGame`. Any other
    environment is left as it is."""
    if hasattr(env.unwrapped, "ale") and _FOR_TRAINING & wrapper_names(env):
        return WholeGame(env)
    return env


def frame_limit(env: Env) -> int | None:
    """The number of steps after which the emulator ends an Atari game; None if there is no such
    limit."""
    ale: Any = getattr(env.unwrapped, "ale", None)
    if not hasattr(ale, "getInt"):
        return None
    steps = ale.getInt("max_num_frames_per_episode")
    for layer in layers(env):
        for name in _FRAME_SKIPS:
            skip = vars(layer).get(name)
            if isinstance(skip, int):
                steps /= skip
    return ceil(steps) or None


class _Scoreboard(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Counts the game's own points. It lies directly on the game, and so also sees the steps that
    the wrappers take in their resets."""

    points = 0.0
    game_over = False

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not self.game_over:
            self.points += float(reward)
        self.game_over = self.game_over or terminated or truncated
        return observation, reward, terminated, truncated, info


class WholeGame(gymnasium.Wrapper[Any, Any, Any, Any]):
    """A wrapper under which an episode lasts until the game is over, and its rewards are the game's
    points."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        innermost: Any = list(layers(env))[-2]
        if not isinstance(innermost, _Scoreboard):
            innermost.env = _Scoreboard(innermost.env)
        self._board: Any = list(layers(env))[-2]

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        for layer in layers(self.env):
            if "was_real_done" in vars(layer):  # else it would go on with the last game
                vars(layer)["was_real_done"] = True
        self._board.points, self._board.game_over = 0.0, False
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, {**info, RESTART: False}

    def step(self, action: Any) -> Step:
        observation, _, terminated, truncated, info = self.env.step(action)
        life_lost = terminated and not (truncated or self._board.game_over)
        if life_lost:
            observation = self.env.reset()[0]
            terminated = self._board.game_over
        points, self._board.points = self._board.points, 0.0
        return observation, points, terminated, truncated, {**info, RESTART: life_lost}
