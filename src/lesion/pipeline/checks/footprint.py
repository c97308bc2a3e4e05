"""Estimates the memory of a study's training jobs, and refuses one that cannot fit."""

from dataclasses import dataclass
from math import ceil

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
_EPISODES = 2  # played at random, to find out how long an episode is
_REMEDIES = {
    "width": "Lower width.",
    "chunk": "Lower training.chunk (by default a whole episode), with a minibatch_size as small.",
    "episodes": "Lower training.episodes, or set training.chunk and training.minibatch_size.",
}


@dataclass(frozen=True)
class Need:
    """The `size` in bytes that a training job needs for episodes of `length` steps. `key` is the
    setting that it grows with most."""

    size: int
    length: int
    key: str


def check_memory(checked: CheckedStudy, agents: list[str], limit: float) -> dict[str, Need]:
    """Returns what each agent's largest job needs, and raises if that is above `limit` bytes.

    Episodes are taken to be as long as a random policy's, which training starts with.
    """
    needs = {}
    played: dict[str, tuple[Task, int]] = {}
    seeds = range(*checked.study.splits.train)[:_EPISODES]
    with checked.file.locating(checked.preset), closing_envs():
        for name in agents:
            agent = checked.subjects[name]
            settings = agent.subject.task.changed(agent.subject.training.task)
            if repr(settings) not in played:
                task = make_task(settings)
                trace = play_randomly(task, seeds, settings.max_steps, detailed=False)
                played[repr(settings)] = task, int(trace.length.max())
            needs[name] = _need(checked, agent, *played[repr(settings)])
            if needs[name].size > limit:
                raise _refusal(checked, agent, needs[name], limit)
    return needs


def _need(checked: CheckedStudy, agent: CheckedSubject, task: Task, length: int) -> Need:
    """Returns the largest need among the settings that the agent's pilots may try. A recipe is a
    ready set of training settings, among which pilots pick."""
    from lesion.training.footprint import footprint_of
    from lesion.training.recipes import recipes_for

    study = checked.study
    subject = agent.subject
    needs = []
    recipes = (
        recipes_for("", subject.written, continuous=False) if subject.training.recipe else {"": {}}
    )
    for point in agent.pilots or [{}]:
        config = network_of(study, subject.agent.varied(point), task)
        for recipe in recipes.values():
            departures = subject.agent.varied(recipe | point).training
            settings = study.training_under(subject.variant, departures).spans()[-1].settings
            parts = footprint_of(config, task, settings, length)
            largest = parts._fields[parts.index(max(parts))]
            needs.append(Need(parts.total, length, _key_to_lower(largest, settings, length)))
    return max(needs, key=lambda need: need.size)


def _key_to_lower(largest: str, settings: Training, length: int) -> str:
    """Returns the setting that would shrink the `largest` part of a job's memory."""
    if largest == "network":
        return "width"
    episodes = settings.episodes_per_update(length)
    if largest == "minibatch":
        sequences = episodes * ceil(length / (settings.chunk or length))
        if (
            settings.method == "ppo"
            and settings.minibatches_per_update(episodes * length) >= sequences
        ):
            return "chunk"  # a minibatch is one sequence already
        if settings.minibatch_size:
            return "minibatch_size"
    return "batch_size" if FEWEST_EPISODES < episodes < settings.episodes else "episodes"


def _refusal(
    checked: CheckedStudy, agent: CheckedSubject, need: Need, limit: float
) -> SettingError:
    """Returns the error for a need above the limit, at the setting that is best lowered."""
    from lesion.training.footprint import LIBRARIES

    subject = agent.subject
    keys = place_of(checked.study, subject, need.key)
    remedy = _REMEDIES.get(need.key, f"Lower training.{need.key}.")
    if limit < LIBRARIES:
        keys = "agents", subject.base
        remedy = f"The libraries alone take {LIBRARIES / GB:.1f}."
    elif need.key == "width":
        keys = "agents", subject.base, "width"
    return SettingError(
        keys,
        f"training {subject.name} on episodes of {need.length:,} steps takes about "
        f"{need.size / GB:,.1f} GB of memory, and there is {limit / GB:,.1f}. {remedy}",
    )
