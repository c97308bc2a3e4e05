"""The interfaces of the torch modules that memories and image encoders build."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import ceil

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad

from lesion.agents.hooks import NO_HOOKS, StepHooks

LayerState = tuple[Tensor, ...]
BATCH_STEP = 16
"""Batches of pictures are padded to a multiple of this."""


class MemoryLayer(nn.Module):
    """Turns the encoder's features into the readout, which the policy and value heads read. This
    base class has no state, and passes the features on.

    `step` plays episodes, and `forward` and `unroll` learn from them. Those two loop over `step`,
    unless a subclass has a faster way to the same readouts.
    """

    state_names: Sequence[str] = ()
    """A name for each tensor of its state, for the sites `state.<name>`; by default 0, 1 …"""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        """The width of the readout."""

    def initial(self, batch: int) -> LayerState:
        """The state before the first step: tensors, each batch first."""
        return ()

    def step(
        self, features: Tensor, state: LayerState, hooks: StepHooks
    ) -> tuple[Tensor, LayerState]:
        """[batch, width] → the readout [batch, size], and the next state."""
        return features, state

    def _hooked(self) -> bool:
        """Whether a submodule is read or edited now, so that `step` must take no shortcut."""
        return any(module._forward_hooks for module in self.modules())

    def advance(self, features: Tensor, state: LayerState) -> LayerState:
        """The next state alone, for a step whose readout nobody needs."""
        return self.step(features, state, NO_HOOKS)[1]

    def remember(self, state: LayerState, actions: Tensor) -> LayerState:
        """The state once the step's actions are known."""
        return state

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        """Whole episodes from the initial state: [batch, time, width] → [batch, time, size]."""
        state = self.initial(len(features))
        return self.unroll(features, actions, state) if state else features

    def unroll(self, features: Tensor, actions: Tensor, state: LayerState) -> Tensor:
        """As `forward`, for chunks of episodes that are entered with this state."""
        readouts = []
        for now, action in zip(features.unbind(1), actions.unbind(1), strict=True):
            readout, state = self.step(now, state, NO_HOOKS)
            readouts.append(readout)
            state = self.remember(state, action)
        return torch.stack(readouts, 1)


def linear_scan(decay: Tensor, drive: Tensor, hidden: Tensor) -> Tensor:
    """h_t = decay_t h_{t−1} + drive_t, for [batch, time, size], from `hidden` [batch, size]."""
    states = []
    for kept, added in zip(decay.unbind(1), drive.unbind(1), strict=True):
        hidden = torch.addcmul(added, kept, hidden)
        states.append(hidden)
    return torch.stack(states, 1)


def as_vectors(actions: Tensor, size: int) -> Tensor:
    """The actions as vectors [batch, size]. Discrete ones come as indices, and are made one-hot."""
    return actions if actions.is_floating_point() else one_hot(actions, size).float()


def layer_names(names: str, layers: int) -> list[str]:
    """State names for several layers: "hc" gives h.0, c.0, h.1, c.1 …; for one, h and c."""
    if layers == 1:
        return list(names)
    return [f"{name}.{layer}" for layer in range(layers) for name in names]


def chrono_bias(width: int, horizon: int) -> Tensor:
    """log U(1, horizon): a gate with this bias keeps its value for about that many steps.

    With biases of zero the gradient dies long before it reaches a distant cue.
    """
    return torch.empty(width).uniform_(1, horizon).log()


class ImageLayer(nn.Module, ABC):
    """The base of an encoder's module for pictures. It unflattens the observations for `encode`."""

    def __init__(self, shape: list[int]) -> None:
        super().__init__()
        self.shape = shape
        """(height, width, channels)"""
        self.channels_first = False

    @abstractmethod
    def encode(self, images: Tensor, hooks: StepHooks) -> Tensor:
        """Turns pictures [batch, channel, row, column] into features [batch, width]."""

    def forward(self, observations: Tensor, hooks: StepHooks = NO_HOOKS) -> Tensor:
        count = len(observations)
        if not hooks:  # convolutions are compiled anew for each batch size, so use few
            observations = pad(observations, (0, 0, 0, -count % BATCH_STEP))
        if self.channels_first:
            images = observations.view(-1, self.shape[2], *self.shape[:2])
        else:
            images = observations.view(-1, *self.shape).permute(0, 3, 1, 2)
        return self.encode(hooks("input", images), hooks)[:count]


def pixels_after_strides(shape: list[int], times: int) -> int:
    """How many pixels are left after that many strides of 2."""
    return ceil(shape[0] / 2**times) * ceil(shape[1] / 2**times)


def initialise(network: nn.Module, gain: float) -> None:
    """Gives the layers Xavier's weights and no bias, so that a single lit pixel shows in every
    layer from the start."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.xavier_uniform_(layer.weight, gain)
            nn.init.zeros_(layer.bias)
