"""The check that comes before any experiment: a batch must play as a plain loop does.

The plain loop has one episode at a time, on the user's own environment object. It is held to the
batch's actions, so that a difference in rounding cannot grow, and each step is compared.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lesion import chance
from lesion.agents.base import Agent, AgentWrapper, Output
from lesion.agents.hooks import TRANSITION, Hook, StepContext
from lesion.agents.random_policy import UniformPolicy
from lesion.errors import LesionError, described
from lesion.rollout.repeats import scores_differ, why_task_varies
from lesion.rollout.runner import Runner, Schedule, Transition
from lesion.rollout.selector import ActionSelector
from lesion.rollout.trace import NEVER, Trace, first_difference
from lesion.tasks.base import BatchedTask, Task
from lesion.tasks.simulator_task import SimulatorTask

_EPISODES = 8
_FEWEST_EPISODES, _STEPS = 3, 400  # of long episodes, fewer are played again
_ROWS, _ROW_STEPS = 32, 64  # for comparing the rows of a batch
_FEWEST_COMPARED, _MOST_COMPARED, _COMPARED_STEPS = 40, 400, 40_000
_ROUNDING = 1e-3  # a difference in actions or logits up to this counts as none


@dataclass(frozen=True)
class Checked:
    """The outcome of the check, with the control that it played."""

    runner: Runner
    """A runner that plays as a plain loop does."""
    control: Trace
    cause: str | None = None
    """Why it has to play one episode at a time."""


def check_plain_loop(runner: Runner, schedule: Schedule) -> Checked:
    """Plays the schedule in batches if that gives a plain loop's episodes, and else singly."""
    cause, failure = runner.task.unbatchable, None
    # A vector's own batches are its plain loop. Its agent is checked on a recording of them.
    runner = replace(runner, records=runner.task.episodes_depend_on_batch)
    if not cause:
        try:
            control = _play_control(runner, schedule)
        except Exception as error:
            failure, cause = error, f"a batch of episodes fails ({_brief(error)})"
        else:
            cause = None if runner.records else _task_differs(runner, schedule, control)
            if cause and _differs_only_by_chance(runner, schedule, control):
                runner, cause = replace(runner, records=True), None
                control = _play_control(runner, schedule)
            cause = cause or _agent_differs(runner.showing(control), schedule, control)
            if not cause:
                return Checked(runner, control)
    runner = replace(runner, singly=True)
    try:
        return Checked(runner, _play_control(runner, schedule), cause)
    except Exception as error:
        if failure:
            raise failure from None
        raise LesionError(f"{cause}, and a single episode fails: {_brief(error)}.") from error


def needs_single_play(task: Task, max_steps: int, seeds: Sequence[int]) -> bool:
    """Whether a batch plays the task otherwise than a plain loop, under random actions. Training
    asks this before it has an agent. A batched task or simulator has no other form."""
    if isinstance(task, BatchedTask | SimulatorTask):
        return False
    runner = Runner(task, UniformPolicy(task), min(max_steps, _STEPS), ActionSelector(sampled=True))
    return check_plain_loop(runner, Schedule.balanced(task, seeds[:_EPISODES])).runner.singly


def _play_control(runner: Runner, schedule: Schedule) -> Trace:
    """Plays the control. A plain loop does not clip an adapter's actions to their Box, so if any
    lie beyond it, this turns the task's clipping off and plays again."""
    control = runner.play(schedule, replayable=True)
    actions = runner.task.actions
    if (
        not runner.agent.clipped
        and actions.clips
        and actions.beyond_box(control.moves[control.mask])
    ):
        actions.clips = False
        try:
            return runner.play(schedule, replayable=True)
        except Exception:  # the environment insists on its Box
            actions.clips = True
    return control


def _sample_rows(control: Trace) -> np.ndarray:
    """Picks a few rows from all over the batches, with the worst and the best."""
    count = max(_FEWEST_EPISODES, min(_EPISODES, int(_STEPS / control.length.mean())))
    spread = np.linspace(len(control.seeds) - 1, 1, count - 2).astype(int) % len(control.seeds)
    return np.unique([control.returns.argmin(), control.returns.argmax(), *spread])


def _task_differs(runner: Runner, schedule: Schedule, control: Trace) -> str | None:
    """Says how the task plays a batch's actions otherwise in a single episode, if it does."""
    rows = _sample_rows(control)
    alone = replace(runner, agent=UniformPolicy(runner.task), singly=True)
    try:
        plain = alone.play(schedule.take(rows), forced=control.forced_actions().take(rows))
    except Exception as error:
        return f"alone, an episode does not take the actions of a batch ({_brief(error)})"
    diverged = first_difference(plain.views, control.views[rows], 0)
    for i, row in enumerate(rows):
        where = f"in a batch, episode {control.seeds[row]}"
        if diverged[i] != NEVER:
            return f"{where} shows something else than alone at step {diverged[i]}"
        if not np.isclose(plain.returns[i], control.returns[row]):
            return f"{where} returns {control.returns[row]:g}, but alone {plain.returns[i]:g}"
        if _succeeded(plain, i) != _succeeded(control, row):
            return f"{where} has another is_success than alone"
    return None


