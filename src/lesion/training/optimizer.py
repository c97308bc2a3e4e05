"""Adam and SOAP with gradient clipping, on torch's functional form of Adam.

The `torch.optim.Adam` class imports the compiler on first use, which takes a
good part of a small run's whole time.
"""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from lesion.rollout.selector import NotFinite

_MOST_INPUTS = 512  # SOAP leaves a wider matrix to plain Adam
_STEPS_PER_BASIS = 16
_DECAY = 0.98  # of the running mean of GᵀG


class Optimizer:
    """Adam with torch's defaults. Set `learning_rate` before each `step(loss)`."""

    _beta2 = 0.999

    def __init__(self, network: nn.Module, max_gradient_norm: float) -> None:
        self._parameters: list[Tensor] = list(network.parameters())
        self._max_norm = max_gradient_norm
        self._means = [torch.zeros_like(p) for p in self._parameters]
        self._squares = [torch.zeros_like(p) for p in self._parameters]
        self._steps = [torch.zeros(()) for _ in self._parameters]
        self._other_state = list(network.buffers())
        self.learning_rate = 0.0

    def state(self) -> dict[str, Tensor]:
        """The weights, buffers and optimizer state themselves, by number. Copy into them to restore
        a run."""
        tensors = [
            *self._parameters,
            *self._means,
            *self._squares,
            *self._steps,
            *self._other_state,
        ]
        return {str(i): tensor.detach() for i, tensor in enumerate(tensors)}

    def step(self, loss: Tensor) -> None:
        """Takes one step down the loss's clipped gradient. Raises NotFinite if training has
        diverged."""
        gradients = list(torch.autograd.grad(loss, self._parameters, materialize_grads=True))
        norm = float(torch.cat([gradient.flatten() for gradient in gradients]).norm())
        if not (loss.isfinite() and norm < float("inf")):
            raise NotFinite("the loss or its gradient is not finite.")
        scale = min(1.0, self._max_norm / (norm + 1e-6))
        with torch.no_grad():
            self._apply_gradients(
                self._parameters, [(grad * scale).contiguous() for grad in gradients]
            )

    def _apply_gradients(self, parameters: list[Tensor], gradients: list[Tensor]) -> None:
        adam(
            parameters,
            gradients,
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=self._beta2,
            lr=self.learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )


class Soap(Optimizer):
    """One-sided SOAP (Vyas et al., 2024): for a matrix with gradient G, Adam runs on G Q, where Q
    holds the eigenvectors of E[GᵀG].

    A memory's inputs at neighbouring steps are nearly collinear, and what it must learn lies in
    their small differences. In this basis each of those gets a step size of its own.
    """

    _beta2 = 0.99

    def __init__(self, network: nn.Module, max_gradient_norm: float) -> None:
        super().__init__(network, max_gradient_norm)
        sizes = {i: p.shape[1] for i, p in enumerate(self._parameters) if p.ndim == 2}
        self._bases = {i: torch.eye(size) for i, size in sizes.items() if size <= _MOST_INPUTS}
        self._moments = {i: torch.zeros_like(basis) for i, basis in self._bases.items()}
        self._other_state += [*self._bases.values(), *self._moments.values()]

    def _apply_gradients(self, parameters: list[Tensor], gradients: list[Tensor]) -> None:
        # Adam steps a rotated matrix from zero. That step is then rotated back and added.
        targets = list(parameters)
        basis_is_due = int(self._steps[0]) % _STEPS_PER_BASIS == 0
        for i, basis in self._bases.items():
            self._moments[i].addmm_(gradients[i].t(), gradients[i], beta=_DECAY, alpha=1 - _DECAY)
            if basis_is_due:
                self._update_basis(i)
            gradients[i] = gradients[i] @ basis
            targets[i] = torch.zeros_like(parameters[i])
        super()._apply_gradients(targets, gradients)
        for i, basis in self._bases.items():
            parameters[i].addmm_(targets[i], basis.t())

    def _update_basis(self, i: int) -> None:
        """Finds the eigenvectors of parameter `i` anew, and rotates Adam's moments into them."""
        basis = torch.linalg.eigh(self._moments[i].double()).eigenvectors.float()
        change = self._bases[i].t() @ basis
        self._means[i].copy_(self._means[i] @ change)
        self._squares[i].copy_(self._squares[i] @ change.square())
        self._bases[i].copy_(basis)


OPTIMIZERS = {"adam": Optimizer, "soap": Soap}
