"""The task's trivial baseline: the best that a policy scores without having learned anything."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from lesion.agents.indifferent import Indifferent
from lesion.errors import LesionError
from lesion.experiments.bench import Bench
from lesion.rollout.choice import Choice
from lesion.rollout.trace import Trace

_MOST_ACTIONS = 8
_TRIAL_EPISODES, _TEST_EPISODES = (4, 16), 400


def trivial_baseline(validation: Bench, test: Bench) -> dict[str, dict[str, float]]:
    """For success and return: the `value` and its 95% `reach`. The benches' policy is random.

    Its rivals take one action throughout (for a Box, its centre), or ignore the cue.
    """
    task = test.player.task
    found = {metric: [one] for metric, one in _scores(test.control).items()}
    found["success"].append({"value": task.trivial_success(test.schedule.seeds), "reach": 0.0})
    count = int(np.clip(len(test.schedule) // 16, *_TRIAL_EPISODES))
    tried = {}
    for action in range(min(_MOST_ACTIONS, max(task.actions.counts, default=1))):
        with suppress(LesionError):  # it may drive the task to infinity, and then is no rival
            tried[action] = _scores(_constant(validation, action, count))
    played = {}
    for metric, scores in found.items():
        best = max(tried, key=lambda action: tried[action][metric]["value"], default=None)
        if best is not None and tried[best][metric]["value"] > scores[0]["value"]:
            with suppress(LesionError):
                if best not in played:
                    played[best] = _scores(_constant(test, best, _TEST_EPISODES))
                scores.append(played[best][metric])
    return {metric: max(scores, key=lambda one: one["value"]) for metric, scores in found.items()}


def _constant(bench: Bench, action: int, count: int) -> Trace:
    player = replace(bench.player, agent=Indifferent(bench.player.task, action), choice=Choice())
    return player.play(bench.schedule.take(np.arange(min(count, len(bench.schedule)))))


def _scores(trace: Trace) -> dict[str, dict[str, float]]:
    success = np.zeros(len(trace.seeds)) if trace.success is None else trace.success
    return {
        metric: {"value": float(one.mean()), "reach": float(1.96 * one.std() / len(one) ** 0.5)}
        for metric, one in (("success", success), ("return", trace.returns))
    }
