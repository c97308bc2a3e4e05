"""Does an adapter keep memory outside its state, where no intervention can reach it?

Between its real steps it is given other episodes' observations and states, and what it returns for
those decoy steps is thrown away. An agent whose memory is all in its state plays on as before.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from lesion import chance
from lesion.agents.base import Agent, AgentWrapper, Output, State, flatten_state, unflatten_state
from lesion.agents.hooks import NO_HOOKS, StepHooks
from lesion.rollout.repeats import task_differs
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.trace import NEVER, first_difference
from lesion.tasks.spaces import Observation
from lesion.tasks.trees import map_with_path

_EPISODES, _EPISODES_IF_UNBATCHED = 64, 16
_FEWEST_EPISODES = 2
_STEP_BUDGET = 5000


def hides_memory(runner: Runner, schedule: Schedule, mean_length: float) -> bool:
    """Whether decoy steps change the agent's actions in the first few of these episodes."""
    if not runner.agent.runs_user_code:
        return False
    count = _EPISODES_IF_UNBATCHED if runner.singly else _EPISODES
    count = min(count, max(_FEWEST_EPISODES, int(_STEP_BUDGET / mean_length)))
    few = schedule.take(np.arange(min(count, len(schedule))))
    plain = replace(runner, agent=_WithDecoys(runner.agent, show_decoys=False)).play(few)
    distracted = replace(runner, agent=_WithDecoys(runner.agent, show_decoys=True)).play(few)
    diverges_at = first_difference(plain.actions, distracted.actions, NEVER)
    # An environment that carries something over its reset shows other things the second time.
    if task_differs(plain, distracted, diverges_at):
        return False
    return bool((diverges_at != NEVER).any())


class _WithDecoys(AgentWrapper):
    """Takes a decoy step after each real one, if `show_decoys`. Random generators are seeded at
    every step, so that a decoy uses up no draw."""

    def __init__(self, agent: Agent, show_decoys: bool) -> None:
        super().__init__(agent)
        self._show_decoys = show_decoys
        self._inputs: list[tuple[Any, ...]] = []

    def initial_state(self, batch: int) -> State:
        self._batch, self._step = batch, 0
        self._last_episode = self._inputs
        self._inputs = []
        return super().initial_state(batch)

    def begin(self, seed: int) -> None:
        self._seed = seed
        super().begin(seed)

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        state = self._copy(state)
        if self._batch == 1:  # the decoy is a step of the previous episode
            self._inputs.append((observation, state, mask))
            earlier = self._last_episode
            decoy = earlier[self._step % len(earlier)] if earlier else None
        else:  # the decoy is another row of the batch
            decoy = (_rolled(observation), self._copy(state, shift=1), _rolled(mask))
        if self._step == 0:  # for a memory that keeps the first thing it sees
            self._step_on_decoy(decoy)
        self._reseed("agent")
        output = self.agent.step(observation, self._copy(state), mask, NO_HOOKS)
        output = replace(output, state=self._copy(output.state))
        self._step_on_decoy(decoy)
        self._reseed("task")
        self._step += 1
        return output

    def _step_on_decoy(self, decoy: tuple[Any, ...] | None) -> None:
        if self._show_decoys and decoy:
            observation, state, mask = decoy
            self.agent.step(observation, self._copy(state), mask, NO_HOOKS)

    def _reseed(self, purpose: str) -> None:
        seed = int(chance.integers(2**32, purpose, self._seed, self._step)[0])
        chance.seed_globals(seed)
        self.agent.begin(seed)

    def _copy(self, state: State, shift: int = 0) -> State:
        """Returns a copy of the state, with its episodes rotated by `shift` rows."""
        return unflatten_state(np.roll(flatten_state(state, self._batch), shift, axis=0), state)


def _rolled(values: Any) -> Any:
    """A batched observation or mask, with each episode's row moved to the next episode."""
    return map_with_path(lambda _, part: np.roll(part, 1, axis=0), values)
