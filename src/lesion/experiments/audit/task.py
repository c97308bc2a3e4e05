"""Audits a task: its trivial baseline, its repeated episodes, and pictures of it."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from lesion import chance
from lesion.agents.random_policy import UniformPolicy
from lesion.errors import LesionError
from lesion.experiments.audit.leaks import find_leak
from lesion.experiments.episodes import EpisodeSet
from lesion.experiments.lab import Lab
from lesion.experiments.replay.rendering import open_for_viewing, render
from lesion.results.records import Baseline, Picture, TaskAudit
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.selector import ActionSelector
from lesion.rollout.trace import NEVER, Trace
from lesion.study.task import TaskSettings
from lesion.tasks.actions import Actions
from lesion.tasks.base import BatchedTask

_MOST_ACTIONS = 8
_TRIAL_EPISODES, _TEST_EPISODES = (4, 16), 400
# These bound the scan of the train range to a few seconds; a Gymnasium task steps one by one.
_BATCH_STEPS, _GYMNASIUM_STEPS = 1000, 200
_FIRST_STEPS = 200


def audit_task(variant: str, lab: Lab, trainer: Runner, test: range, train: range) -> TaskAudit:
    """`lab` holds the random policy, and `trainer` holds it on the task as it is in training."""
    control = lab.test.control
    audit = TaskAudit(
        variant=variant,
        cues=[str(cue) for cue in lab.task.cues],
        random=control.scores(),
        random_half_width=_scores(control)["return"].half_width,
        trivial=_trivial_baseline(lab.validation, lab.test),
        leak=find_leak(lab.validation, lab.test),
    )
    return audit.model_copy(update=_overlap(lab.test.runner, trainer, test, train))


def _trivial_baseline(validation: EpisodeSet, test: EpisodeSet) -> dict[str, Baseline]:
    """The best of the random policy, one that takes a single action throughout (for a Box, its
    centre), and one that ignores the cue."""
    task = test.runner.task
    found = {metric: [one] for metric, one in _scores(test.control).items()}
    found["success"].append(Baseline(value=task.trivial_success(test.schedule.seeds), half_width=0))
    count = int(np.clip(len(test.schedule) // 16, *_TRIAL_EPISODES))
    tried = {}
    for action in range(min(_MOST_ACTIONS, max(task.actions.counts, default=1))):
        with suppress(LesionError):  # it may drive the task to infinity, and then is no rival
            tried[action] = _scores(_constant(validation, action, count))
    played = {}
    for metric, scores in found.items():
        best = max(tried, key=lambda action: tried[action][metric].value, default=None)
        if best is not None and tried[best][metric].value > scores[0].value:
            with suppress(LesionError):
                if best not in played:
                    played[best] = _scores(_constant(test, best, _TEST_EPISODES))
                scores.append(played[best][metric])
    return {metric: max(scores, key=lambda one: one.value) for metric, scores in found.items()}


def _constant(split: EpisodeSet, action: int, count: int) -> Trace:
    agent = UniformPolicy(split.runner.task, action)
    runner = replace(split.runner, agent=agent, selector=ActionSelector())
    return runner.play(split.schedule.take(np.arange(min(count, len(split.schedule)))))


def _scores(trace: Trace) -> dict[str, Baseline]:
    success = np.zeros(len(trace.seeds)) if trace.success is None else trace.success
    return {
        metric: Baseline(value=one.mean(), half_width=1.96 * one.std() / len(one) ** 0.5)
        for metric, one in (("success", success), ("return", trace.returns))
    }


@dataclass(frozen=True)
class _SameDraws(ActionSelector):
    def actions(
        self, space: Actions, logits: np.ndarray, mask: np.ndarray, seeds: np.ndarray, step: int
    ) -> np.ndarray:
        return super().actions(space, logits, mask, np.zeros_like(seeds), step)


def _overlap(
    test_runner: Runner, train_runner: Runner, test: range, train: range
) -> dict[str, int]:
    """Disjoint seeds do not make episodes differ: a small task repeats itself. Two episodes count
    as the same if one fixed sequence of choices shows the same observations in both."""
    views = _views(test_runner, test)
    seen: set[int] = set()
    scanned = steps = shared = 0
    most = _BATCH_STEPS if isinstance(train_runner.task, BatchedTask) else _GYMNASIUM_STEPS
    while scanned < len(train) and steps < most:
        found = _views(train_runner, train[scanned : scanned + train_runner.task.batch_size])
        shared = shared or min(views.shape[1], found.shape[1])  # the time limits may differ
        seen.update(_identities(found[:, :shared]))
        scanned, steps = scanned + len(found), steps + found.shape[1]
    return {
        "test_episodes": len(views),
        "distinct": len(set(_identities(views))),
        "in_training": sum(identity in seen for identity in _identities(views[:, :shared])),
        "train_seeds_scanned": scanned,
    }


def _views(runner: Runner, seeds: range) -> np.ndarray:
    steps = min(runner.max_steps, _FIRST_STEPS)
    fixed = replace(runner, selector=_SameDraws(sampled=True), max_steps=steps)
    return fixed.play(Schedule.balanced(runner.task, seeds)).views


def distinct_episodes(trace: Trace) -> int:
    """How many differ in what was seen, done or earned."""
    parts = (_identities(trace.views), _identities(trace.actions + 1), trace.returns.tolist())
    return len(set(zip(*parts, strict=True)))


def _identities(views: np.ndarray) -> list[int]:
    return (chance.bits(views, np.arange(views.shape[1])) * (views != 0)).sum(axis=1).tolist()


def save_pictures(
    settings: TaskSettings, split: EpisodeSet, folder: Path, variant: str = ""
) -> list[Picture]:
    """The start, middle and decision of a random policy's episode; none if nothing renders."""
    control = split.control
    decided = control.decision != NEVER
    row = int(np.where(decided, control.decision, np.inf).argmin())
    last = int(control.decision[row] if decided[row] else control.length[row] - 1)
    cue, pictures = split.schedule.cues[row], list[Picture]()
    with open_for_viewing(settings) as env:
        if env is None:
            return []
        env.reset(seed=int(control.seeds[row]), options=None if cue is None else {"cue": cue})
        for step in range(last + 1):
            if step in (0, last // 2, last):
                frame = render(env)
                if frame is None:
                    return []
                Image.fromarray(frame).save(folder / (file := f"{variant}step-{step}.png"))
                decision = bool(decided[row]) and step == last
                pictures.append(Picture(file=file, step=step, decision=decision, variant=variant))
            env.step(split.runner.task.actions.for_env(control.moves[row, step]))
    return pictures
