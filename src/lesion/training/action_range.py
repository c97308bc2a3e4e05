"""Finds how large useful actions are, which may be far from what a Box's bounds suggest.

The same episodes are played twice: with a constant action, and with noise around it. The *gain* of
the noise is its extra reward, summed over the steps at which it does better. Narrow noise gains
little and wide noise only loses, so the gain peaks at the size of useful actions.

Sizes are *radii* in a policy's units, where 1 is the whole Box, or ±1 if it has no bounds.
"""

from functools import cached_property

import numpy as np

from lesion import chance
from lesion.agents.config import ActionRange
from lesion.agents.hooks import POLICY, Hook
from lesion.rollout.runner import Runner, Schedule
from lesion.training.trials import FEWEST_EPISODES, padded_difference, play_for_rewards

_RADII_UP_TO_1 = [1 / 3**power for power in range(14)]
_RADII_ABOVE_1 = [3.0**power for power in range(1, 14)]
_NOISE = 0.6  # its standard deviation in radii, as an untrained network's is
_MOST_EPISODES, _FEWEST_KICKED_EPISODES = 256, 64
# A kick is noise at one step only.
_STEPS_WITH_NOISE, _STEPS_WITH_KICKS = 512, 8192  # about how many steps one play takes
_FEWEST_GAINING_EPISODES = 6  # fewer may be luck
_FAIR_GAIN, _GOOD_GAIN = 0.6, 0.8  # shares of the best gain
_MOST_SINGLE_DIMENSIONS = 16


