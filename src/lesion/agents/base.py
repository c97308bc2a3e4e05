"""What the episode runner needs of an agent, and any agent's state as one matrix."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lesion.agents.hooks import NO_HOOKS, StepHooks
from lesion.errors import LesionError
from lesion.tasks.spaces import Observation

State = Any
"""An array or tensor, or a tuple or dict of them, batch first. None holds nothing."""
STATE = "state"
"""The site that every agent with a memory has: the whole state, as it enters a step."""


class AgentFailed(LesionError):
    """An outside agent could not take the values that it was given."""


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
    """Acts for a batch of episodes. All that it remembers is in the state that it is handed."""

    sites: tuple[str, ...] = ()
    """The sites inside a step that hooks can reach."""
    heeds_mask = True
    """False for an agent that was trained without the task's mask, and so may go against it."""
    opaque = False
    """Whether it runs a user's code, which may keep memory outside the state."""
    caveats: tuple[str, ...] = ()
    """Doubts that it is being played as it was trained."""

    @abstractmethod
    def initial_state(self, batch: int) -> State: ...

    @abstractmethod
    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output: ...

    def skim(
        self, observation: Observation, state: State, mask: np.ndarray | None, demand: Demand
    ) -> Output:
        """A step without hooks, which may skip what is not in demand."""
        return self.step(observation, state, mask, NO_HOOKS)

    def recall(self, observation: Observation, state: State) -> tuple[Observation, State]:
        """What to act on, for an agent part of whose state reaches it as observation."""
        return observation, state

    def remember(self, state: State, actions: np.ndarray) -> State:
        """The state once the actions are known."""
        return state

    def begin(self, seed: int) -> None:  # noqa: B027
        """Called before a batch; an agent with randomness of its own seeds it here."""


class AgentWrapper(Agent):
    """Passes everything on to another agent; a subclass changes some of it."""

    def __init__(self, agent: Agent) -> None:
        self.agent, self.sites, self.heeds_mask = agent, agent.sites, agent.heeds_mask

    def initial_state(self, batch: int) -> State:
        return self.agent.initial_state(batch)

    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        return self.agent.step(observation, state, mask, hooks)

    def remember(self, state: State, actions: np.ndarray) -> State:
        return self.agent.remember(state, actions)

    def begin(self, seed: int) -> None:
        self.agent.begin(seed)


def leaves(state: State) -> Iterator[Any]:
    """The state's arrays or tensors, depth first; a dict's by sorted key."""
    if isinstance(state, dict):
        state = [state[key] for key in sorted(state, key=str)]
    if isinstance(state, tuple | list):
        for part in state:
            yield from leaves(part)
    elif state is not None:
        yield state


def to_numpy(value: Any) -> np.ndarray:
    """An array, from an array or from a tensor on any device."""
    return np.asarray(value.detach().cpu() if _is_tensor(value) else value)


def flatten_state(state: State, batch: int) -> np.ndarray:
    """A new [batch, size] array, in a float type that holds every part's values."""
    parts = [to_numpy(leaf) for leaf in leaves(state)]
    columns = [part.reshape(batch, part.size // batch) for part in parts]
    return np.concatenate([np.zeros((batch, 0), np.float32), *columns], axis=1)


def unflatten_state(matrix: np.ndarray, like: State) -> State:
    """The inverse of `flatten_state`. Whole-number parts are rounded."""
    sizes = [int(np.prod(leaf.shape[1:])) for leaf in leaves(like)]
    return _rebuild(like, iter(np.split(matrix, np.cumsum(sizes)[:-1], axis=1)))


def _rebuild(like: State, parts: Iterator[np.ndarray]) -> State:
    if like is None:
        return None
    if isinstance(like, dict):
        built = {key: _rebuild(like[key], parts) for key in sorted(like, key=str)}
        return {key: built[key] for key in like}
    if isinstance(like, tuple | list):
        items = [_rebuild(part, parts) for part in like]
        return type(like)(*items) if hasattr(like, "_fields") else type(like)(items)
    dtype = to_numpy(like).dtype
    values = next(parts).reshape(like.shape)
    values = (values if dtype.kind == "f" else np.rint(values)).astype(dtype, order="C")
    return like.new_tensor(values) if _is_tensor(like) else values


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "new_tensor")  # asking torch would mean importing it
