"""Plays a few episodes of an agent, to find its faults early and to time it."""

from dataclasses import dataclass, replace
from functools import partial
from time import time

import psutil

from lesion.errors import blaming_users_code
from lesion.experiments.ambiguities import check_score_is_settled
from lesion.experiments.lab import Lab
from lesion.experiments.offline.rerun import step_budget
from lesion.pipeline.checks.study import CheckedStudy
from lesion.pipeline.machine import usable_cores
from lesion.pipeline.scaffold.budget import Fit, Pace, Sizes, Work, reset_seconds
from lesion.questions.battery import standard_battery
from lesion.questions.question import Entries
from lesion.tasks.make import make_task
from lesion.tasks.spaces import flat_size

AGENT = "agent"
"""The name of the agent in a study that `lesion examine` writes."""
_EPISODES, _STEPS = 24, 32  # how many episodes are timed together, and for how many steps
_SLOW_RESET_SECONDS = 0.02
_EPISODES_IF_RESETS_ARE_SLOW = 4


@dataclass(frozen=True)
class TryOut:
    """The number of episodes and the experiments that there is time for (`fit`), and warnings for
    the user."""

    fit: Fit
    warnings: list[str]


def try_out(
    checked: CheckedStudy, max_steps: int, episodes: int | None, minutes: float | None
) -> TryOut:
    """Loads each run, and plays the first. Unless `episodes` are given it picks their number, and
    with `minutes` it also picks the experiments that fit into that time."""
    agent = checked.subjects[AGENT]
    steps = min(_STEPS, max_steps)
    task = checked.study.task.model_copy(update={"max_steps": steps})
    first_seed = checked.study.splits.validation[0]
    with blaming_users_code():
        reset = reset_seconds(make_task(task))
        count = _EPISODES if reset < _SLOW_RESET_SECONDS else _EPISODES_IF_RESETS_ARE_SLOW
        splits = dict.fromkeys(("validation", "test"), range(first_seed, first_seed + count))
        for run in reversed(agent.runs):  # so that `lab` ends as the first run's
            lab = Lab(partial(agent.loader.load, agent.origin.to_try(run)), task, splits, 0)
        check_score_is_settled(lab)
        abilities = lab.test.abilities
        runner = replace(lab.test.runner, max_steps=max_steps)
        random = replace(lab.test.at_random().runner, max_steps=max_steps)
        agent_pace = Pace.of(runner, lab.test.schedule, steps, reset)
        random_pace = Pace.of(random, lab.test.schedule, steps, reset)

    warnings = []
    if lab.test.unrepeatable:
        warnings.append(f"there will be no paired result, as {lab.test.unrepeatable}")
    elif lab.test.unpaired:
        warnings.append(f"the intervals will be unpaired, as {lab.test.unpaired}")
    if task_warning := checked.warnings.get(""):  # it reads "file:line: key: text"
        warnings.append(task_warning.split(": ", 2)[-1])
    if (agent_pace.lengths == max_steps).any() and max_steps != lab.task.declared_time_limit:
        warnings.append(f"episodes are cut after {max_steps:,} steps; --max-steps changes that.")

    state_size = lab.test.initial_state.size
    ranking_steps = step_budget(flat_size(lab.task.observation_space) + state_size, runner.singly)
    work = Work(
        agent=agent_pace,
        random=random_pace,
        battery=_battery(checked, lab),
        runs=len(agent.runs),
        cues=abilities.cues,
        sizes=Sizes(state_size, ranking_steps, len(task.variables)),
    )
    if not minutes:
        return TryOut(Fit(episodes or work.by_default()), warnings)
    seconds_left = 60 * minutes - (time() - psutil.Process().create_time())
    cores = 1 if task.instances else usable_cores()
    return TryOut(work.within(seconds_left, cores, episodes, minutes), warnings)


def _battery(checked: CheckedStudy, lab: Lab) -> Entries:
    """Returns the standard conditions and analyses that the loaded agent can take."""
    agent = replace(checked.subjects[AGENT], abilities=lab.test.abilities)
    asked = checked.experiments_of(AGENT)
    standard = {default.name: default.entry for default in standard_battery(lab.task)}
    battery = {
        name: entry
        for name, entry in standard.items()
        if name in asked and not asked[name].obstacle(agent)
    }
    if not lab.test.has_twins:
        battery.pop("opposite", None)  # it puts in the state of a twin
    if lab.test.initial_state.size:
        battery.pop("layers", None)  # it is for agents with no state
    return battery