class RangeSearch:
    """Searches for a task's useful range of actions, on the first of these `seeds`. The `runner` is
    greedy, and its agent gives logits."""

    def __init__(self, runner: Runner, seeds: range) -> None:
        self._runner, self._seeds = runner, seeds
        self.steps = 0
        """The number of steps that it has played."""

    @cached_property
    def useful_range(self) -> ActionRange | None:
        """The range of useful actions; None if the whole Box will do, or no noise gains
        anything."""
        actions = self._runner.task.actions
        if actions.counts:
            return None
        centre, length = self._best_constant_action()
        episodes = np.clip(_STEPS_WITH_NOISE // length, FEWEST_EPISODES, _MOST_EPISODES)
        trial = _NoiseTrial(self, centre, episodes, kicks=False)
        shared = _shared_radius(trial) or 1
        if shared < 1 and length > 1:
            # Noise at every step adds up, and topples what strong actions could balance. A single
            # kick does not, but takes more episodes, and may miss the one step that counts.
            episodes = np.clip(_STEPS_WITH_KICKS // length, _FEWEST_KICKED_EPISODES, _MOST_EPISODES)
            kicked = _NoiseTrial(self, centre, episodes, kicks=True)
            if radius := _shared_radius(kicked):
                trial, shared = kicked, radius

        # The shared radius suits the dimension that needs the finest actions. Others may need more.
        radii = np.full(actions.size, shared, float)
        for group in _dimension_groups(actions.widths):
            bounded = bool(np.isfinite(actions.widths[group]).all())
            if not bounded or (shared < 1 and not group.all()):
                radii[group] = _widened_radius(trial, group, shared, bounded)
        return None if (radii == 1).all() else ActionRange(centre.tolist(), radii.tolist())

    def _best_constant_action(self) -> tuple[np.ndarray, int]:
        """The Box's centre or 0, whichever earns more; and the mean length of its episodes."""
        actions = self._runner.task.actions
        zero = actions.for_network(np.zeros((1, actions.size)))[0]
        centres = [np.zeros(actions.size)]
        if zero.any() and (abs(zero) <= 1).all():  # as in a Box from 0 to 100
            centres.append(zero)
        plays = [(centre, *self.play(centre, FEWEST_EPISODES)) for centre in centres]
        centre, _, lengths = max(plays, key=lambda played: played[1].sum())
        return centre, round(lengths.mean())

    def play(
        self,
        centre: np.ndarray,
        episodes: int,
        radii: np.ndarray | float = 0,
        kick_steps: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rewards [episode, time] and the lengths, with noise at every step, or only at each
        episode's one of `kick_steps`. All radii get the same random draws."""

        def act(logits: np.ndarray, rows: np.ndarray, step: int) -> np.ndarray:
            noise = chance.normal("range", rows[:, None], step, np.arange(len(centre)))
            if kick_steps is not None:
                noise[kick_steps[rows] != step] = 0
            logits[:, : len(centre)] = centre + _NOISE * radii * noise
            return logits

        schedule = Schedule.balanced(self._runner.task, self._seeds[:episodes])
        rewards, trace = play_for_rewards(
            self._runner, schedule, [Hook(POLICY, lambda now: now.active, act)]
        )
        self.steps += int(trace.length.sum())
        return rewards, trace.length


class _NoiseTrial:
    """Compares noise with the constant action `centre`. A *kick* is noise at one step only."""

    def __init__(self, search: RangeSearch, centre: np.ndarray, episodes: int, kicks: bool) -> None:
        self._search, self._centre, self._episodes = search, centre, episodes
        self._constant_rewards, lengths = search.play(centre, episodes)
        draws = chance.uniform("kick", np.arange(len(lengths)))
        self._kick_steps = (draws * lengths).astype(int) if kicks else None

    def extra_rewards(self, radii: np.ndarray | float) -> np.ndarray:
        """[episode, time]: what noise of these radii earns beyond the constant action."""
        rewards, _ = self._search.play(self._centre, self._episodes, radii, self._kick_steps)
        return padded_difference(rewards, self._constant_rewards)


def _gain(extra_rewards: np.ndarray) -> float:
    """The sum of the extra rewards that are positive, or 0 if too few episodes have any."""
    by_episode = extra_rewards.clip(min=0).sum(axis=1)
    return by_episode.sum() if np.count_nonzero(by_episode) >= _FEWEST_GAINING_EPISODES else 0


def _shared_radius(trial: _NoiseTrial) -> float | None:
    """One radius for all dimensions, or None if none gains.

    It is 1 if the whole Box will do. Otherwise it is the smallest that gains nearly the most, since
    a policy widens its actions more easily than it finds fine ones.
    """
    extra: dict[float, np.ndarray] = {}
    gains: dict[float, float] = {}
    for radius in _RADII_UP_TO_1:
        extra[radius] = trial.extra_rewards(radius)
        gains[radius] = _gain(extra[radius])
        if gains[radius] < max(gains.values()) / 2:  # past the peak
            break
    best = max(gains.values())
    if not best:
        return None
    if gains[1] >= _FAIR_GAIN * best and not _is_clipped(extra[1], extra[1 / 3]):
        return 1
    return min(radius for radius, gain in gains.items() if gain >= _GOOD_GAIN * best)


def _is_clipped(wide: np.ndarray, narrow: np.ndarray) -> bool:
    """Whether the task itself clips actions: in most episodes, the first extra reward of wide
    noise is then the same as that of narrow noise."""
    episodes = np.flatnonzero(wide.any(axis=1))
    first = episodes, (wide[episodes] != 0).argmax(axis=1)
    same = padded_difference(wide, narrow)[first] == 0
    return bool(2 * same.sum() > len(episodes))


def _dimension_groups(widths: np.ndarray) -> list[np.ndarray]:
    """Masks of the dimensions that are widened together. Each group costs plays of its own, so a
    Box of many dimensions has one for all whose bounds are about equally wide."""
    if len(widths) <= _MOST_SINGLE_DIMENSIONS:
        return list(np.eye(len(widths), dtype=bool))
    magnitudes = np.log2(widths).round()
    return [magnitudes == magnitude for magnitude in np.unique(magnitudes)]


def _widened_radius(trial: _NoiseTrial, group: np.ndarray, start: float, bounded: bool) -> float:
    """Returns the radius for the dimensions in `group`: `start`, tripled for as long as noise in
    them alone gains clearly more."""
    best_radius, best_gain = start, _gain(trial.extra_rewards(start * group))
    for radius in sorted(size for size in _RADII_UP_TO_1 + _RADII_ABOVE_1 if size > start):
        if radius > 1 and (bounded or not best_gain):  # huge actions can break a simulator
            break
        gain = _gain(trial.extra_rewards(radius * group))
        if _GOOD_GAIN * gain > best_gain:
            best_radius, best_gain = radius, gain
        elif best_gain:
            break
    return best_radius
