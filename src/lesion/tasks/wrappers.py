"""Wrappers that turn other libraries' environments into Gymnasium's, for `task.wrappers`."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

import gymnasium
import numpy as np

from lesion.errors import LesionError, unknown
from lesion.parts import import_module, import_object
from lesion.tasks.base import Env, Info


def from_old_gym(env: Any) -> Env:
    """Shimmy's wrapper for an environment of the old `gym`. Since gym 0.26, `reset` takes a seed
    and `step` gives five values; an environment that was written before has a `seed` method."""
    shimmy = import_module("shimmy")
    layer = env
    while layer is not env.unwrapped:  # gym's checker of the first step fails under NumPy 2
        if "checked_step" in vars(layer):
            layer.checked_step = True
        layer = layer.env
    parameters = signature(env.unwrapped.reset).parameters
    if "seed" in parameters and "return_info" not in parameters:
        return shimmy.GymV26CompatibilityV0(env=env)
    if not hasattr(env.unwrapped, "seed"):  # it may draw from the global generators
        env.unwrapped.seed = lambda seed=None: None
    return shimmy.GymV21CompatibilityV0(env=env)


class OnePlayer(gymnasium.Env[Any, Any]):
    """A PettingZoo game as one `player` meets it, by default the first.

    The other players take random legal actions, unless `others` names a `module:function` of
    (player, observation, generator) that returns their action.
    """

    def __init__(self, game: Any, player: str | None = None, others: str | None = None) -> None:
        if not hasattr(game, "last"):
            game = import_object("pettingzoo.utils:parallel_to_aec")(game)
        if player is not None and player not in game.possible_agents:
            raise LesionError(unknown("player", player, game.possible_agents))
        self._game = game
        self._player = game.possible_agents[0] if player is None else player
        self._others: Callable[..., Any] = import_object(others) if others else self._at_random
        self.observation_space = game.observation_space(self._player)
        self.action_space = game.action_space(self._player)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        # The game's generator has the same seed, and the other players must not repeat its draws.
        self.np_random = np.random.default_rng(None if seed is None else [seed, 1])
        self._game.reset(seed=seed, options=options)
        observation, _, _, _, info = self._next_turn()
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        self._game.step(action)
        return self._next_turn()

    def close(self) -> None:
        self._game.close()

    def _next_turn(self) -> tuple[Any, float, bool, bool, Info]:
        """Lets the others move, and returns what the player has met and earned since its move."""
        while self._game.agent_selection != self._player:
            observation, _, terminated, truncated, _ = self._game.last()
            if terminated or truncated:
                self._game.step(None)
            else:
                player = self._game.agent_selection
                self._game.step(self._others(player, observation, self.np_random))
        observation, reward, terminated, truncated, info = self._game.last()
        mask = self._mask(self._player, observation)
        info = dict(info) if mask is None else {**info, "action_mask": mask}
        return observation, float(reward), terminated, truncated, info

    def _at_random(self, player: str, observation: Any, generator: np.random.Generator) -> Any:
        space, mask = self._game.action_space(player), self._mask(player, observation)
        space.seed(int(generator.integers(2**31)))
        return space.sample(None if mask is None else np.asarray(mask, np.int8))

    def _mask(self, player: str, observation: Any) -> Any:
        """The legal actions, which a game puts into the observation or into `info`; or None."""
        if isinstance(observation, Mapping) and "action_mask" in observation:
            return observation["action_mask"]
        return self._game.infos[player].get("action_mask")