def _differs_only_by_chance(runner: Runner, schedule: Schedule, control: Trace) -> bool:
    """Whether single episodes do not repeat either, and score as a batch's do. No step of such a
    task can be compared, so this takes a sample of both."""
    count = min(_MOST_COMPARED, int(_COMPARED_STEPS / control.length.mean()))
    if count < _FEWEST_COMPARED:
        return False
    alone, few = replace(runner, singly=True), schedule.take(_sample_rows(control))
    sample = schedule.take(np.arange(count) % len(schedule))
    try:
        if not why_task_varies(alone.play(few), alone.play(few)):
            return False
        return not scores_differ(alone.play(sample), runner.play(sample), alpha=0.01)
    except Exception:  # playing singly will show the error
        return False


def _agent_differs(runner: Runner, schedule: Schedule, control: Trace) -> str | None:
    """Says how the agent acts otherwise in a batch than alone, if it does."""
    rows = _sample_rows(control)

    def compare(transition: Transition, *_: object) -> None:
        context, output, actions = transition[:3]
        seeds = control.seeds[rows[context.episodes]]
        if not _would_take(runner, context, output, actions, seeds):
            raise _Diverged(f"step {context.step} of episode {seeds[0]}")

    try:
        alone = replace(runner, singly=True)
        hooks = [Hook.always(TRANSITION, compare)]
        alone.play(schedule.take(rows), hooks, control.forced_actions().take(rows))
    except _Diverged as place:
        few = schedule.take(rows)
        if _draws_at_random(_with_few_steps(runner), few) or _draws_at_random(runner, few):
            # Its draws differ with the batch's size.
            return _rows_interfere(runner, schedule) or _rows_share_draws(runner, schedule)
        return f"in a batch, the agent acts otherwise than alone at {place}"
    except Exception:  # it takes no batch of one, so only its rows can be compared
        return _rows_interfere(runner, schedule)
    return None


class _Diverged(Exception):
    """Ends a comparison at its first difference."""


def _would_take(
    runner: Runner, context: StepContext, output: Output, taken: np.ndarray, seeds: np.ndarray
) -> bool:
    """Whether the agent's output leads to the actions that were `taken`, up to rounding."""
    space = runner.task.actions
    chosen = output.action
    if output.action is None and output.logits is not None:
        if space.counts and not runner.selector.sampled:  # rounding may settle a tie either way
            bonus = np.eye(space.size)[taken] if space.single else space.for_network(taken)
            output = replace(output, logits=output.logits + _ROUNDING * bonus)
        logits = np.asarray(output.logits)
        chosen = runner.selector.actions(
            space, logits, runner.choosable(context), seeds, context.step
        )
    if space.counts:
        return np.array_equal(np.asarray(chosen), taken)
    return np.allclose(np.asarray(chosen), taken, rtol=_ROUNDING, atol=_ROUNDING / 10)


class _Seeded(AgentWrapper):
    """Draws the same numbers, whichever episodes the batch holds."""

    def __init__(self, agent: Agent, seed: int) -> None:
        super().__init__(agent)
        self._seed = seed

    def begin(self, seed: int) -> None:
        chance.seed_globals(self._seed)
        self.agent.begin(self._seed)


def _play_seeded(runner: Runner, schedule: Schedule, seed: int = 0) -> Trace:
    return replace(runner, agent=_Seeded(runner.agent, seed)).play(schedule)


def _draws_at_random(runner: Runner, schedule: Schedule) -> bool:
    """Whether the agent's actions depend on the seed of its generators."""
    first = _play_seeded(runner, schedule).actions
    others = (_play_seeded(runner, schedule, seed).actions for seed in range(1, 5))
    return any(not np.array_equal(first, other) for other in others)


def _rows_interfere(runner: Runner, schedule: Schedule) -> str | None:
    """Says so if, under the same draws, a row acts otherwise once its neighbours have changed."""
    runner = _with_few_steps(runner)
    rows = np.arange(min(_ROWS, len(schedule)))
    first = _play_seeded(runner, schedule.take(rows))
    for parity in (0, 1):
        kept = rows % 2 == parity
        other = _play_seeded(runner, schedule.take(np.where(kept, rows, parity % len(rows))))
        steps = min(first.moves.shape[1], other.moves.shape[1])
        played = first.mask[:, :steps] & kept[:, None]
        before, after = (trace.moves[:, :steps][played] for trace in (first, other))
        if not np.allclose(before, after, rtol=_ROUNDING, atol=_ROUNDING / 10):
            return "in a batch, the agent's action in one episode depends on the others"
    return None


def _rows_share_draws(runner: Runner, schedule: Schedule) -> str | None:
    """Says so if copies of one episode in a batch all take the same random actions."""
    for count in (4, 4 * _ROWS):  # a few settle it for most, and a reset may be slow
        copies = _play_seeded(_with_few_steps(runner), schedule.take(np.zeros(count, int))).actions
        if not (copies == copies[0]).all():
            return None
    return "the agent makes one random draw for a whole batch"


def _with_few_steps(runner: Runner) -> Runner:
    return replace(runner, max_steps=min(runner.max_steps, _ROW_STEPS))


def _succeeded(trace: Trace, row: int) -> bool:
    return trace.success is not None and bool(trace.success[row])


def _brief(error: Exception) -> str:
    return str(error).rstrip(".") if isinstance(error, LesionError) else described(error)
