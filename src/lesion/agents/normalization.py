"""Running statistics that bring a network's inputs and values to unit scale.

They are saved with the weights, and change only between updates.
"""

import torch
from torch import Tensor, nn

_MOST_DEVIATIONS, _LEAST_DEVIATION = 10, 1e-5


class RunningMoments(nn.Module):
    """The mean and standard deviation of all rows so far (Chan et al., 1979)."""

    count: Tensor
    mean: Tensor
    deviation: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros(()))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("deviation", torch.ones(size))

    @torch.no_grad()
    def add(self, rows: Tensor) -> None:
        variance, mean = torch.var_mean(rows, 0, correction=0)
        self.count += len(rows)
        share, shift = len(rows) / self.count, mean - self.mean
        pooled = self.deviation.square().lerp(variance, share) + share * (1 - share) * shift**2
        self.deviation.copy_(pooled.sqrt().clamp(min=_LEAST_DEVIATION))
        self.mean += share * shift


class InputScale(RunningMoments):
    """Standardises the columns in `spans`, each [start, stop), and leaves the others alone."""

    def __init__(self, size: int, spans: list[list[int]]) -> None:
        super().__init__(size)
        self._fixed = torch.ones(size, dtype=torch.bool, device="cpu")
        for start, stop in spans:
            self._fixed[start:stop] = False

    def add(self, rows: Tensor) -> None:
        super().add(rows)
        fixed = self._fixed.to(rows.device)
        self.mean[fixed], self.deviation[fixed] = 0, 1

    def standardised(self, rows: Tensor) -> Tensor:
        return ((rows - self.mean) / self.deviation).clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)


class ValueScale(RunningMoments):
    """PopArt (van Hasselt et al., 2016): V = σ (w·h + b) + μ, with μ and σ those of the returns."""

    def __init__(self) -> None:
        super().__init__(1)

    def in_returns(self, values: Tensor) -> Tensor:
        return torch.addcmul(self.mean, values, self.deviation)

    @torch.no_grad()
    def follow(self, returns: Tensor, head: nn.Linear) -> None:
        """Takes in these returns, and rescales the `head` so that a learned V stays as it is."""
        learned, mean, deviation = bool(self.count), self.mean.clone(), self.deviation.clone()
        self.add(returns[:, None])
        if learned:
            head.weight *= deviation / self.deviation
            head.bias.copy_((deviation * head.bias + mean - self.mean) / self.deviation)
