"""`memory: mingru`. The heads read the current features beside its output."""

import torch
from torch import Tensor, nn

from lesion.agents.hooks import StepHooks
from lesion.agents.modules import LayerState, MemoryLayer, chrono_bias, linear_scan


class MinGruLayer(MemoryLayer):
    """h′ = (1 − z) h + z h̃, with z = σ(W_z x + b_z) and h̃ = W_h x + b_h (Feng et al., 2024)."""

    state_names = ("h",)

    def __init__(self, width: int, horizon: int) -> None:
        super().__init__(2 * width)
        self.gate, self.candidate = nn.Linear(width, width), nn.Linear(width, width)
        self.gate.bias.data = -chrono_bias(width, horizon)

    def initial(self, batch: int) -> LayerState:
        return (torch.zeros(batch, self.gate.out_features),)

    def step(
        self, features: Tensor, state: LayerState, hooks: StepHooks
    ) -> tuple[Tensor, LayerState]:
        hidden = state[0].lerp(self.candidate(features), self.gate(features).sigmoid())
        return torch.cat([features, hidden], -1), (hidden,)

    def unroll(self, features: Tensor, actions: Tensor, state: LayerState) -> Tensor:
        gate = self.gate(features).sigmoid()
        hidden = linear_scan(1 - gate, gate * self.candidate(features), state[0])
        return torch.cat([features, hidden], -1)
