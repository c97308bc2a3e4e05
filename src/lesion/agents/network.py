"""The agents trained here: encoder → memory → policy and value heads."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from lesion.agents.base import Agent, Output, State, Taps
from lesion.agents.blueprint import Blueprint
from lesion.agents.encoder import POLICY_SITE
from lesion.agents.layers.base import untapped
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation

_ROWS_WORTH_SKIPPING = 48  # for fewer, picking out the rest costs more than it saves


class Network(nn.Module):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        encoding = blueprint.encoding()
        self.encoder = encoding.build(blueprint.image or [blueprint.inputs], blueprint.width)
        self.memory = blueprint.declaration().build(blueprint.width, blueprint.actions)
        self.head, size = nn.Sequential(), self.memory.size
        if not encoding.linear_heads:
            size = blueprint.head_width
            self.head.extend([nn.Linear(self.memory.size, size), nn.Tanh()])
        self.policy, self.value = nn.Linear(size, blueprint.actions), nn.Linear(size, 1)

    def heads(self, readout: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.head(readout)
        return self.policy(hidden), self.value(hidden)[..., 0]

    def forward(
        self, observations: Tensor, actions: Tensor, real: Tensor, wanted: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Logits and values of whole episodes, from the initial state.

        The arguments are [episode, time, …], padded on the right; `real` marks what is not
        padding. The results have a row per real (or `wanted`) step, so padding enters no mean.
        """
        encoded = self.encoder(observations[real])
        features = encoded.new_zeros(*real.shape, encoded.shape[-1]).index_put((real,), encoded)
        return self.heads(self.memory(features, actions)[real if wanted is None else wanted])

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())


class NetworkAgent(Agent):
    """A network as the episode runner sees it."""

    def __init__(self, network: Network, task: Task) -> None:
        self.network = network
        self.sites = network.blueprint.sites()
        self._numbers = task.numbers

    def initial_state(self, batch: int) -> State:
        return self.network.memory.initial(batch)

    @torch.no_grad()
    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, taps: Taps
    ) -> Output:
        tap = partial(_tap, taps) if taps else untapped
        features = self.network.encoder(torch.from_numpy(self._numbers(observation)), tap)
        readout, state = self.network.memory.step(tap("features", features), state, tap)
        logits, value = self.network.heads(tap("readout", readout))
        return Output(state, logits=tap(POLICY_SITE, logits).numpy(), value=value.numpy())

    @torch.no_grad()
    def skim(
        self, observation: Observation, state: State, mask: np.ndarray | None, needed: np.ndarray
    ) -> Output:
        if needed.any() and state and (~needed).sum() < max(_ROWS_WORTH_SKIPPING, needed.sum()):
            return self.step(observation, state, mask, {})
        network, rows = self.network, torch.from_numpy(needed)
        numbers = torch.from_numpy(self._numbers(observation))
        logits, value = torch.zeros(len(rows), network.blueprint.actions), torch.zeros(len(rows))
        features = network.encoder(numbers if state else numbers[rows])
        if needed.any():
            own = (features[rows] if state else features, tuple(leaf[rows] for leaf in state))
            logits[rows], value[rows] = network.heads(network.memory.step(*own, untapped)[0])
        return Output(
            network.memory.advance(features, state), logits=logits.numpy(), value=value.numpy()
        )

    @torch.no_grad()
    def remember(self, state: State, actions: np.ndarray) -> State:
        return self.network.memory.remember(state, torch.from_numpy(actions))


def use_one_thread() -> None:
    """Sums split over threads round differently, and results must not depend on `--cores`."""
    torch.set_num_threads(1)


def _tap(taps: Taps, site: str, value: Tensor) -> Tensor:
    return torch.from_numpy(taps[site](value.numpy().copy(order="K"))) if site in taps else value
