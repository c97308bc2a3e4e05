"""Plays episodes to their ends, all of a batch in step.

Nothing is reset in mid-batch, so short episodes get no extra weight and no
transition joins two episodes. A fork is the same episode played again with
hooks, held to its control's actions until the first edit.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from lesion import chance, heap
from lesion.agents import base
from lesion.agents.base import STATE, Agent, AgentFailed, Demand, Output, State
from lesion.agents.hooks import (
    ARRIVAL,
    POLICY,
    REMEMBERED,
    TRANSITION,
    Hook,
    StepContext,
    StepHooks,
)
from lesion.agents.submodules import MODULE, Submodules, noting_shapes
from lesion.errors import LesionError
from lesion.rollout.recorded import RecordedEpisodes
from lesion.rollout.recorder import EpisodeRecorder
from lesion.rollout.selector import ActionSelector
from lesion.rollout.trace import ForcedActions, Trace, join
from lesion.tasks.base import Batch, Cue, Outcome, Task
from lesion.tasks.spaces import OBSERVATION, Observation, edited, values_of

_STEPS_BETWEEN_TRIMS = 32
"""How often freed memory is handed back to the system."""


@dataclass(frozen=True)
class Schedule:
    """The episodes to play: `seeds` [episode], each with the cue to ask for, or None."""

    seeds: np.ndarray
    cues: list[Cue]

    @classmethod
    def balanced(cls, task: Task, seeds: Iterable[int]) -> Self:
        """Consecutive seeds take the cues in turn, so any range of them is balanced."""
        array = np.fromiter(seeds, np.int64)
        cues = task.cues or [None]
        return cls(array, [cues[seed % len(cues)] for seed in array])

    @classmethod
    def for_testing(cls, task: Task, seeds: Iterable[int]) -> Self:
        """A balanced schedule, unless the task draws its cues unevenly. Balancing would then change
        the score, so each seed keeps its own cue."""
        schedule = cls.balanced(task, seeds)
        return cls(schedule.seeds, [None] * len(schedule)) if task.uneven_cues else schedule

    def __len__(self) -> int:
        return len(self.seeds)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.seeds[rows], [self.cues[row] for row in rows])


class Transition(NamedTuple):
    """A finished step of a batch: the value of the site `transition`."""

    context: StepContext
    output: Output
    actions: np.ndarray
    outcome: Outcome


@dataclass(frozen=True)
class Runner:
    """An agent on a task. Training, validation and every experiment play through this."""

    task: Task
    agent: Agent
    max_steps: int
    selector: ActionSelector = field(default_factory=ActionSelector)
    detailed: bool = True
    """Whether to note views and decisions, which training has no use for."""
    singly: bool = False
    """Whether to play one episode at a time, for a task or an agent that a batch upsets."""
    records: bool = False
    """Whether an episode can be played again only from a recording of it."""
    recorded: RecordedEpisodes | None = None
    """Episodes to show in place of the task's."""

    def play(
        self,
        schedule: Schedule,
        hooks: Sequence[Hook] = (),
        forced: ForcedActions | None = None,
        batch_size: int | None = None,
        replayable: bool = False,
    ) -> Trace:
        """Plays each episode of `schedule` to its end, and returns a row for each. Only a
        `replayable` trace may be given to `replay` and `showing`."""
        size = 1 if self.singly else (batch_size or self.task.batch_size)
        size = min(size, self.task.largest_batch or size)
        if self.detailed:  # finding this plays episodes, which would end a batch in progress
            _ = self.task.observed_history
        if any(hook.site.startswith(MODULE) for hook in hooks):  # and so does finding these
            _ = self.submodules
        batches = np.split(np.arange(len(schedule)), range(size, len(schedule), size))
        keeper = None
        if replayable and self.records:
            keeper = RecordedEpisodes(self.task.observation_space, schedule.seeds)
        traces = [
            self._play_batch(schedule.take(rows), rows, hooks, forced and forced.take(rows), keeper)
            for rows in batches
        ]
        return replace(join(traces), recorded=keeper)

    def replay(self, trace: Trace, schedule: Schedule, hooks: Sequence[Hook]) -> Trace:
        """Plays the trace of that schedule again, with the same actions whatever the agent does."""
        return self.showing(trace).play(schedule, hooks, trace.forced_actions())

    def showing(self, trace: Trace) -> "Runner":
        """A runner that shows the trace's episodes again, as long as it takes the same actions."""
        return replace(self, recorded=trace.recorded) if trace.recorded else self

    @cached_property
    def submodules(self) -> Submodules:
        """The agent's `module.` sites, as the first steps of a few episodes show them."""
        module = self.agent.module
        if module is None:
            return Submodules(None, {})
        calls = Counter[str]()
        by_batch = {}

        def each_step(context: StepContext) -> np.ndarray:
            calls.clear()
            return context.active

        largest = 1 if self.singly else min(3, self.task.largest_batch or 3)
        for batch in range(max(1, largest - 1), largest + 1):
            schedule = Schedule.balanced(self.task, [0] * batch)
            with noting_shapes(module, calls) as by_batch[batch]:
                short = replace(self, max_steps=min(self.max_steps, 3), recorded=None)
                short.play(schedule, [Hook("", each_step, lambda *_: None)], batch_size=batch)
        return Submodules.of(module, by_batch)

    def _play_batch(
        self,
        schedule: Schedule,
        episodes: np.ndarray,
        hooks: Sequence[Hook],
        forced: ForcedActions | None,
        keeper: RecordedEpisodes | None,
    ) -> Trace:
        """Plays the episodes of `schedule` side by side, and returns their trace. `episodes` are
        their rows in the whole schedule. Any `keeper` is given what the task shows."""
        task, seeds, count = self.task, schedule.seeds, len(schedule)
        # Seeded before the reset, as in a plain loop: an environment may seed them anew there.
        seed = int(chance.integers(2**32, *self.selector.key, int(seeds[0]))[0])
        chance.seed_globals(seed)
        self.agent.begin(seed)
        batch = self.recorded.start(seeds) if self.recorded else task.start(seeds, schedule.cues)
        if keeper:
            keeper.cues.update(zip(episodes.tolist(), batch.cues, strict=True))
        state = self.agent.initial_state(count)
        recorder = EpisodeRecorder(task, seeds, batch.cues, self.detailed, self.agent)
        after_step = [hook for hook in hooks if hook.site == TRANSITION]
        in_step = [hook for hook in hooks if hook.site != TRANSITION]
        # An episode that a time limit has `cut` stays for one more step, which gives its value.
        active, cut = np.ones(count, bool), np.zeros(count, bool)
        all_legal, space = np.ones((count, task.action_count), bool), task.observation_space

        for step in range(self.max_steps + 1):
            frame = batch.observe()
            legal = all_legal if frame.mask is None else frame.mask
            context = StepContext(step, episodes, active, frame, legal)
            for name, values in values_of(space, frame.observation).items():
                _check_finite(name, values, active | cut, seeds, step)

            # `free` rows choose their action; the other active ones repeat a forced one. The
            # agent may skip its heads in rows whose logits and value nobody reads.
            free = active & forced.free(step, task.actions, frame.mask) if forced else active
            needed = cut | (
                active if after_step else self._rows_needing_outputs(context, free, recorder)
            )
            output = self.step_agent(context, state, in_step, Demand(active | cut, needed))
            if output.value is not None:
                recorder.trace.final_value[cut] = output.value[cut]
            if not active.any():
                break
            actions = self.select_actions(context, output, seeds, free)
            if forced and not free[active].all():
                held = active & ~free
                actions[held] = forced.moves[held, step]
            state = self.agent.remember(output.state, actions)

            outcome = self._step_task(batch, context, actions, seeds)
            _check_finite("reward", outcome.reward, active, seeds, step)
            if keeper:
                keeper.keep(frame, outcome, active, episodes)
            for hook in after_step:
                transition: Any = Transition(context, output, actions, outcome)
                hook.fn(transition, episodes, step)
            going = active & ~outcome.terminated
            cut = going & (outcome.truncated | (step + 1 == self.max_steps))
            recorder.trace.cut |= cut & ~outcome.truncated
            active = going & ~cut
            recorder.add(context, output, actions, outcome, ended=context.active & ~active)
            if not going.any():
                break
            if (step + 1) % _STEPS_BETWEEN_TRIMS == 0:
                heap.trim()
        return recorder.finish()

    def _rows_needing_outputs(
        self, context: StepContext, free: np.ndarray, recorder: EpisodeRecorder
    ) -> np.ndarray:
        """The rows whose outputs matter: those with a free choice, or at their first decision."""
        if self.detailed and context.frame.decision is None:  # for the mean of the values
            return context.active
        if context.frame.mask is not None:
            free = free & self.task.actions.leaves_choice(context.legal)
        return (free | recorder.first_decisions(context)) if self.detailed else free

    def step_agent(
        self, context: StepContext, state: State, all_hooks: Sequence[Hook], demand: Demand
    ) -> Output:
        """Steps the agent once, and returns its output. Hooks on the state, the observation and the
        logits are applied here, and the agent is handed the rest."""
        hooks = StepHooks(all_hooks, context)
        mask = context.frame.mask
        if context.frame.restarts is not None and context.frame.restarts.any():
            state = self._restarted(state, context.frame.restarts)
        if sites := list(filter(base.is_state, hooks.firing)):
            flat = base.flatten_state(state, len(context.active))
            columns = base.state_columns(self.agent, state) if sites != [STATE] else {}
            for site in sites:
                units = slice(None) if site == STATE else columns[site]
                flat[:, units] = hooks.pop(site)(flat[:, units])
            state = base.unflatten_state(flat, state)
        observation = _apply_observation_hooks(context.frame.observation, hooks, ARRIVAL)
        # A finished episode's mask may be empty, which would trouble an outside agent.
        if mask is not None and not context.active.all():
            idle = np.arange(mask.shape[1]) == 0 if self.task.actions.single else True
            mask = np.where(context.active[:, None], mask, idle)
        remembered = _apply_observation_hooks(observation, hooks, REMEMBERED)
        if remembered is observation:
            return self._act(observation, state, mask, hooks, demand)
        # The next state comes from the edited observation, and the action from the true one.
        with self.agent.aside():  # on copies, as an agent may write into its state
            state_only = demand._replace(needed=np.zeros_like(demand.needed))
            output = self._act(remembered, deepcopy(state), mask, StepHooks(), state_only)
            next_state = deepcopy(output.state)
        return replace(self._act(observation, state, mask, hooks, demand), state=next_state)

    def _restarted(self, state: State, rows: np.ndarray) -> State:
        """The state, with those rows set back to the initial one."""
        flat = base.flatten_state(state, len(rows))
        with self.agent.aside():
            flat[rows] = base.flatten_state(self.agent.initial_state(len(rows)), len(rows))[rows]
        return base.unflatten_state(flat, state)

    def choosable(self, context: StepContext) -> np.ndarray:
        """The actions among which an agent's logits choose, as a mask [episode, action]."""
        return context.legal | (not (self.agent.heeds_mask or self.task.enforces_mask))

    def _act(
        self,
        observation: Observation,
        state: State,
        mask: np.ndarray | None,
        hooks: StepHooks,
        demand: Demand,
    ) -> Output:
        """Steps the agent in the cheapest way that the remaining hooks allow."""
        observation, state = self.agent.recall(observation, state)
        observation = _apply_observation_hooks(observation, hooks, OBSERVATION)
        if not hooks:
            return self.agent.skim(observation, state, mask, demand)
        if any(site.startswith(MODULE) for site in hooks.firing):
            with self.submodules.attached(hooks, len(demand.live)):
                output = self.agent.step(observation, state, mask, hooks)
        else:
            output = self.agent.step_live(observation, state, mask, hooks, demand.live)
        if output.logits is None:
            return output
        return replace(output, logits=hooks(POLICY, output.logits))

    def select_actions(
        self, context: StepContext, output: Output, seeds: np.ndarray, free: np.ndarray
    ) -> np.ndarray:
        """The agent's own actions, in the `free` rows."""
        space, seeds, step = self.task.actions, seeds[free], context.step
        mask = self.choosable(context)[free]
        actions = space.blank(len(free))
        if not len(seeds):
            return actions
        binding = self.agent.heeds_mask and self.task.enforces_mask
        if context.frame.mask is not None and (binding or output.action is None):
            stuck = ~np.all([part.any(axis=1) for part in space.parts(mask)], axis=0)
            if stuck.any():
                episode = seeds[stuck][0]
                raise LesionError(f"no action is legal at step {step} of episode {episode}.")
        if output.action is None:
            logits = np.asarray(output.logits)[free]
            actions[free] = self.selector.actions(space, logits, mask, seeds, step)
        else:
            actions[free] = output.action[free]
            self._check_legal(actions[free], mask | (not binding), seeds, step)
        return actions

    def _step_task(
        self, batch: Batch, context: StepContext, actions: np.ndarray, seeds: np.ndarray
    ) -> Outcome:
        """Steps the task. If that fails and an action was illegal, the error names the action: an
        environment may either take one that its mask advises against, or raise."""
        rows = context.active
        try:
            return batch.step(actions, rows)
        except Exception:
            self._check_legal(actions[rows], context.legal[rows], seeds[rows], context.step)
            raise

    def _check_legal(
        self, actions: np.ndarray, mask: np.ndarray, seeds: np.ndarray, step: int
    ) -> None:
        space = self.task.actions
        illegal = ~space.allows(actions, mask)
        if illegal.any():
            row = illegal.argmax()
            legal = np.flatnonzero(mask[row]).tolist() if space.single else space.space
            raise AgentFailed(
                f"the agent chose action {actions[row]} at step {step} of episode {seeds[row]}, "
                f"where the legal actions are {legal}."
            ) from None


def _apply_observation_hooks(observation: Observation, hooks: StepHooks, name: str) -> Observation:
    """Applies the hooks of the site `name` and of its parts, and takes them out of `hooks`."""
    edits = {site: hooks.pop(site) for site in [*hooks.firing] if site.partition(".")[0] == name}
    return edited(observation, edits, name) if edits else observation


def _check_finite(
    name: str, values: np.ndarray, rows: np.ndarray, seeds: np.ndarray, step: int
) -> None:
    """Raises for NaN or infinity in those `rows` of the values. A finished episode's may hold
    any."""
    if values.dtype.kind != "f" or np.isfinite(values).all():
        return
    wrong = [place for place in np.argwhere(~np.isfinite(values)) if rows[place[0]]]
    if wrong:
        row, *index = wrong[0].tolist()
        raise LesionError(
            f"the task's {name}{index or ''} is {values[row, *index]} at step {step} of episode "
            f"{seeds[row]}. Rewards and observations must be finite."
        )
