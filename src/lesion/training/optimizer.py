"""Adam with gradient clipping, on torch's functional form.

The `torch.optim.Adam` class imports the compiler on first use, which takes a
good part of a small run's whole time.
"""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from lesion.rollout.selector import NotFinite


class Optimizer:
    """Adam with torch's defaults. Set `learning_rate` before each `step(loss)`."""

    def __init__(self, network: nn.Module, max_gradient_norm: float) -> None:
        self._parameters: list[Tensor] = list(network.parameters())
        self._max_norm = max_gradient_norm
        self._means = [torch.zeros_like(p) for p in self._parameters]
        self._squares = [torch.zeros_like(p) for p in self._parameters]
        self._steps = [torch.zeros(()) for _ in self._parameters]
        self.learning_rate = 0.0

    def state(self) -> dict[str, Tensor]:
        """The live tensors, by name: copy into them to restore."""
        tensors = [*self._parameters, *self._means, *self._squares, *self._steps]
        return {str(i): tensor.detach() for i, tensor in enumerate(tensors)}

    def step(self, loss: Tensor) -> None:
        gradients = list(torch.autograd.grad(loss, self._parameters, materialize_grads=True))
        norm = float(torch.cat([gradient.flatten() for gradient in gradients]).norm())
        if not (loss.isfinite() and norm < float("inf")):
            raise NotFinite("the loss or its gradient is not finite.")
        scale = min(1.0, self._max_norm / (norm + 1e-6))
        with torch.no_grad():
            adam(
                self._parameters,
                [(gradient * scale).contiguous() for gradient in gradients],
                self._means,
                self._squares,
                [],
                self._steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.learning_rate,
                weight_decay=0.0,
                eps=1e-8,
                maximize=False,
            )
