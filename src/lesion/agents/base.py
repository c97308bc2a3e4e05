"""What the episode runner needs of an agent, and any agent's state as one matrix."""

from abc import ABC, abstractmethod
from collections import defaultdict
from contextlib import AbstractContextManager
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from lesion import chance
from lesion.agents.hooks import NO_HOOKS, StepHooks
from lesion.errors import LesionError
from lesion.tasks.spaces import Observation
from lesion.tasks.trees import is_tensor, leaves, named_leaves, to_numpy, with_leaves

State = Any
"""An array or tensor, or a tuple or dict of them, batch first. None holds nothing."""
STATE = "state"
"""The site that every agent with a memory has: the whole state, as it enters a step."""


class AgentFailed(LesionError):
    """An outside agent could not take the values that it was given."""


@dataclass(frozen=True)
class Output:
    """What an agent returns for a step. Without an `action`, the runner chooses from the
    `logits`."""

    state: State
    logits: np.ndarray | None = None
    action: np.ndarray | None = None
    value: np.ndarray | None = None


class Demand(NamedTuple):
    """Which rows of a step matter, as masks [batch]. An agent may skip the work for the others."""

    live: np.ndarray
    """The rows whose next state is read."""
    needed: np.ndarray
    """The live rows whose logits and value are read too."""


class Agent(ABC):
    """Acts for a batch of episodes. All that it remembers is in the state that it is handed."""

    sites: tuple[str, ...] = ()
    """The sites inside a step that hooks can reach."""
    module: Any = None
    """Its `torch.nn.Module`, if it has one whose submodules are sites too."""
    reach: int | None = None
    """The length of its window, if its memory is one."""
    has_critic = True
    """False if its values were never trained, and so mean nothing."""
    heeds_mask = True
    """False for an agent that was trained without the task's mask, and so may go against it."""
    mask_unknown = False
    """Whether its file leaves open if it was trained with the mask."""
    clipped = True
    """Whether its actions are clipped to a Box even where the environment would take them."""
    from_outside = False
    """Whether it was trained elsewhere, and so may have been scored by other rules than ours."""
    runs_user_code = False
    """Whether it runs a user's code, which may keep memory outside the state."""
    caveats: tuple[str, ...] = ()
    """Sentences for the report, on why it may not be played as it was trained."""

    @abstractmethod
    def initial_state(self, batch: int) -> State:
        """The state before an episode's first step, for that many episodes."""

    @abstractmethod
    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, hooks: StepHooks
    ) -> Output:
        """Acts on a batch of observations, and passes the value of each of its sites through
        `hooks`. `mask` [batch, action] marks the legal actions."""

    def leaf_names(self, state: State) -> list[str]:
        """For each of `leaves(state)` a dotted name, which makes it the site `state.<name>`."""
        return list(named_leaves(state))

    def skim(
        self, observation: Observation, state: State, mask: np.ndarray | None, demand: Demand
    ) -> Output:
        """A step without hooks, which may skip the rows that `demand` does not ask for."""
        return self.step(observation, state, mask, NO_HOOKS)

    def step_live(
        self,
        observation: Observation,
        state: State,
        mask: np.ndarray | None,
        hooks: StepHooks,
        live: np.ndarray,
    ) -> Output:
        """A step with hooks, which may skip the rows that are not `live`."""
        return self.step(observation, state, mask, hooks)

    def recall(self, observation: Observation, state: State) -> tuple[Observation, State]:
        """The observation to act on and the state to go on with. They change only in an agent whose
        state holds part of its observation, as a frame stack does."""
        return observation, state

    def remember(self, state: State, actions: np.ndarray) -> State:
        """The state with the step's actions taken in, for an agent that remembers those."""
        return state

    def begin(self, seed: int) -> None:  # noqa: B027
        """Called before a batch; an agent with randomness of its own seeds it here."""

    def aside(self) -> AbstractContextManager[None]:
        """A context in which steps use up no random draws, and so leave later steps as they
        were."""
        return chance.restoring()

    def greedy(self) -> "Agent | None":
        """The same agent taking its best actions, if it samples and its library offers both."""
        return None

    def flattened(self, observation: Observation) -> np.ndarray | None:
        """The value of the site `flattened`, if it has that site."""
        return None


class AgentWrapper(Agent):
    """Passes everything on to another agent; a subclass changes some of it."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.sites = agent.sites
        self.heeds_mask = agent.heeds_mask
        self.module = agent.module
        self.has_critic = agent.has_critic
        self.reach = agent.reach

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

    def aside(self) -> AbstractContextManager[None]:
        return self.agent.aside()


def is_state(site: str) -> bool:
    """Whether the site is the state, or a part of it."""
    return site.partition(".")[0] == STATE


def state_columns(agent: Agent, state: State) -> dict[str, np.ndarray]:
    """For each site of the state, its columns of `flatten_state`. Leaves whose names begin alike
    form a site too: `state.h` is `state.h.0` and `state.h.1`."""
    columns = defaultdict(list)
    start = 0
    for name, leaf in zip(agent.leaf_names(state), leaves(state), strict=True):
        size = prod(leaf.shape[1:])
        if size == 0:
            continue
        path = [STATE, *filter(None, name.split("."))]
        for depth in range(1, len(path) + 1):
            columns[".".join(path[:depth])].append(np.arange(start, start + size))
        start += size
    return {site: np.concatenate(parts) for site, parts in columns.items()}


def like_leaf(values: np.ndarray, like: Any) -> Any:
    """`values` in the type of `like`, and on its device. Whole numbers are rounded."""
    dtype = to_numpy(like[:0]).dtype
    if dtype.kind != "f":
        values = np.rint(values)
    values = values.astype(dtype, order="C")
    return like.new_tensor(values) if is_tensor(like) else values


def flatten_state(state: State, batch: int) -> np.ndarray:
    """Joins the state's leaves into a new [batch, size] array, in a float type that holds them
    all."""
    parts = [to_numpy(leaf) for leaf in leaves(state)]
    columns = [part.reshape(batch, part.size // batch) for part in parts]
    return np.concatenate([np.zeros((batch, 0), np.float32), *columns], axis=1)


def unflatten_state(matrix: np.ndarray, like: State) -> State:
    """The inverse of `flatten_state`. `like` may be of another batch size."""
    old = leaves(like)
    parts = np.split(matrix, np.cumsum([prod(leaf.shape[1:]) for leaf in old])[:-1], axis=1)
    shaped = (x.reshape(len(x), *leaf.shape[1:]) for x, leaf in zip(parts, old, strict=False))
    return with_leaves(like, map(like_leaf, shaped, old))
