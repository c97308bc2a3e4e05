"""Plays episodes to their ends, all of a batch in step.

Nothing is reset in mid-batch, so short episodes get no extra weight and no
transition joins two episodes. A fork is the same episode played again with
hooks, held to its control's actions until the first edit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lesion import chance
from lesion.agents.base import STATE, Agent, AgentFailed, Demand, Output, State
from lesion.agents.state import flatten_state, unflatten_state
from lesion.errors import LesionError
from lesion.rollout.choice import Choice
from lesion.rollout.hooks import ARRIVAL, POLICY, Hook, Now, taps_for
from lesion.rollout.log import Log
from lesion.rollout.schedule import Schedule
from lesion.rollout.trace import Script, Trace, join
from lesion.tasks.base import Outcome, Task
from lesion.tasks.spaces import OBSERVATION, Encode, Observation, edited, values_of

Watch = Callable[[Now, Output, np.ndarray, Outcome], None]
"""Called after every step with the agent's output, the actions and their outcome."""


@dataclass(frozen=True)
class Player:
    task: Task
    agent: Agent
    max_steps: int
    choice: Choice = field(default_factory=Choice)
    detailed: bool = True
    """Whether to note views and decisions, which training has no use for."""
    singly: bool = False
    """Whether to play one episode at a time, for a task or an agent that a batch upsets."""

    def play(
        self,
        schedule: Schedule,
        hooks: Sequence[Hook] = (),
        script: Script | None = None,
        watch: Watch | None = None,
        batch_size: int | None = None,
    ) -> Trace:
        size = 1 if self.singly else batch_size or self.task.batch_size
        if self.detailed:
            _ = (
                self.task.observed_history
            )  # finding it plays episodes, which would end a batch in progress
        batches = np.split(np.arange(len(schedule)), range(size, len(schedule), size))
        return join(
            [self._play(schedule, r, hooks, script and script.take(r), watch) for r in batches]
        )

    def _play(
        self,
        schedule: Schedule,
        rows: np.ndarray,
        hooks: Sequence[Hook],
        script: Script | None,
        watch: Watch | None,
    ) -> Trace:
        part = schedule.take(rows)
        # Seeded before the reset, as in a plain loop: an environment may seed them anew there.
        seed = int(chance.integers(2**32, *self.choice.key, int(part.seeds[0]))[0])
        chance.seed_globals(seed)
        self.agent.begin(seed)
        batch = self.task.start(part.seeds, part.cues)
        state = self.agent.initial_state(len(rows))
        log = Log(self.task, part.seeds, batch.cues, self.detailed)
        active, cut = np.ones(len(rows), bool), np.zeros(len(rows), bool)
        anything = np.ones((len(rows), self.task.action_count), bool)
        for step in range(self.max_steps + 1):
            frame = batch.observe()
            now = Now(step, rows, active, frame, anything if frame.mask is None else frame.mask)
            for name, values in values_of(self.task.observation_space, frame.observation).items():
                _check_finite(name, values, active | cut, part.seeds, step)
            free = active & script.free(step, self.task.actions, frame.mask) if script else active
            needed = cut | (active if watch else self._choosing(now, free, log))
            output = self._think(now, state, hooks, Demand(active | cut, needed))
            if output.value is not None:
                log.trace.final_value[cut] = output.value[cut]
            if not active.any():
                break
            actions = self._act(now, output, part.seeds, free)
            if script and (forced := active & ~free).any():
                actions[forced] = script.moves[forced, step]
            state = self.agent.remember(output.state, actions)
            outcome = batch.step(actions, active)
            _check_finite("reward", outcome.reward, active, part.seeds, step)
            if watch:
                watch(now, output, actions, outcome)
            going = active & ~outcome.terminated
            cut = going & (outcome.truncated | (step + 1 == self.max_steps))
            log.trace.cut |= cut & ~outcome.truncated
            active = going & ~cut
            log.add(now, output, actions, outcome, ended=now.active & ~active)
            if not going.any():
                break
        return log.finish()

    def _choosing(self, now: Now, free: np.ndarray, log: Log) -> np.ndarray:
        """The rows whose logits matter: those with a free choice, or at their first decision."""
        if now.frame.mask is not None:
            free = free & (now.legal.sum(axis=1) > len(self.task.actions.counts))
        return free | log.first_decisions(now) if self.detailed else free

    def _think(self, now: Now, state: State, hooks: Sequence[Hook], demand: Demand) -> Output:
        observation, mask, taps = now.frame.observation, now.frame.mask, dict(taps_for(hooks, now))
        if edit := taps.pop(STATE, None):
            state = unflatten_state(edit(flatten_state(state, len(now.active))), state)
        observation, state = self.agent.recall(_tapped(observation, taps, ARRIVAL), state)
        observation = _tapped(observation, taps, OBSERVATION)
        # A finished episode's mask may be empty, which would trouble an outside agent.
        if mask is not None and not now.active.all():
            idle = np.arange(mask.shape[1]) == 0 if self.task.actions.single else True
            mask = np.where(now.active[:, None], mask, idle)
        if not taps:
            return self.agent.skim(observation, state, mask, demand)
        output = self.agent.step(observation, state, mask, taps)
        if POLICY in taps and output.logits is not None:
            return replace(output, logits=taps[POLICY](output.logits))
        return output

    def _act(self, now: Now, output: Output, seeds: np.ndarray, free: np.ndarray) -> np.ndarray:
        """The agent's own actions, in the `free` rows."""
        space, mask, seeds = self.task.actions, now.legal[free], seeds[free]
        actions = space.blank(len(free))
        if not len(seeds):
            return actions
        for part in space.parts(mask) if now.frame.mask is not None else []:
            for seed in seeds[~part.any(axis=1)][:1]:
                raise LesionError(f"no action is legal at step {now.step} of episode {seed}.")
        if output.logits is not None:
            actions[free] = self.choice.actions(space, output.logits[free], mask, seeds, now.step)
            return actions
        actions[free] = own = np.asarray(output.action)[free]
        for row in np.flatnonzero(~space.allows(own, mask | (not self.agent.heeds_mask)))[:1]:
            legal = np.flatnonzero(mask[row]).tolist() if space.single else space.space
            raise AgentFailed(
                f"the agent chose action {own[row]} at step {now.step} of episode {seeds[row]}, "
                f"where the legal actions are {legal}."
            )
        return actions


def _tapped(observation: Observation, taps: dict[str, Encode], name: str) -> Observation:
    """Applies the taps of the site `name` and of its parts, and removes them from `taps`."""
    sites = [site for site in taps if site.partition(".")[0] == name]
    return (
        edited(observation, {site: taps.pop(site) for site in sites}, name)
        if sites
        else observation
    )


def _check_finite(
    name: str, values: np.ndarray, rows: np.ndarray, seeds: np.ndarray, step: int
) -> None:
    """`rows` are those that count: a finished episode's may hold anything."""
    if values.dtype.kind != "f" or np.isfinite(values).all():
        return
    wrong = [place for place in np.argwhere(~np.isfinite(values)) if rows[place[0]]]
    if wrong:
        row, *index = wrong[0].tolist()
        raise LesionError(
            f"the task's {name}{index or ''} is {values[row, *index]} at step {step} of episode "
            f"{seeds[row]}. Rewards and observations must be finite."
        )
