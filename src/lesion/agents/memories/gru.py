"""`memory: gru`. The heads read the current features beside its output."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from lesion.agents.hooks import StepHooks
from lesion.agents.modules import LayerState, MemoryLayer, chrono_bias, layer_names


class GruLayer(MemoryLayer):
    """h′ = z h + (1 − z) tanh(W x + r U h), with gates r and z (Cho et al., 2014)."""

    def __init__(self, width: int, layers: int, horizon: int, gain: float) -> None:
        super().__init__(2 * width)
        self.state_names = layer_names("h", layers)
        self.core = nn.GRU(width, width, layers, batch_first=True)
        self.core.all_weights[0][0].data *= gain  # the first layer's input weights
        for layer in range(layers):
            getattr(self.core, f"bias_hh_l{layer}").data.zero_()
            bias = getattr(self.core, f"bias_ih_l{layer}").data.zero_()
            bias.view(3, width)[1] = chrono_bias(width, horizon)  # reset, update, new

    def initial(self, batch: int) -> LayerState:
        return tuple(torch.zeros(batch, self.core.hidden_size) for _ in self.core.all_weights)

    def step(
        self, features: Tensor, state: LayerState, hooks: StepHooks
    ) -> tuple[Tensor, LayerState]:
        if self._hooked():  # hooks on `core` fire only if the module itself is called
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
    """Runs a GRU layer over time: from W x [time, batch, 3 × width] and the first h, it computes
    every later h.

    On a CPU torch's own GRU records each step's operations for autograd, which costs several times
    their arithmetic. Here the derivatives of all steps are formed at once.
    """

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, first: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        width = first.shape[1]
        recurrent = weight.t().contiguous()
        gates = inputs + bias
        new = inputs[..., 2 * width :].clone()
        gates[..., 2 * width :] = bias[2 * width :]  # r, z, and the U h that r multiplies
        hidden = first.repeat(len(inputs) + 1, 1, 1)
        tables = gates, gates[..., : 2 * width], *gates.chunk(3, -1), new, hidden[:-1], hidden[1:]
        # Each step's views into those tables, which it fills in place.
        for all_gates, r_and_z, r, z, u, n, before, after in zip(*tables, strict=True):
            all_gates.addmm_(before, recurrent)
            r_and_z.sigmoid_()
            torch.lerp(n.addcmul_(r, u).tanh_(), before, z, out=after)
        ctx.save_for_backward(gates, new, hidden, weight)
        return hidden[1:]

    @staticmethod
    def backward(ctx: Any, d_outputs: Tensor) -> tuple[Tensor, ...]:
        gates, new, hidden, weight = ctx.saved_tensors
        r, z, u = gates.chunk(3, -1)
        before = hidden[:-1]
        d_gates = torch.empty_like(gates).unflatten(2, (3, -1))
        d_r, d_z, d_u = d_gates.unbind(2)
        d_flat = d_gates.flatten(2)
        # First the derivatives of h′ by the arguments of tanh and of the gates, for all steps at
        # once. They are computed in place, to stay in the cache.
        d_new = _times_complement(new.square().neg_().add_(1), z)
        torch.mul(d_new, r, out=d_u)
        _times_complement(torch.mul(d_u, u, out=d_r), r)
        _times_complement(torch.sub(before, new, out=d_z).mul_(z), z)
        # Then the chain rule, backwards through time.
        d_hidden = torch.zeros_like(hidden)
        d_hidden[1:] = d_outputs
        tables = d_gates, d_flat, z, d_hidden[:-1], d_hidden[1:], d_hidden[1:, :, None]
        steps = list(zip(*tables, strict=True))
        for by_gate, flat, z_now, d_before, d_after, d_after_by_gate in reversed(steps):
            by_gate.mul_(d_after_by_gate)
            d_before.addcmul_(d_after, z_now).addmm_(flat, weight)
        d_weight = d_flat.flatten(0, 1).t() @ before.flatten(0, 1)
        d_bias = d_flat.sum((0, 1))
        torch.mul(d_new, d_hidden[1:], out=d_u)  # W x reaches tanh without the factor r
        return d_flat, d_hidden[0], d_weight, d_bias


def _times_complement(values: Tensor, gate: Tensor) -> Tensor:
    """values × (1 − gate), in place."""
    return values.addcmul_(values, gate, value=-1)
