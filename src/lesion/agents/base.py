"""What the episode runner needs of an agent."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lesion.tasks.spaces import Observation

State = Any
"""An array or tensor, or a tuple or dict of them, batch first. None holds nothing."""
Taps = Mapping[str, Callable[[np.ndarray], np.ndarray]]
"""For some of the agent's sites, a function that reads the site's value and may replace it."""
STATE = "state"
"""The site that every agent with a memory has: the whole state, as it enters a step."""


@dataclass(frozen=True)
class Output:
    """Either logits, from which the runner chooses, or the agent's own choice."""

    state: State
    logits: np.ndarray | None = None
    action: np.ndarray | None = None
    value: np.ndarray | None = None


class Demand(NamedTuple):
    """Which rows of a step matter."""

    live: np.ndarray
    """Those whose next state is read."""
    needed: np.ndarray
    """Those of them whose logits and value are read too."""


class Agent(ABC):
    sites: tuple[str, ...] = ()
    """The sites inside a step that taps can reach."""
    heeds_mask = True
    """False for an agent that was trained without the task's mask, and so may go against it."""

    @abstractmethod
    def initial_state(self, batch: int) -> State: ...

    @abstractmethod
    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, taps: Taps
    ) -> Output: ...

    def skim(
        self, observation: Observation, state: State, mask: np.ndarray | None, demand: Demand
    ) -> Output:
        """An untapped step, which may skip what is not in demand."""
        return self.step(observation, state, mask, {})

    def remember(self, state: State, actions: np.ndarray) -> State:
        """The state once the actions are known."""
        return state

    def begin(self, seed: int) -> None:  # noqa: B027
        """Called before a batch; an agent with randomness of its own seeds it here."""
