"""`memory: lstm`. The heads read the current features beside its output."""

import torch
from torch import Tensor, nn

from lesion.agents.hooks import StepHooks
from lesion.agents.modules import LayerState, MemoryLayer, chrono_bias, layer_names


class LstmLayer(MemoryLayer):
    """c′ = f c + i tanh(W x + U h), h′ = o tanh(c′), with gates i, f and o."""

    def __init__(self, width: int, layers: int, horizon: int, gain: float) -> None:
        super().__init__(2 * width)
        self.state_names = layer_names("hc", layers)
        self.core = nn.LSTM(width, width, layers, batch_first=True)
        self.core.all_weights[0][0].data *= gain  # the first layer's input weights
        for layer in range(layers):
            getattr(self.core, f"bias_hh_l{layer}").data.zero_()
            gates = getattr(self.core, f"bias_ih_l{layer}").data.zero_().view(4, width)
            gates[1] = chrono_bias(width, horizon)  # input, forget, cell, output
            gates[0] = -gates[1]

    def initial(self, batch: int) -> LayerState:
        """h and c of the first layer, then of the second, and so on."""
        return tuple(torch.zeros(2 * self.core.num_layers, batch, self.core.hidden_size))

    def step(
        self, features: Tensor, state: LayerState, hooks: StepHooks
    ) -> tuple[Tensor, LayerState]:
        if self._hooked():  # hooks on `core` fire only if the module itself is called
            before = torch.stack(state[::2]), torch.stack(state[1::2])
            output, after = self.core(features[:, None], before)
            interleaved = torch.stack(after, 1).flatten(0, 1)
            return torch.cat([features, output[:, 0]], -1), tuple(interleaved)
        output, new = features, []
        for layer, weights in enumerate(self.core.all_weights):
            output, cell = torch.lstm_cell(output, state[2 * layer : 2 * layer + 2], *weights)
            new += [output, cell]
        return torch.cat([features, output], -1), tuple(new)

    def unroll(self, features: Tensor, actions: Tensor, state: LayerState) -> Tensor:
        before = torch.stack(state[::2]), torch.stack(state[1::2])
        return torch.cat([features, self.core(features, before)[0]], -1)
