"""Plays episodes to their ends, all of a batch in step.

Nothing is reset in mid-batch, so short episodes get no extra weight and no
transition joins two episodes. A fork is the same episode played again with
hooks, held to its control's actions until the first edit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from lesion import chance
from lesion.agents.base import STATE, Agent, Output, State
from lesion.agents.state import flatten_state, unflatten_state
from lesion.errors import LesionError
from lesion.rollout.choice import Choice
from lesion.rollout.hooks import POLICY, Hook, Now, taps_for
from lesion.rollout.log import Log, legal_actions
from lesion.rollout.schedule import Schedule
from lesion.rollout.trace import NEVER, Trace, join
from lesion.tasks.base import Outcome, Task

Watch = Callable[[Now, Output, np.ndarray, Outcome], None]
"""Called after every step with the agent's output, the actions and their outcome."""


@dataclass(frozen=True)
class Player:
    task: Task
    agent: Agent
    max_steps: int
    choice: Choice = field(default_factory=Choice)

    def play(
        self,
        schedule: Schedule,
        hooks: Sequence[Hook] = (),
        script: np.ndarray | None = None,
        watch: Watch | None = None,
        batch_size: int | None = None,
    ) -> Trace:
        """`script` is [episode, step]: actions that override the agent's, or NEVER."""
        size = batch_size or self.task.batch_size
        batches = np.split(np.arange(len(schedule)), range(size, len(schedule), size))
        return join([self._play(schedule, rows, hooks, script, watch) for rows in batches])

    def _play(
        self,
        schedule: Schedule,
        rows: np.ndarray,
        hooks: Sequence[Hook],
        script: np.ndarray | None,
        watch: Watch | None,
    ) -> Trace:
        part = schedule.take(rows)
        batch = self.task.start(part.seeds, part.cues)
        self.agent.begin(int(chance.integers(2**32, *self.choice.key, int(part.seeds[0]))[0]))
        state = self.agent.initial_state(len(rows))
        log = Log(self.task, part.seeds, batch.cues)
        active, cut = np.ones(len(rows), bool), np.zeros(len(rows), bool)
        for step in range(self.max_steps + 1):
            now = Now(step, rows, active, batch.observe())
            forced = np.full(len(rows), NEVER)
            if script is not None and step < script.shape[1]:
                forced = script[rows, step]
            needed = cut | (active if watch else self._choosing(now, forced, log))
            output = self._think(now, state, hooks, needed)
            if output.value is not None:
                log.trace.final_value[cut] = output.value[cut]
            if not active.any():
                break
            actions = np.where(forced == NEVER, self._act(now, output, part.seeds), forced)
            state = self.agent.remember(output.state, actions)
            outcome = batch.step(actions, active)
            if watch:
                watch(now, output, actions, outcome)
            cut = active & ~outcome.terminated & (outcome.truncated | (step + 1 == self.max_steps))
            active = active & ~outcome.terminated & ~cut
            log.add(now, output, actions, outcome, ended=now.active & ~active)
            if not (active | cut).any():
                break
        return log.finish()

    def _choosing(self, now: Now, forced: np.ndarray, log: Log) -> np.ndarray:
        """The rows whose logits matter: those with a free choice, or at their first decision."""
        free = (legal_actions(self.task, now).sum(axis=1) > 1) & (forced == NEVER)
        return now.active & free | log.first_decisions(now)

    def _think(self, now: Now, state: State, hooks: Sequence[Hook], needed: np.ndarray) -> Output:
        taps = taps_for(hooks, now)
        if STATE in taps:
            state = unflatten_state(taps[STATE](flatten_state(state, len(now.active))), state)
        mask = now.frame.mask
        # A finished episode's mask may be empty, which would trouble an outside agent.
        if mask is not None and not now.active.all():
            mask = np.where(now.active[:, None], mask, np.arange(mask.shape[1]) == 0)
        if not taps:
            return self.agent.skim(now.frame.observation, state, mask, needed)
        output = self.agent.step(now.frame.observation, state, mask, taps)
        if POLICY in taps and output.logits is not None:
            return replace(output, logits=taps[POLICY](output.logits))
        return output

    def _act(self, now: Now, output: Output, seeds: np.ndarray) -> np.ndarray:
        live = now.active
        mask = legal_actions(self.task, now)[live]
        for seed in seeds[live][~mask.any(axis=1)][:1]:
            raise LesionError(f"no action is legal at step {now.step} of episode {seed}.")
        own = Output(
            None, *(None if part is None else part[live] for part in (output.logits, output.action))
        )
        actions = np.zeros(len(live), np.int64)
        actions[live] = self.choice.actions(own, mask, seeds[live], now.step)
        return actions
