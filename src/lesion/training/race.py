"""Trains recipes side by side, in rounds, and drops those that fall behind on validation seeds."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from lesion.rollout.runner import Schedule
from lesion.rollout.selector import ActionSelector, NotFinite
from lesion.training.run import Run
from lesion.training.tuning import RACE_EPISODES, Heat, Race, contenders, rounds


def race(runs: Mapping[str, Run], allowance: int, tell: Callable[[str], None]) -> Race:
    """Each recipe's rounds. `allowance` is the steps of a full run."""
    heats: Race = {name: [] for name in runs}
    for done, steps in enumerate(rounds(allowance)):
        for name in contenders(heats, done):
            tell(f"racing the recipe {name} to {steps:,} steps")
            heats[name].append(_heat(runs[name], steps))
    return heats


def _heat(run: Run, steps: int) -> Heat:
    """Actions are sampled: this early, a greedy policy's score leaps about."""
    with suppress(NotFinite):
        while run.progress.steps < steps:
            run.update()
        runner = run.config.runner(run.agent, ActionSelector(sampled=True, key=("race",)))
        schedule = Schedule.balanced(runner.task, run.config.validation[:RACE_EPISODES])
        returns = runner.play(schedule).returns
        error = returns.std() / max(1, len(returns) - 1) ** 0.5
        return Heat(steps=run.progress.steps, mean=returns.mean(), error=error)
    return Heat(steps=run.progress.steps, mean=None)
