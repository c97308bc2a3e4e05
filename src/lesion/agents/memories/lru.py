"""`memory: lru`. The heads read the current features beside its output."""

from math import ceil, pi

import torch
from torch import Tensor, nn

from lesion.agents.hooks import StepHooks
from lesion.agents.modules import LayerState, MemoryLayer, linear_scan


class LruLayer(MemoryLayer):
    """h′ = λ h + γ B x and y = Re(C h′) + D x, with λ = exp(−exp(ν) + i exp(θ)) diagonal, and
    γ = √(1 − |λ|²) at first (Orvieto et al., 2023). A complex matrix is held as a real one."""

    state_names = ("h",)

    def __init__(self, width: int, horizon: int) -> None:
        super().__init__(2 * width)
        self.modes = modes = ceil(width / 2)
        # Uniform on a ring, as in the paper. Conjugate modes are alike, so half of it will do.
        squared = torch.empty(modes).uniform_(0.5**2, (horizon / (horizon + 1)) ** 2)
        self.nu = nn.Parameter((-0.5 * squared.log()).log())
        self.theta = nn.Parameter(torch.empty(modes).uniform_(1e-3, pi).log())
        self.log_gamma = nn.Parameter(0.5 * (1 - squared).log())
        self.input = nn.Linear(width, 2 * modes, bias=False)
        self.output = nn.Linear(2 * modes, width, bias=False)
        self.skip = nn.Parameter(torch.randn(width))
        nn.init.normal_(self.input.weight, std=(2 * width) ** -0.5)
        nn.init.normal_(self.output.weight, std=modes**-0.5)

    def initial(self, batch: int) -> LayerState:
        return (torch.zeros(batch, 2 * self.modes),)

    def step(
        self, features: Tensor, state: LayerState, hooks: StepHooks
    ) -> tuple[Tensor, LayerState]:
        # In real numbers, since ONNX has no others.
        radius, angle = (-self.nu.exp()).exp(), self.theta.exp()
        real, imaginary = state[0].reshape(len(features), -1, 2).unbind(-1)
        cos, sin = radius * angle.cos(), radius * angle.sin()
        turned = torch.stack([cos * real - sin * imaginary, sin * real + cos * imaginary], -1)
        drive = self.log_gamma.exp()[:, None] * self.input(features).reshape(turned.shape)
        hidden = (turned + drive).flatten(1)
        return self._readout(features, hidden), (hidden,)

    def unroll(self, features: Tensor, actions: Tensor, state: LayerState) -> Tensor:
        drive = self._drive(features)
        hidden = linear_scan(self._decay().expand_as(drive), drive, _pairs_to_complex(state[0]))
        return self._readout(features, _complex_to_pairs(hidden))

    def _decay(self) -> Tensor:
        """λ, for each mode."""
        return torch.complex(-self.nu.exp(), self.theta.exp()).exp()

    def _drive(self, features: Tensor) -> Tensor:
        """γ B x, for each mode."""
        return self.log_gamma.exp() * _pairs_to_complex(self.input(features))

    def _readout(self, features: Tensor, hidden: Tensor) -> Tensor:
        return torch.cat([features, self.output(hidden) + self.skip * features], -1)


def _pairs_to_complex(pairs: Tensor) -> Tensor:
    return torch.view_as_complex(pairs.unflatten(-1, (-1, 2)).contiguous())


def _complex_to_pairs(values: Tensor) -> Tensor:
    return torch.view_as_real(values).flatten(-2)
