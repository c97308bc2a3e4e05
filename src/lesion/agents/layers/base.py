"""The interface of a memory's torch module."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

Tap = Callable[[str, Tensor], Tensor]
"""Passes a site's value through whatever experiment is reading or editing it."""
LayerState = tuple[Tensor, ...]


class MemoryLayer(nn.Module):
    """Turns the encoder's features into what the heads read. As it stands, it keeps nothing.

    `step` and `forward` must agree: the first plays episodes, the second learns from them.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        """The width of the readout."""

    def initial(self, batch: int) -> LayerState:
        return ()

    def step(self, features: Tensor, state: LayerState, tap: Tap) -> tuple[Tensor, LayerState]:
        """[batch, width] → the readout [batch, size], and the next state."""
        return features, state

    def advance(self, features: Tensor, state: LayerState) -> LayerState:
        """The next state alone, for a step whose readout nobody needs."""
        return self.step(features, state, untapped)[1]

    def remember(self, state: LayerState, actions: Tensor) -> LayerState:
        """The state once the step's actions are known."""
        return state

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        """Whole episodes from the initial state: [batch, time, width] → [batch, time, size]."""
        return features


def untapped(site: str, value: Tensor) -> Tensor:
    return value


def as_vectors(actions: Tensor, size: int) -> Tensor:
    """Discrete actions come as indices, and all others as vectors already."""
    return actions if actions.is_floating_point() else one_hot(actions, size).float()


def chrono_bias(width: int, horizon: int) -> Tensor:
    """log U(1, horizon): a gate with this bias keeps its value for about that many steps.

    With biases of zero the gradient dies long before it reaches a distant cue.
    """
    return torch.empty(width).uniform_(1, horizon).log()
