"""Trains recipes side by side, in rounds, and drops those that fall behind on validation seeds.

A recipe is a named set of training settings, and this contest among them is a race.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress

from lesion.rollout.runner import Schedule
from lesion.rollout.selector import ActionSelector, NotFinite
from lesion.training.run import Run
from lesion.training.tuning import RACE_EPISODES, Race, RoundScore, contenders, rounds


def race(runs: Mapping[str, Run], allowance: int, report: Callable[[str], None]) -> Race:
    """Trains each recipe's run until it drops out, and returns its score in each round. `allowance`
    is the steps of a full run."""
    scores: Race = {name: [] for name in runs}
    for done, steps in enumerate(rounds(allowance)):
        for name in contenders(scores, done):
            report(f"racing the recipe {name} to {steps:,} steps")
            scores[name].append(_train_round(runs[name], steps))
    return scores


def _train_round(run: Run, steps: int) -> RoundScore:
    """Trains the run up to `steps` steps, and scores it. Actions are sampled, since this early a
    greedy policy's score leaps about."""
    with suppress(NotFinite):
        while run.progress.steps < steps:
            run.update()
        runner = run.config.runner(run.agent, ActionSelector(sampled=True, key=("race",)))
        schedule = Schedule.balanced(runner.task, run.config.validation[:RACE_EPISODES])
        returns = runner.play(schedule).returns
        error = returns.std() / max(1, len(returns) - 1) ** 0.5
        return RoundScore(steps=run.progress.steps, mean=returns.mean(), error=error)
    return RoundScore(steps=run.progress.steps, mean=None)
