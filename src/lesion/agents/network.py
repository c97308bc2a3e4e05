"""The agents trained here: encoder → memory → policy and value heads.

Tensors are made on torch's default device, which a job sets before it builds a network.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from lesion.agents.base import Agent, Demand, Output, State, Taps
from lesion.agents.blueprint import Blueprint
from lesion.agents.encoder import POLICY_SITE
from lesion.agents.layers.base import untapped
from lesion.agents.layers.image import ImageLayer
from lesion.agents.shortcuts import Encode, Encodings, by_length, encode_distinct
from lesion.tasks.base import Task
from lesion.tasks.spaces import Flattener, Observation

_ROWS_WORTH_SKIPPING = 48  # for fewer, picking out the rest costs more than it saves
_FIRST_LOG_STD = -0.5


class Network(nn.Module):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        self.blueprint = blueprint
        with torch.device("cpu"):  # so that a seed gives the same weights on every device
            self._build(blueprint)
        self.to(torch.get_default_device())

    def _build(self, blueprint: Blueprint) -> None:
        encoding = blueprint.encoding()
        self.costly = encoding.costly
        self.encoder = encoding.build(blueprint.image or [blueprint.inputs], blueprint.width)
        if isinstance(self.encoder, ImageLayer):
            self.encoder.channels_first = blueprint.channels_first
        self.memory = blueprint.declaration().build(blueprint.width, blueprint.actions)
        self.head, size = nn.Sequential(), self.memory.size
        if not encoding.linear_heads:
            size = blueprint.head_width
            self.head.extend([nn.Linear(self.memory.size, size), nn.Tanh()])
        self.policy, self.value = nn.Linear(size, blueprint.actions), nn.Linear(size, 1)
        if blueprint.parts == []:
            self.log_std = nn.Parameter(torch.full((blueprint.actions,), _FIRST_LOG_STD))

    def heads(self, readout: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.head(readout)
        policy = self.policy(hidden)
        if self.blueprint.parts == []:
            policy = torch.cat([policy, self.log_std.expand_as(policy)], -1)
        return policy, self.value(hidden)[..., 0]

    def forward(
        self, observations: Tensor, actions: Tensor, real: Tensor, wanted: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Logits and values of whole episodes, from the initial state.

        `real` [episode, time] marks the steps that are not padding, which lies on the right. The
        other arguments and the results have a row per real step, so padding enters no mean.
        With `wanted`, the results hold only those rows.
        """
        encode = partial(encode_distinct, self.encoder) if self.costly else self.encoder
        readout = self._recall(encode(observations), actions, real.numpy(force=True))
        return self.heads(readout if wanted is None else readout[wanted])

    def _recall(self, features: Tensor, actions: Tensor, real: np.ndarray) -> Tensor:
        if not self.memory.initial(0):
            return self.memory(features[:, None], actions[:, None])[:, 0]
        # Padding repeats an episode's last step: a memory is causal, so no real step can tell.
        rows = real.cumsum().reshape(real.shape) - 1
        readouts, places, done = [], np.zeros(real.shape, np.int64), 0
        for episodes, steps in by_length(real.sum(axis=1)):
            own = rows[episodes, :steps]
            inputs = (_rows(x, own.ravel()).unflatten(0, own.shape) for x in (features, actions))
            readouts.append(self.memory(*inputs).flatten(0, 1))
            places[episodes, :steps] = done + np.arange(own.size).reshape(own.shape)
            done += own.size
        return _rows(readouts[0] if len(readouts) == 1 else torch.cat(readouts), places[real])

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())


class NetworkAgent(Agent):
    """A network as the episode runner sees it."""

    def __init__(self, network: Network, task: Task) -> None:
        self.network = network
        self.sites = network.blueprint.sites()
        space, self._actions = network.blueprint.seen_space(task), task.actions
        self._numbers = task.numbers if space == task.observation_space else Flattener(space)
        self._encode: Encode = network.encoder

    def begin(self, seed: int) -> None:
        if self.network.costly:
            self._encode = Encodings(self.network.encoder)

    def initial_state(self, batch: int) -> State:
        return self.network.memory.initial(batch)

    @torch.inference_mode()
    def step(
        self, observation: Observation, state: State, mask: np.ndarray | None, taps: Taps
    ) -> Output:
        tap = partial(_tap, taps) if taps else untapped
        features = self.network.encoder(torch.as_tensor(self._numbers(observation)), tap)
        readout, state = self.network.memory.step(tap("features", features), state, tap)
        logits, value = self.network.heads(tap("readout", readout))
        return _output(state, tap(POLICY_SITE, logits), value)

    @torch.inference_mode()
    def skim(
        self, observation: Observation, state: State, mask: np.ndarray | None, demand: Demand
    ) -> Output:
        numbers, (live, needed) = self._numbers(observation), demand
        if state and not _worth_picking(live):
            return _output(*self._skim(numbers, state, needed))
        picked = live if state else needed
        rows = torch.as_tensor(np.flatnonzero(picked))
        logits, value = torch.zeros(len(live), self._actions.outputs), torch.zeros(len(live))
        if len(rows):
            own = tuple(leaf.index_select(0, rows) for leaf in state)
            own, logits[rows], value[rows] = self._skim(numbers[picked], own, needed[picked])
            state = tuple(old.index_copy(0, rows, new) for old, new in zip(state, own, strict=True))
        return _output(state, logits, value)

    def _skim(
        self, numbers: np.ndarray, state: State, needed: np.ndarray
    ) -> tuple[State, Tensor, Tensor]:
        network, features = self.network, self._encode(torch.as_tensor(numbers))
        if needed.any() and not _worth_picking(needed, share=0.5):
            readout, state = network.memory.step(features, state, untapped)
            return state, *network.heads(readout)
        logits, value = torch.zeros(len(needed), self._actions.outputs), torch.zeros(len(needed))
        if len(rows := torch.as_tensor(np.flatnonzero(needed))):
            own = (features[rows], tuple(leaf[rows] for leaf in state))
            logits[rows], value[rows] = network.heads(network.memory.step(*own, untapped)[0])
        return network.memory.advance(features, state), logits, value

    @torch.inference_mode()
    def remember(self, state: State, actions: np.ndarray) -> State:
        taken = torch.as_tensor(self._actions.for_network(actions))
        return self.network.memory.remember(state, taken)


def use_one_thread() -> None:
    """Sums split over threads round differently, and results must not depend on `--cores`."""
    torch.set_num_threads(1)


def _worth_picking(rows: np.ndarray, share: float = 0.25) -> bool:
    return len(rows) - int(np.count_nonzero(rows)) >= max(_ROWS_WORTH_SKIPPING, share * len(rows))


def _rows(values: Tensor, rows: np.ndarray) -> Tensor:
    return values.index_select(0, torch.as_tensor(rows))


def _output(state: State, logits: Tensor, value: Tensor) -> Output:
    return Output(state, logits=logits.numpy(force=True), value=value.numpy(force=True))


def _tap(taps: Taps, site: str, value: Tensor) -> Tensor:
    if site not in taps:
        return value
    return torch.as_tensor(taps[site](value.numpy(force=True).copy(order="K")))
