"""Plays episodes only to see how a task's rewards respond to actions. Nothing learns from them."""

from collections.abc import Sequence

import numpy as np

from lesion.agents.hooks import TRANSITION, Hook
from lesion.rollout.runner import Runner, Schedule, Transition
from lesion.rollout.trace import ForcedActions, Trace, widen

FEWEST_EPISODES = 16


def play_for_rewards(
    runner: Runner,
    schedule: Schedule,
    hooks: Sequence[Hook] = (),
    forced: ForcedActions | None = None,
) -> tuple[np.ndarray, Trace]:
    """Plays the schedule. Returns the rewards [episode, time], with 0 after an episode's end, and
    the trace."""
    paid: list[tuple[np.ndarray, int, np.ndarray]] = []

    def keep(transition: Transition, episodes: np.ndarray, step: int) -> None:
        context, _, _, outcome = transition
        paid.append((episodes, step, np.where(context.active, outcome.reward, 0)))

    trace = runner.play(schedule, [*hooks, Hook.always(TRANSITION, keep)], forced)
    rewards = np.zeros(trace.mask.shape)
    for episodes, step, reward in paid:
        rewards[episodes, step] = reward
    return rewards, trace


def padded_difference(after: np.ndarray, before: np.ndarray) -> np.ndarray:
    """`after` − `before`, for two tables [episode, time]. The shorter is padded with 0."""
    steps = max(after.shape[1], before.shape[1])
    return widen(after, steps, 0) - widen(before, steps, 0)
