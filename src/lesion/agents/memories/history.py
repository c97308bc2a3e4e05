"""`memory: history`: a fixed window of past features and actions, zero before the episode began."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from lesion.agents.hooks import StepHooks
from lesion.agents.modules import LayerState, MemoryLayer, as_vectors


class WindowLayer(MemoryLayer):
    """Joins the current features to those of past steps and their actions, which are its state:
    [batch, window, features and action], oldest first."""

    def __init__(self, width: int, actions: int, window: int) -> None:
        super().__init__(width + window * (width + actions))
        self.width, self.actions, self.window = width, actions, window

    def initial(self, batch: int) -> LayerState:
        return (torch.zeros(batch, self.window, self.width + self.actions),)

    def step(
        self, features: Tensor, state: LayerState, hooks: StepHooks
    ) -> tuple[Tensor, LayerState]:
        (past,) = state
        newest = pad(features, (0, self.actions))[:, None]
        return torch.cat([past.flatten(1), features], -1), (torch.cat([past[:, 1:], newest], 1),)

    def remember(self, state: LayerState, actions: Tensor) -> LayerState:
        state[0][:, -1, self.width :] = as_vectors(actions, self.actions)
        return state

    def unroll(self, features: Tensor, actions: Tensor, state: LayerState) -> Tensor:
        steps = torch.cat([features, as_vectors(actions, self.actions)], -1)
        padded = torch.cat([state[0], steps], 1)
        past = [padded[:, start : start + steps.shape[1]] for start in range(self.window)]
        return torch.cat([*past, features], -1)
