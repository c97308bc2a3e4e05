"""Plays a task with a random policy, to find out what it uses and how long its episodes last."""

from lesion.agents.random_policy import UniformPolicy
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.selector import ActionSelector
from lesion.rollout.trace import Trace
from lesion.tasks.base import Task


def play_randomly(task: Task, seeds: range, max_steps: int, detailed: bool = True) -> Trace:
    """Plays an episode for each seed, one at a time. Only a `detailed` trace holds each step."""
    selector = ActionSelector(sampled=True)
    runner = Runner(task, UniformPolicy(task), max_steps, selector, detailed=detailed, singly=True)
    return runner.play(Schedule.balanced(task, seeds))
