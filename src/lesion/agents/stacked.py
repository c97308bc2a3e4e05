"""An agent together with its frame stack, whose older frames become part of its state.

Every edit and probe of a state then reaches them, and an edit lasts until they have moved out.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from lesion.agents.base import Agent, AgentWrapper, Demand, Output, State
from lesion.agents.hooks import StepHooks
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation, edited, parts_of, values_of
from lesion.tasks.trees import leaves


class StackedAgent(AgentWrapper):
    """Wraps an agent whose task stacks frames. Its state is a tuple of the inner agent's state, the
    older frames of each stacked part, and whether the episode has begun."""

    def __init__(self, agent: Agent, task: Task) -> None:
        super().__init__(agent)
        self._stacks = task.observed_history.stacks
        self._space = task.observation_space

    def initial_state(self, batch: int) -> State:
        """Zeros for the older frames, each [batch, values before the stack's axis, frame, values
        after it]."""
        older = {}
        for name, stack in self._stacks.items():
            outer, count, inner = stack.layout
            dtype = parts_of(self._space)[name].dtype
            older[name] = np.zeros((batch, outer, count - 1, inner), dtype)
        return self.agent.initial_state(batch), older, np.zeros(batch, bool)

    def leaf_names(self, state: State) -> list[str]:
        inner = [name or "own" for name in self.agent.leaf_names(state[0])]
        return inner + ["frames" for _ in leaves(state[1:])]

    def recall(self, observation: Observation, state: State) -> tuple[Observation, State]:
        """Returns the observation with its older frames taken from the state, and the state with
        the frames for the next step."""
        inner, older, begun = state

        def restacked(name: str, values: np.ndarray) -> np.ndarray:
            stack = self._stacks[name]
            frames = np.where(begun[:, None, None, None], older[name], stack.at_reset(values))
            return stack.joined(frames, values)

        observation = edited(observation, {name: partial(restacked, name) for name in older})
        parts = values_of(self._space, observation)
        kept = {name: stack.frames(parts[name])[:, :, 1:] for name, stack in self._stacks.items()}
        return observation, (inner, kept, np.ones_like(begun))

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        output = self.agent.step(observation, state[0], mask, hooks)
        return replace(output, state=(output.state, *state[1:]))

    def skim(
        self, observation: Observation, state: State, mask: np.ndarray | None, demand: Demand
    ) -> Output:
        output = self.agent.skim(observation, state[0], mask, demand)
        return replace(output, state=(output.state, *state[1:]))

    def remember(self, state: State, actions: np.ndarray) -> State:
        return self.agent.remember(state[0], actions), *state[1:]
