"""The agents trained here: encoder → memory → policy and value heads."""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from lesion.agents.base import Agent, Output, State, Taps
from lesion.agents.blueprint import Blueprint
from lesion.agents.memory import NETWORK_SITES
from lesion.tasks.base import Task
from lesion.tasks.spaces import Observation

_ROWS_WORTH_SKIPPING = 48  # for fewer, picking out the rest costs more than it saves


class Network(nn.Module):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        encoder = nn.Linear(blueprint.inputs, blueprint.width)
        # With torch's own start, the bias drowns a sparse observation and all steps look alike.
        nn.init.orthogonal_(encoder.weight, nn.init.calculate_gain("relu"))
        nn.init.zeros_(encoder.bias)
        self.encoder = nn.Sequential(encoder, nn.ReLU())
        self.memory = blueprint.declaration().build(blueprint.width, blueprint.actions)
        self.head = nn.Sequential(nn.Linear(self.memory.size, blueprint.head_width), nn.Tanh())
        self.policy = nn.Linear(blueprint.head_width, blueprint.actions)
        self.value = nn.Linear(blueprint.head_width, 1)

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
        self.sites = (*NETWORK_SITES, *network.blueprint.declaration().sites)
        self._numbers = task.numbers

    def initial_state(self, batch: int) -> State:
        return self.network.memory.initial(batch)

    @torch.no_grad()
    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, taps: Taps
    ) -> Output:
        return self._think(self._features(observation), state, taps)

    @torch.no_grad()
    def skim(
        self, observation: Observation, state: State, mask: np.ndarray | None, needed: np.ndarray
    ) -> Output:
        features = self._features(observation)
        if needed.any() and (~needed).sum() < max(_ROWS_WORTH_SKIPPING, needed.sum()):
            return self._think(features, state, {})
        logits = np.zeros((len(needed), self.network.blueprint.actions), np.float32)
        value, rows = np.zeros(len(needed), np.float32), torch.from_numpy(needed)
        if needed.any():
            part = self._think(features[rows], tuple(leaf[rows] for leaf in state), {})
            logits[needed], value[needed] = part.logits, part.value
        return Output(self.network.memory.advance(features, state), logits=logits, value=value)

    def _features(self, observation: Observation) -> Tensor:
        return self.network.encoder(torch.from_numpy(self._numbers(observation)))

    def _think(self, features: Tensor, state: State, taps: Taps) -> Output:
        tap = partial(_tap, taps)
        readout, state = self.network.memory.step(tap("features", features), state, tap)
        logits, value = self.network.heads(tap("readout", readout))
        return Output(state, logits=logits.numpy(), value=value.numpy())

    @torch.no_grad()
    def remember(self, state: State, actions: np.ndarray) -> State:
        return self.network.memory.remember(state, torch.from_numpy(actions))


def use_one_thread() -> None:
    """Sums split over threads round differently, and results must not depend on `--cores`."""
    torch.set_num_threads(1)


def _tap(taps: Taps, site: str, value: Tensor) -> Tensor:
    return torch.from_numpy(taps[site](value.numpy().copy())) if site in taps else value
