"""Running statistics that bring a network's inputs and values to unit scale.

They are saved with the weights, and change only between updates. No constant here has the task's
units, so the same task in other units gives a network the same numbers.
"""

import numpy as np
import torch
from torch import Tensor, nn

MEASURED_EPISODES = 16
"""The number of episodes of random play from which reward offsets are estimated."""
_MOST_DEVIATIONS = 10
"""Standardised inputs are clipped to ± this."""
_ROUNDING = 1e-6  # float32's error, as a share of the mean
_TINY = 1e-15  # its square is still a float32
_CLEAR_OFFSET = 3
"""Rewards have an offset if their mean is more than this many standard deviations from 0."""


class RunningMoments(nn.Module):
    """The mean and variance of all rows so far (Chan et al., 1979).

    A checkpoint holds the `mean`, and the `deviation` by which to divide. Buffers that are not
    persistent are for training alone.
    """

    count: Tensor
    mean: Tensor
    deviation: Tensor
    variance: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros(()))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("deviation", torch.ones(size))
        self.register_buffer("variance", torch.zeros(size), persistent=False)

    def _merge(self, count: int, mean: Tensor, variance: Tensor) -> None:
        """Takes in `count` further rows with that mean and variance."""
        self.count += count
        share = count / self.count
        shift = mean - self.mean
        between = (share * (1 - share)).sqrt() * shift
        self.variance.copy_(self.variance.lerp(variance, share) + between.square())
        self.mean += share * shift


class InputScale(RunningMoments):
    """Standardises the columns in `spans`, each [start, stop), and leaves the others alone.

    Columns with the same number in `groups` share their statistics. One that has never varied
    tells nothing, and has no known scale: its deviation is infinite, so it reads as 0.
    """

    low: Tensor
    high: Tensor
    measured: Tensor
    groups: Tensor | None

    def __init__(self, size: int, spans: list[list[int]], groups: Tensor | None = None) -> None:
        super().__init__(size)
        self.register_buffer("low", torch.full((size,), torch.inf), persistent=False)
        self.register_buffer("high", torch.full((size,), -torch.inf), persistent=False)
        self.register_buffer("measured", torch.zeros(size, dtype=torch.bool), persistent=False)
        self.register_buffer("groups", groups, persistent=False)
        for start, stop in spans:
            self.measured[start:stop] = True
        self.deviation[self.measured] = torch.inf

    @torch.no_grad()
    def add(self, rows: Tensor) -> None:
        """Takes observations [row, column] into the statistics."""
        variance, column_mean = torch.var_mean(rows, 0, correction=0)
        mean = self._per_group(column_mean, "mean")
        self._merge(
            len(rows), mean, self._per_group(variance + (column_mean - mean).square(), "mean")
        )
        self.low.copy_(self.low.minimum(self._per_group(rows.amin(0), "amin")))
        self.high.copy_(self.high.maximum(self._per_group(rows.amax(0), "amax")))
        # A cue that is seldom shown lies many standard deviations out, and must not be clipped.
        reach = torch.maximum(self.high - self.mean, self.mean - self.low)
        self.deviation.copy_(torch.maximum(self.variance.sqrt(), reach / _MOST_DEVIATIONS))
        self.deviation[self.low == self.high] = torch.inf
        self.mean[~self.measured] = 0
        self.deviation[~self.measured] = 1

    def standardised(self, rows: Tensor) -> Tensor:
        """The rows with the mean subtracted, divided by the deviation, and clipped."""
        scaled = (rows - self.mean).div_(self.deviation)
        return scaled.clamp_(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)

    def _per_group(self, values: Tensor, reduce: str) -> Tensor:
        """For each column, the mean, least or greatest of its group's values."""
        if self.groups is None:
            return values
        wide = values.double()  # a picture's channel has many columns to sum
        reduced = wide.scatter_reduce(0, self.groups, wide, reduce, include_self=False)
        return reduced[self.groups].float()


class ValueScale(RunningMoments):
    """PopArt (van Hasselt et al., 2016): V = σ (w·h + b) + μ, with μ and σ those of the returns."""

    def __init__(self) -> None:
        super().__init__(1)

    def in_returns(self, values: Tensor) -> Tensor:
        """Converts the value head's outputs to the units of the returns."""
        return torch.addcmul(self.mean, values, self.deviation)

    @torch.no_grad()
    def follow(self, returns: Tensor, head: nn.Linear) -> None:
        """Takes in these returns, and rescales the `head` so that a learned V stays as it is."""
        learned = bool(self.count)
        mean, deviation = self.mean.clone(), self.deviation.clone()
        self._merge(len(returns), returns.mean(), returns.var(correction=0))
        self.deviation.copy_(self.variance.sqrt() + _ROUNDING * self.mean.abs() + _TINY)
        if learned:
            head.weight *= deviation / self.deviation
            head.bias.copy_((deviation * head.bias + (mean - self.mean)) / self.deviation)


class RewardOffset(nn.Module):
    """Estimates and removes two constant rewards: that of the last step, and that of all others.

    A critic would have to learn the sum of these over the steps that are left, whose errors drown
    the rest of the reward. They can be left out only while no action changes an episode's length:
    where one does, a reward for each step is a reason to hurry or to last.
    """

    lengths: Tensor
    offsets: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("lengths", torch.zeros(MEASURED_EPISODES).long(), persistent=False)
        self.register_buffer("offsets", torch.zeros(2), persistent=False)

    def measure(self, rewards: np.ndarray, mask: np.ndarray) -> None:
        """Estimates the offsets from the rewards [episode, time] of random play."""
        last = _last_steps(mask)
        self.lengths.copy_(torch.as_tensor(mask.sum(axis=1)))
        earlier, final = rewards[mask & ~last], rewards[last]
        self.offsets[0] = float(np.median(earlier)) if _has_offset(earlier) else 0
        self.offsets[1] = float(final.min()) if _has_offset(final) else 0  # so that failure pays 0

    @property
    def needs_confirming(self) -> bool:
        """Whether it has offsets though the episodes' lengths vary. Only playing the same episodes
        again then tells whether the actions cause that."""
        return bool(self.offsets.any()) and len(self.lengths.unique()) > 1

    def confirm(self, lengths: np.ndarray) -> None:
        """Drops the offsets if the measured episodes had other `lengths` under other actions."""
        if lengths.tolist() != self.lengths.tolist():
            self.offsets.zero_()

    def removed(self, rewards: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """The rewards [episode, time] without the offsets. If all measured episodes had one length,
        an episode of another length drops the offsets for good."""
        measured = set(self.lengths.tolist())
        if len(measured) == 1 and set(mask.sum(axis=1).tolist()) != measured:
            self.offsets.zero_()
        each, last = self.offsets.numpy(force=True)
        return rewards - np.where(_last_steps(mask), last, each) * mask


def _last_steps(mask: np.ndarray) -> np.ndarray:
    return np.arange(mask.shape[1]) == mask.sum(axis=1, keepdims=True) - 1


def _has_offset(rewards: np.ndarray) -> bool:
    """Whether the rewards' mean stands out from their spread. In most tasks it does not, and the
    critic then estimates the task's own return."""
    return bool(rewards.size and abs(rewards.mean()) > _CLEAR_OFFSET * rewards.std())
