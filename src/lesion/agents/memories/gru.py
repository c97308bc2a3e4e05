"""`memory: gru`. The heads read the current features beside its output."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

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

    def unroll(self, features: Tensor, actions: Tensor, state: LayerState) -> Tensor:
        if not features.is_cpu:
            return torch.cat([features, self.core(features, torch.stack(state))[0]], -1)
        output = features.transpose(0, 1)
        for hidden, (w_ih, w_hh, b_ih, b_hh) in zip(state, self.core.all_weights, strict=True):
            output = _Recurrence.apply(linear(output, w_ih, b_ih), hidden, w_hh, b_hh)
        return torch.cat([features, output.transpose(0, 1)], -1)


class _Recurrence(torch.autograd.Function):
    """From W x [time, batch, 3 × width] and the first h, every later h.

    On a CPU torch's own GRU records each step's operations for autograd, which costs several times
    their arithmetic. Here the derivatives of all steps are formed at once.
    """

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, first: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        width, recurrent = first.shape[1], weight.t().contiguous()
        gates, new = inputs + bias, inputs[..., 2 * width :].clone()
        gates[..., 2 * width :] = bias[2 * width :]  # r, z, and the U h that r multiplies
        hidden = first.repeat(len(inputs) + 1, 1, 1)
        tables = gates, gates[..., : 2 * width], *gates.chunk(3, -1), new, hidden[:-1], hidden[1:]
        for whole, both, r, z, u, n, before, after in zip(*tables, strict=True):
            whole.addmm_(before, recurrent)
            both.sigmoid_()
            torch.lerp(n.addcmul_(r, u).tanh_(), before, z, out=after)
        ctx.save_for_backward(gates, new, hidden, weight)
        return hidden[1:]

    @staticmethod
    def backward(ctx: Any, from_outputs: Tensor) -> tuple[Tensor, ...]:
        gates, new, hidden, weight = ctx.saved_tensors
        (r, z, u), before = gates.chunk(3, -1), hidden[:-1]
        by_gates = torch.empty_like(gates).unflatten(2, (3, -1))
        (by_r, by_z, by_u), flat = by_gates.unbind(2), by_gates.flatten(2)
        # ∂h′ by the arguments of tanh and of the gates; in place, to stay in the cache.
        by_new = _times_rest(new.square().neg_().add_(1), z)
        _times_rest(torch.mul(torch.mul(by_new, r, out=by_u), u, out=by_r), r)
        _times_rest(torch.sub(before, new, out=by_z).mul_(z), z)
        total = torch.zeros_like(hidden)
        total[1:] = from_outputs
        steps = zip(by_gates, flat, z, total[:-1], total[1:], total[1:, :, None], strict=True)
        for apart, whole, kept, earlier, later, for_each_gate in reversed([*steps]):
            apart.mul_(for_each_gate)
            earlier.addcmul_(later, kept).addmm_(whole, weight)
        of_weight, of_bias = flat.flatten(0, 1).t() @ before.flatten(0, 1), flat.sum((0, 1))
        torch.mul(by_new, total[1:], out=by_u)
        return flat, total[0], of_weight, of_bias


def _times_rest(values: Tensor, gate: Tensor) -> Tensor:
    """values × (1 − gate), in place."""
    return values.addcmul_(values, gate, value=-1)
