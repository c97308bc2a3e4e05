"""`memory: gru`. The heads read the current features beside its output."""

import torch
from torch import Tensor, nn

from lesion.agents.hooks import StepHooks
from lesion.agents.memory import RecurrentMemory
from lesion.agents.modules import LayerState, MemoryLayer, chrono_bias, layered


class Gru(RecurrentMemory):
    """A gated recurrent unit; its state is h."""

    def build(self, width: int, actions: int) -> MemoryLayer:
        return GruLayer(width, self.layers, self.horizon, self.gain)


class GruLayer(MemoryLayer):
    """h′ = z h + (1 − z) tanh(W x + r U h), with gates r and z (Cho et al., 2014)."""

    def __init__(self, width: int, layers: int, horizon: int, gain: float) -> None:
        super().__init__(2 * width)
        self.state_names = layered("h", layers)
        self.core = nn.GRU(width, width, layers, batch_first=True)
        self.core.all_weights[0][0].data *= gain
        for layer in range(layers):
            getattr(self.core, f"bias_hh_l{layer}").data.zero_()
            bias = getattr(self.core, f"bias_ih_l{layer}").data.zero_()
            bias.view(3, width)[1] = chrono_bias(width, horizon)  # reset, update, new

    def initial(self, batch: int) -> LayerState:
        return tuple(torch.zeros(batch, self.core.hidden_size) for _ in self.core.all_weights)

    def step(
        self, features: Tensor, state: LayerState, hooks: StepHooks
    ) -> tuple[Tensor, LayerState]:
        if self._hooked():
            output, hidden = self.core(features[:, None], torch.stack(state))
            return torch.cat([features, output[:, 0]], -1), tuple(hidden)
        output, new = features, []
        for hidden, weights in zip(state, self.core.all_weights, strict=True):
            output = torch.gru_cell(output, hidden, *weights)
            new.append(output)
        return torch.cat([features, output], -1), tuple(new)

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        return torch.cat([features, self.core(features)[0]], -1)
