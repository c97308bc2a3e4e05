"""Finds the part of a Box in which actions are useful, which may be far less than all of it.

Noise around a constant action is set against that action, on the same episodes. Its *gain* is the
reward of the steps at which it does better. Noise that is too narrow gains little, and noise that
is too wide only loses, so the gain peaks at the size of useful actions.
"""

from functools import cached_property

import numpy as np

from lesion import chance
from lesion.agents.config import ActionRange
from lesion.agents.hooks import POLICY, Hook
from lesion.rollout.runner import Runner, Schedule
from lesion.training.trials import FEWEST_EPISODES, change, play

_SHARES = [1 / 3**power for power in range(14)]
_NOISE = 0.6  # of a range's radius, as an untrained network's is
_MOST_EPISODES, _FEWEST_KICKS = 256, 64
_NOISY_STEPS, _KICKED_STEPS = 512, 8192  # that a trial aims for
_FEWEST_GAINS = 6  # episodes; fewer may be luck
_FAIR_GAIN, _GOOD_GAIN = 0.6, 0.8  # shares of the best gain


class RangeSearch:
    """Plays on the first of these `seeds`. The `runner` is greedy, and its agent gives logits."""

    def __init__(self, runner: Runner, seeds: range) -> None:
        self._runner, self._seeds = runner, seeds
        self.steps = 0
        """All that it has played."""

    @cached_property
    def useful_range(self) -> ActionRange | None:
        """None where that is the whole Box, or nothing tells."""
        if self._runner.task.actions.counts:
            return None
        origin, length = self._origin()
        episodes = np.clip(_NOISY_STEPS // length, FEWEST_EPISODES, _MOST_EPISODES)
        share = self._useful_share(origin, episodes, kicks=False) or 1
        if share < 1 and length > 1:
            # Noise at every step adds up, and topples what strong actions could balance. A single
            # kick does not, but takes more episodes, and may miss the one step that counts.
            episodes = np.clip(_KICKED_STEPS // length, _FEWEST_KICKS, _MOST_EPISODES)
            share = self._useful_share(origin, episodes, kicks=True) or share
        return ActionRange(origin.tolist(), share) if share < 1 else None

    def _origin(self) -> tuple[np.ndarray, int]:
        """The better constant action, of the Box's centre and 0; and its episodes' mean length."""
        actions = self._runner.task.actions
        zero = actions.for_network(np.zeros((1, actions.size)))[0]
        origins = [np.zeros(actions.size)]
        if zero.any() and (abs(zero) <= 1).all():  # as in a Box from 0 to 100
            origins.append(zero)
        plays = [(origin, *self._play(origin, FEWEST_EPISODES)) for origin in origins]
        origin, _, lengths = max(plays, key=lambda one: one[1].sum())
        return origin, round(lengths.mean())

    def _useful_share(self, origin: np.ndarray, episodes: int, kicks: bool) -> float | None:
        """1 if the whole Box will do. Else the narrowest that gains nearly the most, since a policy
        widens its actions more easily than it finds fine ones. None if none gains."""
        constant, lengths = self._play(origin, episodes)
        at = (chance.uniform("kick", np.arange(len(lengths))) * lengths).astype(int)
        effects: dict[float, np.ndarray] = {}
        gains: dict[float, float] = {}
        for share in _SHARES:
            rewards, _ = self._play(origin, episodes, share, at if kicks else None)
            effects[share] = change(rewards, constant)
            gained = effects[share].clip(min=0).sum(axis=1)
            gains[share] = gained.sum() if np.count_nonzero(gained) >= _FEWEST_GAINS else 0
            if gains[share] < max(gains.values()) / 2:  # past the peak
                break
        if not (best := max(gains.values())):
            return None
        if gains[1] >= _FAIR_GAIN * best and not _is_clipped(effects[1], effects[1 / 3]):
            return 1
        return min(share for share, gain in gains.items() if gain >= _GOOD_GAIN * best)

    def _play(
        self, origin: np.ndarray, episodes: int, share: float = 0, at: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rewards and lengths, with noise in that share of the Box: at every step, or `at` one of
        each episode. All shares get the same draws."""

        def act(logits: np.ndarray, rows: np.ndarray, step: int) -> np.ndarray:
            noise = chance.normal("range", rows[:, None], step, np.arange(len(origin)))
            if at is not None:
                noise[at[rows] != step] = 0
            logits[:, : len(origin)] = origin + _NOISE * share * noise
            return logits

        schedule = Schedule.balanced(self._runner.task, self._seeds[:episodes])
        rewards, trace = play(self._runner, schedule, [Hook(POLICY, lambda now: now.active, act)])
        self.steps += int(trace.length.sum())
        return rewards, trace.length


def _is_clipped(effect: np.ndarray, narrower: np.ndarray) -> bool:
    """Whether narrower noise has the same first effect on the reward, in most episodes."""
    episodes = np.flatnonzero(effect.any(axis=1))
    first = episodes, (effect[episodes] != 0).argmax(axis=1)
    same = change(effect, narrower)[first] == 0
    return bool(2 * same.sum() > len(episodes))
