"""Finds the recipes (sets of training settings) whose discount γ is too low for delayed rewards.

A race compares recipes early in training, when a low γ is ahead because it learns immediate rewards
faster. So the delays are measured on the task: episodes are played again with random actions up to
some step, the cut, and the same actions after it. A reward that then differs is due to an action
before the cut.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from lesion import chance
from lesion.rollout.runner import Schedule
from lesion.rollout.selector import ActionSelector
from lesion.rollout.trace import ForcedActions
from lesion.study.training import Training
from lesion.training.run import Run
from lesion.training.trials import FEWEST_EPISODES, padded_difference, play_for_rewards
from lesion.training.tuning import Race, winner

_CUTS_PER_EPISODE = 6
_FIRST_REWARDS = 8  # only the first changed rewards count, as they are enough to learn from
_LEAST_CREDIT = 0.2  # a cut with less credit counts as missed
_MOST_MISSED = 0.25  # as a share of the cuts


@dataclass(frozen=True)
class _AfterCut:
    """What followed one cut, step by step."""

    changes: np.ndarray
    """How much the reward differed."""
    hidden: np.ndarray
    """Whether the observation was the same, so that no critic could see it coming."""

    def credit(self, settings: Training) -> float:
        """The share of those changes that reaches the advantage of the action before the cut."""
        weights = np.cumprod(settings.gamma * np.where(self.hidden, settings.gae_lambda, 1))
        first = np.flatnonzero(self.changes)[:_FIRST_REWARDS]
        return float(np.average(weights[first], weights=self.changes[first]))


def short_sighted(runs: Mapping[str, Run], race: Race) -> list[str]:
    """The recipes that miss too many delayed rewards in the play of the race's leader. Those
    with the highest γ are never among them."""
    settings = {name: run.config.settings for name, run in runs.items()}
    highest_gamma = max(recipe.gamma for recipe in settings.values())
    leader = winner(race)
    if settings[leader].gamma == highest_gamma or race[leader][-1].mean is None:
        return []
    cuts = _play_cuts(runs[leader])
    if not cuts:
        return []
    return [
        name
        for name, recipe in settings.items()
        if recipe.gamma < highest_gamma
        and np.mean([cut.credit(recipe) < _LEAST_CREDIT for cut in cuts]) > _MOST_MISSED
    ]


def _play_cuts(run: Run) -> list[_AfterCut]:
    """Plays a few of the run's episodes again, with random actions before a cut and the same ones
    after it. Returns what followed each cut after which some reward differed."""
    runner = replace(
        run.config.runner(run.agent, ActionSelector(sampled=True, key=("sight",))), detailed=True
    )
    schedule = Schedule.balanced(runner.task, run.config.train[:FEWEST_EPISODES])
    rewards, original = play_for_rewards(runner, schedule)

    rows = np.tile(np.arange(len(schedule)), _CUTS_PER_EPISODE)
    cuts = 1 + np.arange(len(rows)) * (original.length[rows] - 1) // len(rows)
    moves = original.moves[rows]
    actions = runner.task.actions
    early = np.arange(moves.shape[1]) < cuts[:, None]
    draws = chance.uniform("sight", np.arange(early.sum())[:, None], np.arange(actions.size))
    moves[early] = actions.pick(draws, None)
    forced = ForcedActions(moves, original.length[rows], legal_only=True)
    other_rewards, other = play_for_rewards(runner, schedule.take(rows), forced=forced)

    changes = abs(padded_difference(other_rewards, rewards[rows]))
    hidden = padded_difference(other.views, original.views[rows]) == 0
    reached = np.minimum(original.length[rows], other.length) >= cuts
    return [
        _AfterCut(changes[row, cut:], hidden[row, cut:])
        for row, cut in enumerate(cuts)
        if reached[row] and changes[row, cut:].any()
    ]
