"""`memory: elman`. The heads read the current features beside its output."""

import torch
from torch import Tensor, nn

from lesion.agents.hooks import StepHooks
from lesion.agents.modules import LayerState, MemoryLayer


class ElmanLayer(MemoryLayer):
    """h′ = tanh(W x + U h + b) (Elman, 1990)."""

    state_names = ("h",)

    def __init__(self, width: int) -> None:
        super().__init__(2 * width)
        self.core = nn.RNN(width, width, batch_first=True)
        # Torch's own U nearly halves h at each step; this one keeps its norm (Saxe et al., 2014).
        nn.init.orthogonal_(self.core.all_weights[0][1])

    def initial(self, batch: int) -> LayerState:
        return (torch.zeros(batch, self.core.hidden_size),)

    def step(
        self, features: Tensor, state: LayerState, hooks: StepHooks
    ) -> tuple[Tensor, LayerState]:
        if self._hooked():  # hooks on `core` fire only if the module itself is called
            hidden = self.core(features[:, None], state[0][None])[0][:, 0]
        else:
            hidden = torch.rnn_tanh_cell(features, state[0], *self.core.all_weights[0])
        return torch.cat([features, hidden], -1), (hidden,)

    def unroll(self, features: Tensor, actions: Tensor, state: LayerState) -> Tensor:
        return torch.cat([features, self.core(features, state[0][None])[0]], -1)
