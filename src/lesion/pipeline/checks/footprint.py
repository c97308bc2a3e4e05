"""Estimates the memory of a study's training jobs, and refuses one that cannot fit."""

from dataclasses import dataclass

from lesion.errors import SettingError
from lesion.pipeline.checks.sites import network_of
from lesion.pipeline.checks.study import CheckedStudy
from lesion.pipeline.checks.subjects import CheckedSubject, place_of
from lesion.pipeline.random_play import play_randomly
from lesion.study.training import FEWEST_EPISODES, Training
from lesion.tasks.base import Task
from lesion.tasks.instances import closing_envs
from lesion.tasks.make import make_task

GB = 2**30
_EPISODES = 2


@dataclass(frozen=True)
class Need:
    """Bytes, for episodes of `length` steps; and the key that they grow with most."""

    size: int
    length: int
    key: str


def check_memory(checked: CheckedStudy, agents: list[str], limit: float) -> dict[str, Need]:
    """By agent, its largest job's need. Raises for one above `limit` bytes.

    Episodes are taken to be as long as a random policy's, which training starts with.
    """
    needs, tasks = {}, dict[str, tuple[Task, int]]()
    with checked.file.locating(checked.preset), closing_envs():
        for name in agents:
            own = checked.subjects[name]
            settings = own.subject.task.changed(own.subject.training.task)
            if (key := repr(settings)) not in tasks:
                task = make_task(settings)
                seeds = range(*checked.study.splits.train)[:_EPISODES]
                trace = play_randomly(task, seeds, settings.max_steps, detailed=False)
                tasks[key] = task, int(trace.length.max())
            need = needs[name] = _need(checked, own, *tasks[key])
            if need.size > limit:
                raise _refusal(checked, own, need, limit)
    return needs


def _need(checked: CheckedStudy, own: CheckedSubject, task: Task, length: int) -> Need:
    from lesion.training.footprint import footprint_of
    from lesion.training.recipes import recipes_for

    study, subject, needs = checked.study, own.subject, []
    recipes = recipes_for("", subject.written, False) if subject.training.recipe else {"": {}}
    for point in own.pilots or [{}]:
        config = network_of(study, subject.agent.varied(point), task)
        for recipe in recipes.values():
            departures = subject.agent.varied(recipe | point).training
            settings = study.training_under(subject.variant, departures).spans()[-1].settings
            parts = footprint_of(config, task, settings, length)
            largest = parts._fields[parts.index(max(parts))]
            needs.append(Need(parts.total, length, _key_to_lower(largest, settings, length)))
    return max(needs, key=lambda need: need.size)


def _key_to_lower(largest: str, settings: Training, length: int) -> str:
    if largest == "network":
        return "width"
    episodes = settings.episodes_of(length)
    if largest == "minibatch":
        sequences = episodes * -(-length // (settings.chunk or length))
        if settings.method == "ppo" and settings.minibatches_of(episodes * length) >= sequences:
            return "chunk"  # a minibatch is one sequence already
        if settings.minibatch_size:
            return "minibatch_size"
    return "batch_size" if FEWEST_EPISODES < episodes < settings.episodes else "episodes"


def _refusal(checked: CheckedStudy, own: CheckedSubject, need: Need, limit: float) -> SettingError:
    from lesion.training.footprint import LIBRARIES

    subject = own.subject
    keys, remedy = place_of(checked.study, subject, need.key), f"Lower training.{need.key}"
    if limit < LIBRARIES:
        keys, remedy = ("agents", subject.base), f"The libraries alone take {LIBRARIES / GB:.1f}."
    elif need.key == "width":
        keys, remedy = ("agents", subject.base, "width"), "Lower width."
    else:
        remedy += {
            "chunk": " (by default a whole episode), with a minibatch_size as small.",
            "episodes": ", or set training.chunk and training.minibatch_size.",
        }.get(need.key, ".")
    return SettingError(
        keys,
        f"training {subject.name} on episodes of {need.length:,} steps takes about "
        f"{need.size / GB:,.1f} GB of memory, and there is {limit / GB:,.1f}. {remedy}",
    )
