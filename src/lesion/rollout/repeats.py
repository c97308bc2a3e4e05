"""Do episodes repeat? Only then can an edited episode be paired with its untouched self."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from lesion.agents.random_policy import UniformPolicy
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.selector import ActionSelector
from lesion.rollout.trace import NEVER, Trace, first_difference

_TASK_DIFFERS = "the task does not repeat: episode"
_STIRRED_EPISODES, _STIRRED_STEPS = 4, 16
_SINGLES, _MORE_EQUAL_PAIRS = 32, 0.1  # episodes that a batch is set against, and by what margin
_UNDER_SAME_SEED = (
    "under the same seed and actions. The environment carries something over reset(), or draws "
    "from a generator that reset() does not seed."
)


def play_again(runner: Runner, schedule: Schedule) -> Trace:
    """Plays the schedule after a little random play. An environment that carries something over its
    reset might otherwise carry the same into both plays."""
    few = schedule.take(np.arange(min(_STIRRED_EPISODES, len(schedule))))
    replace(_at_random(runner), max_steps=min(_STIRRED_STEPS, runner.max_steps)).play(few)
    return runner.play(schedule)


def _at_random(runner: Runner) -> Runner:
    return replace(runner, agent=UniformPolicy(runner.task), selector=ActionSelector(sampled=True))


def task_differs(control: Trace, other: Trace, actions_diverge_at: np.ndarray) -> str | None:
    """Returns a message if two plays saw different observations under the same actions.

    `actions_diverge_at` [episode] is the first step at which their actions may differ, or NEVER.
    """
    alike_until = np.where(actions_diverge_at == NEVER, control.length, actions_diverge_at)
    views_diverge_at = first_difference(control.views, other.views, 0)
    too_early = (views_diverge_at != NEVER) & (views_diverge_at <= alike_until)
    if not too_early.any():
        return None
    row = too_early.argmax()
    seed = control.seeds[row]
    return f"{_TASK_DIFFERS} {seed} differed at step {views_diverge_at[row]} {_UNDER_SAME_SEED}"


def why_task_varies(control: Trace, again: Trace) -> str | None:
    """Returns a message if the task is what sets two plays of one schedule apart."""
    diverges_at = first_difference(control.actions, again.actions, NEVER)
    if cause := task_differs(control, again, diverges_at):
        return cause
    differs = (diverges_at == NEVER) & ~np.isclose(control.returns, again.returns)
    if differs.any():
        return f"{_TASK_DIFFERS} {control.seeds[differs][0]} gave another return {_UNDER_SAME_SEED}"
    return None


def why_agent_varies(control: Trace, again: Trace) -> str | None:
    """Returns a message if the agent acted otherwise in two plays of a task that repeats."""
    diverges_at = first_difference(control.actions, again.actions, NEVER)
    if (diverges_at == NEVER).all():
        return None
    row = (diverges_at != NEVER).argmax()
    return (
        f"the agent does not repeat: it acted otherwise at step {diverges_at[row]} of "
        f"episode {control.seeds[row]}. Keep all memory in its state, and draw from the "
        "global random generators, from one that it holds, or from a JAX key in its state."
    )


def why_slots_interact(runner: Runner, schedule: Schedule, control: Trace) -> str | None:
    """Returns a message if an episode changes once others in its batch act at random. That happens
    if they draw from one generator, for a reset of one slot then shifts the noise of the rest."""
    rows = np.arange(min(len(schedule), runner.task.batch_size))
    first, kept = control.take(rows), rows % 2 == 1
    forced = replace(first.forced_actions(np.where(kept, first.length, 0)), legal_only=True)
    mixed = _at_random(runner).play(schedule.take(rows), forced=forced)
    if not kept.any() or not why_task_varies(first.take(rows[kept]), mixed.take(rows[kept])):
        return None
    return "the task does not repeat: an episode changes with the actions in the other slots."


def why_batch_is_no_sample(runner: Runner, schedule: Schedule, control: Trace) -> str | None:
    """For a task that ignores its seeds, returns a message if the episodes of a batch are copies of
    one another. They are if each environment seeds itself alike when it is made."""
    in_batch = _share_of_equal_pairs(control.views[: runner.task.batch_size])
    if in_batch < _MORE_EQUAL_PAIRS:
        return None
    alone = replace(runner, singly=True).play(schedule.take(np.arange(_SINGLES) % len(schedule)))
    if in_batch - _share_of_equal_pairs(alone.views) < _MORE_EQUAL_PAIRS:
        return None
    return "side by side, its environments play copies of one episode"


def _share_of_equal_pairs(views: np.ndarray) -> float:
    _, counts = np.unique(views, axis=0, return_counts=True)
    return float((counts * (counts - 1)).sum() / max(1, len(views) * (len(views) - 1)))


def scores_differ(one: Trace, other: Trace, alpha: float) -> bool:
    """Whether two samples of episodes clearly differ in their mean return, length or success."""
    for name in ("returns", "length", "success"):
        a, b = (
            np.zeros(1) if getattr(trace, name) is None else getattr(trace, name).astype(float)
            for trace in (one, other)
        )
        error = np.concatenate([a, b]).std() * np.sqrt(1 / len(a) + 1 / len(b))
        if (
            not np.isclose(a.mean(), b.mean())
            and abs(a.mean() - b.mean()) > -ndtri(alpha / 6) * error
        ):
            return True
    return False
