"""The network of an agent trained here: encoder → memory → policy and value heads.

Tensors are made on torch's default device, which a job sets before it builds a network.
"""

from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Protocol

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from lesion import heap
from lesion.agents.config import NetworkConfig
from lesion.agents.encoding_cache import EncodingCache
from lesion.agents.hooks import NO_HOOKS, StepHooks
from lesion.agents.modules import ImageLayer, LayerState
from lesion.agents.normalization import InputScale, RewardOffset, ValueScale
from lesion.errors import LesionError
from lesion.files import write_atomically

_FIRST_LOG_STD = -0.5
_EPISODES_WORTH_A_GROUP = 16
"""The fewest short episodes for which a separate pass through the memory pays."""


class Rows(Protocol):
    """A tensor [row, feature], or an object whose slices are such tensors."""

    def __len__(self) -> int: ...

    def __getitem__(self, part: slice, /) -> Tensor: ...


class Network(nn.Module):
    """Encoder → memory → heads, for sequences of steps. `NetworkAgent` plays it step by step."""

    rows_at_once = 2**62
    """The most rows whose activations the encoder keeps. For more, it computes them again in the
    backward pass."""
    action_centre: Tensor
    action_radii: Tensor

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        with torch.device("cpu"):  # so that a seed gives the same weights on every device
            self._build(config)
        self.to(torch.get_default_device())

    def _build(self, config: NetworkConfig) -> None:
        """Creates the layers, and the running statistics if the config asks for them."""
        encoding = config.encoding()
        self.costly = encoding.costly
        self.encoder = encoding.build(config.image or [config.inputs], config.width)
        if isinstance(self.encoder, ImageLayer):
            self.encoder.channels_first = config.channels_first
        self.memory = config.declaration().build(config.width, config.actions)
        self.head = nn.Sequential()
        size = self.memory.size
        if not encoding.linear_heads:
            size = config.head_width
            self.head.extend([nn.Linear(self.memory.size, size), nn.Tanh()])
        self.policy = nn.Linear(size, config.actions)
        self.value = nn.Linear(size, 1)
        if config.parts == []:  # a Box
            self.log_std = nn.Parameter(torch.full((config.actions,), _FIRST_LOG_STD))
        if config.action_range:
            centre, radii = map(torch.tensor, config.action_range)
            self.register_buffer("action_centre", centre, persistent=False)
            self.register_buffer("action_radii", radii, persistent=False)
        self.input_scale = self.value_scale = self.reward_offset = None
        if config.normalized is not None:
            self.value_scale, self.reward_offset = ValueScale(), RewardOffset()
            self.policy.weight.data *= 0.01  # all actions are alike at first, and all values 0
            for zero in (self.policy.bias, self.value.weight, self.value.bias):
                nn.init.zeros_(zero)
        if config.normalized:
            self.input_scale = InputScale(config.inputs, config.normalized, self._channels())

    def _channels(self) -> Tensor | None:
        """The channel of each input, for a picture. A convolution shares its weights among a
        channel's pixels, so those keep a common scale."""
        if not isinstance(self.encoder, ImageLayer):
            return None
        height, width, channels = self.encoder.shape
        inputs = torch.arange(self.config.inputs)
        return inputs // (height * width) if self.config.channels_first else inputs % channels

    def encode(self, observations: Tensor, hooks: StepHooks | None = None) -> Tensor:
        """Turns flattened observations [batch, inputs] into features [batch, width]."""
        if self.input_scale:
            observations = self.input_scale.standardised(observations)
        return self.encoder(observations) if hooks is None else self.encoder(observations, hooks)

    def heads(self, readout: Tensor) -> tuple[Tensor, Tensor]:
        """The policy's outputs [batch, outputs] and the values [batch], from the memory's readout.
        For a Box the outputs are means, and then log standard deviations."""
        hidden = self.head(readout)
        policy = self.policy(hidden)
        if self.config.parts == []:
            log_std: Tensor = self.log_std
            if self.config.action_range:
                policy = self.action_centre + self.action_radii * policy
                log_std = log_std + self.action_radii.log()
            policy = torch.cat([policy, log_std.expand_as(policy)], -1)
        values = self.value(hidden)[..., 0]
        if self.value_scale:
            values = self.value_scale.in_returns(values)
        return policy, values

    def scaled_actions(self, actions: Tensor) -> Tensor:
        """The actions as its memory takes them: in the units of its `action_range`."""
        if not self.config.action_range:
            return actions
        return (actions - self.action_centre) / self.action_radii

    def forward(
        self,
        observations: Rows,
        actions: Tensor,
        mask: Tensor,
        state: LayerState | None = None,
        wanted: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Logits and values of whole episodes; or of chunks, each entered with its `state`.

        `mask` [sequence, time] marks the steps that are not padding, which lies on the right. The
        observations, actions and results have a row per real step, so padding enters no mean.
        With `wanted`, the results hold only those rows.
        """
        features = self._features(observations)
        readout = self._readouts(
            features, self.scaled_actions(actions), mask.numpy(force=True), state
        )
        return self.heads(readout if wanted is None else readout[wanted])

    def _features(self, observations: Rows) -> Tensor:
        """Encodes all rows, in pieces of at most `rows_at_once`."""

        def encoded(start: int) -> Tensor:
            if start:
                heap.trim()
            encode = EncodingCache(self.encode) if self.costly else self.encode
            return encode(observations[start : start + self.rows_at_once])

        starts = range(0, len(observations), self.rows_at_once)
        if len(starts) == 1:
            return encoded(0)
        return torch.cat([checkpoint(encoded, start, use_reentrant=False) for start in starts])

    def _readouts(
        self, features: Tensor, actions: Tensor, mask: np.ndarray, state: LayerState | None
    ) -> Tensor:
        """Runs the memory over each sequence. The features and the result have a row per step."""
        if not self.memory.initial(0):  # without a state, each step is a sequence of its own
            return self.memory(features[:, None], actions[:, None])[:, 0]
        # Padding repeats an episode's last step: a memory is causal, so no real step can tell.
        input_rows = mask.cumsum().reshape(mask.shape) - 1
        output_rows = np.zeros(mask.shape, np.int64)
        readouts = []
        done = 0
        for episodes, steps in _groups_by_length(mask.sum(axis=1)):
            rows = input_rows[episodes, :steps]
            inputs = [
                _select_rows(x, rows.ravel()).unflatten(0, rows.shape) for x in (features, actions)
            ]
            if state is None:
                readout = self.memory(*inputs)
            else:
                entering = tuple(_select_rows(leaf, episodes) for leaf in state)
                readout = self.memory.unroll(inputs[0], inputs[1], entering)
            readouts.append(readout.flatten(0, 1))
            output_rows[episodes, :steps] = done + np.arange(rows.size).reshape(rows.shape)
            done += rows.size
        return _select_rows(
            readouts[0] if len(readouts) == 1 else torch.cat(readouts), output_rows[mask]
        )

    @torch.no_grad()
    def check_memory(self, actions: Tensor, chunks: bool = False) -> None:
        """Raises unless its memory gives the same readouts step by step as for whole episodes, or
        for `chunks`. `actions` [episode, …] are taken at every step."""
        memory = deepcopy(self.memory).eval()
        steps = 5
        first = 2 if chunks else 0
        features = torch.arange(len(actions) * steps * self.config.width).sin()
        features = features.view(len(actions), steps, -1)

        def play() -> tuple[Tensor, LayerState]:
            """The readouts from the step `first` on, and the state that enters that step."""
            state = memory.initial(len(actions))
            states, readouts = [], []
            for step in range(steps):
                states.append(tuple(leaf.clone() for leaf in state))
                readout, state = memory.step(features[:, step], state, NO_HOOKS)
                readouts.append(readout.clone())
                state = memory.remember(state, actions)
            return torch.stack(readouts[first:], 1), states[first]

        with torch.random.fork_rng([]):
            once, entering = play()
            again, _ = play()
            inputs = features[:, first:], torch.stack([actions] * (steps - first), 1)
            whole = memory.unroll(*inputs, entering) if chunks else memory(*inputs)
        # A memory that draws noise cannot be checked so.
        if once.equal(again) and not torch.allclose(once, whole, rtol=0.02, atol=0.02):
            other = "unroll" if chunks else "forward"
            raise LesionError(
                f"step() and {other}() of {type(memory).__name__} give different readouts, so "
                "training would improve another policy than the one that plays."
            )

    def value_error(self, values: Tensor, returns: Tensor) -> Tensor:
        """The mean squared error of the values, divided by the returns' variance if the network
        normalises returns."""
        error = values - returns
        if self.value_scale:
            error = error / self.value_scale.deviation
        return error.square().mean()

    @property
    def return_unit(self) -> float:
        """The returns' standard deviation if the network normalises returns, and else 1."""
        return float(self.value_scale.deviation) if self.value_scale else 1.0

    def rewards_to_learn(self, rewards: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """The rewards [episode, time]. A network that normalises returns subtracts the part that is
        paid whatever the agent does."""
        return self.reward_offset.removed(rewards, mask) if self.reward_offset else rewards

    def follow_returns(self, returns: Tensor) -> None:
        """Adds returns to its statistics, before an update learns from them. No value changes."""
        if self.value_scale:
            self.value_scale.follow(returns, self.value)

    def follow_observations(self, observations: Rows) -> None:
        """Adds observations to its statistics. Call it after an update, since the policy changes
        with the scale of its inputs."""
        if self.input_scale:
            for start in range(0, len(observations), self.rows_at_once):
                self.input_scale.add(observations[start : start + self.rows_at_once])

    def save(self, path: Path) -> None:
        """Writes the weights as safetensors, with the config in the header."""
        write_atomically(path, safetensors.torch.save(self.state_dict(), self.config.metadata()))

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())


def _select_rows(values: Tensor, rows: np.ndarray) -> Tensor:
    return values.index_select(0, torch.as_tensor(rows))


def _groups_by_length(lengths: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Yields groups of episodes, each with its longest length, so that few steps are padding."""
    left = np.arange(len(lengths))
    while len(left):
        longest = int(lengths[left].max())
        short = 2 * lengths[left] <= longest
        if short.sum() < _EPISODES_WORTH_A_GROUP:
            short[:] = False
        yield left[~short], longest
        left = left[short]
