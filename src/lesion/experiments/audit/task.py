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

_MOST_ACTIONS = 8  # how many actions are tried as a constant policy
_TRIAL_EPISODES = (4, 16)  # the fewest and the most on which each constant action is tried
_TEST_EPISODES = 400  # on which the best constant action is scored
# These bound the scan of the train range to a few seconds; a Gymnasium task steps one by one.
_BATCH_STEPS, _GYMNASIUM_STEPS = 1000, 200
_FIRST_STEPS = 200  # episodes are compared over this many steps at most


def audit_task(variant: str, lab: Lab, trainer: Runner, test: range, train: range) -> TaskAudit:
    """Audits one variant of the task. `lab` holds the random policy, and `trainer` holds it on
    the task as it is in training. `test` and `train` are seeds."""
    control = lab.test.control
    audit = TaskAudit(
        variant=variant,
        cues=[str(cue) for cue in lab.task.cues],
        random=control.scores(),
        random_half_width=_scores(control)["return"].half_width,
        trivial=trivial_baseline(lab.validation, lab.test),
        leak=find_leak(lab.validation, lab.test),
    )
    return audit.model_copy(update=_overlap(lab.test.runner, trainer, test, train))


def trivial_baseline(validation: EpisodeSet, test: EpisodeSet) -> dict[str, Baseline]:
    """Returns, for success and for return, the best score of the random policy, one that takes a
    single action throughout (for a Box, its centre), and one that ignores the cue."""
    task = test.runner.task
    random = _scores(test.control)
    rivals = {metric: [score] for metric, score in random.items()}
    ignoring_cue = Baseline(value=task.trivial_success(test.schedule.seeds), half_width=0)
    rivals["success"].append(ignoring_cue)
    count = int(np.clip(len(test.schedule) // 16, *_TRIAL_EPISODES))
    in_validation = {}
    for action in range(min(_MOST_ACTIONS, max(task.actions.counts, default=1))):
        with suppress(LesionError):  # it may drive the task to infinity, and then is no rival
            in_validation[action] = _scores(_play_constant(validation, action, count))
    in_test = {}
    for metric in rivals:
        values = {action: scores[metric].value for action, scores in in_validation.items()}
        best = max(values, key=lambda action: values[action], default=None)
        if best is not None and values[best] > random[metric].value:
            with suppress(LesionError):
                if best not in in_test:
                    in_test[best] = _scores(_play_constant(test, best, _TEST_EPISODES))
                rivals[metric].append(in_test[best][metric])
    return {metric: max(scores, key=lambda score: score.value) for metric, scores in rivals.items()}


def _play_constant(split: EpisodeSet, action: int, count: int) -> Trace:
    """Plays the split's first `count` episodes with one action throughout."""
    agent = UniformPolicy(split.runner.task, action)
    runner = replace(split.runner, agent=agent, selector=ActionSelector())
    return runner.play(split.first_episodes(count).schedule)


def _scores(trace: Trace) -> dict[str, Baseline]:
    """Returns the mean success and return, with the half-widths of their 95% intervals."""
    success = np.zeros(len(trace.seeds)) if trace.success is None else trace.success
    return {
        metric: Baseline(value=values.mean(), half_width=1.96 * values.std() / len(values) ** 0.5)
        for metric, values in (("success", success), ("return", trace.returns))
    }


@dataclass(frozen=True)
class _SameDraws(ActionSelector):
    """Samples with the same random numbers in every episode."""

    def actions(
        self, space: Actions, logits: np.ndarray, mask: np.ndarray, seeds: np.ndarray, step: int
    ) -> np.ndarray:
        return super().actions(space, logits, mask, np.zeros_like(seeds), step)


def _overlap(
    test_runner: Runner, train_runner: Runner, test: range, train: range
) -> dict[str, int]:
    """Counts the distinct test episodes, and those that also occur among the first train seeds.

    Disjoint seeds do not make episodes differ: a small task repeats itself. Two episodes count as
    the same if one fixed sequence of choices shows the same observations in both.
    """
    views = _views(test_runner, test)
    in_training: set[int] = set()
    scanned = steps = common_steps = 0
    most_steps = _BATCH_STEPS if isinstance(train_runner.task, BatchedTask) else _GYMNASIUM_STEPS
    while scanned < len(train) and steps < most_steps:
        batch = _views(train_runner, train[scanned : scanned + train_runner.task.batch_size])
        if not common_steps:  # the time limits may differ
            common_steps = min(views.shape[1], batch.shape[1])
        in_training.update(_row_hashes(batch[:, :common_steps]))
        scanned += len(batch)
        steps += batch.shape[1]
    return {
        "test_episodes": len(views),
        "distinct": len(set(_row_hashes(views))),
        "in_training": sum(row in in_training for row in _row_hashes(views[:, :common_steps])),
        "train_seeds_scanned": scanned,
    }


def _views(runner: Runner, seeds: range) -> np.ndarray:
    """Returns checksums of the observations [episode, step] under one sequence of choices."""
    steps = min(runner.max_steps, _FIRST_STEPS)
    fixed = replace(runner, selector=_SameDraws(sampled=True), max_steps=steps)
    return fixed.play(Schedule.balanced(runner.task, seeds)).views


def distinct_episodes(trace: Trace) -> int:
    """Counts the episodes that differ in what was seen, done or earned."""
    parts = (_row_hashes(trace.views), _row_hashes(trace.actions + 1), trace.returns.tolist())
    return len(set(zip(*parts, strict=True)))


def _row_hashes(views: np.ndarray) -> list[int]:
    """Hashes each row of `views` [episode, step]. The zeros that pad a row do not count."""
    return (chance.bits(views, np.arange(views.shape[1])) * (views != 0)).sum(axis=1).tolist()


def save_pictures(
    settings: TaskSettings, split: EpisodeSet, folder: Path, variant: str = ""
) -> list[Picture]:
    """Saves pictures of the start, the middle and the decision of the episode that decides
    soonest. Returns none if the task does not render."""
    control = split.control
    decided = control.decision != NEVER
    row = int(np.where(decided, control.decision, np.inf).argmin())
    last = int(control.decision[row] if decided[row] else control.length[row] - 1)
    cue = split.schedule.cues[row]
    pictures: list[Picture] = []
    with open_for_viewing(settings, split.runner.task) as env:
        if env is None or split.unpaired:  # the control's actions would not fit a new episode
            return []
        env.reset(seed=int(control.seeds[row]), options=None if cue is None else {"cue": cue})
        for step in range(last + 1):
            if step in (0, last // 2, last):
                frame = render(env)
                if frame is None:
                    return []
                file = f"{variant}step-{step}.png"
                Image.fromarray(frame).save(folder / file)
                decision = bool(decided[row]) and step == last
                pictures.append(Picture(file=file, step=step, decision=decision, variant=variant))
            env.step(split.runner.task.actions.for_env(control.moves[row, step]))
    return pictures
