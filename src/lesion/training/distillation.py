"""Fits a stand-in's network to an agent's actions."""

from math import cos, pi

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import kl_div, smooth_l1_loss

from lesion import chance
from lesion.agents.stand_in import Weights
from lesion.training.optimizer import Soap

_WIDTH, _BATCH, _LEARNING_RATE = 128, 128, 3e-3
_FITTED = 3e-3  # a running loss below which no choice is left to learn


def _layers(inputs: int, outputs: int) -> nn.Sequential:
    """Returns the network that `StandInAgent` plays, without the scaling of its inputs."""
    hidden = [nn.Linear(inputs, _WIDTH), nn.ELU(), nn.Linear(_WIDTH, _WIDTH), nn.ELU()]
    return nn.Sequential(*hidden, nn.Linear(_WIDTH, outputs))


class Student:
    """A network that learns from growing data. `counts` has the number of choices in each part of
    an action, and is empty for a Box. The first `inputs` [row, input] and `actions` [row, …] set
    the scales of both."""

    def __init__(self, inputs: np.ndarray, actions: np.ndarray, counts: list[int]) -> None:
        self._counts = counts
        self._centre, self._scale = _centre_and_scale(inputs)
        self._action_centre, self._action_scale = _centre_and_scale(actions)
        with chance.restoring(), torch.device("cpu"):
            torch.default_generator.manual_seed(0)
            self._network = _layers(inputs.shape[1], sum(counts) or actions.shape[1])
            self._optimizer = Soap(self._network, max_gradient_norm=1)
        self._draws = chance.generator("stand-in")

    def fit(self, inputs: np.ndarray, actions: np.ndarray, updates: int) -> None:
        """Takes up to that many updates, at a learning rate that falls to 0."""
        inputs, targets = _merged(inputs, self._targets(actions))
        threads, running_loss = torch.get_num_threads(), 1.0
        torch.set_num_threads(1)  # sums that are split over threads round differently
        with torch.enable_grad():
            for update in range(updates):
                rows = self._draws.integers(len(inputs), size=_BATCH)
                scaled = torch.from_numpy((inputs[rows] - self._centre) / self._scale)
                loss = self._loss(self._network(scaled), torch.from_numpy(targets[rows]))
                self._optimizer.learning_rate = _LEARNING_RATE * cos(pi / 2 * update / updates) ** 2
                self._optimizer.step(loss)
                running_loss += 0.1 * (loss.item() - running_loss)
                if self._counts and running_loss < _FITTED:
                    break
        torch.set_num_threads(threads)

    def weights(self) -> Weights:
        """Returns a copy of its weights. For a Box, the last layer gives the Box's own units."""
        weights = {"centre": self._centre, "scale": self._scale}
        for i, layer in enumerate(list(self._network)[::2]):
            weight, bias = (values.detach().numpy().copy() for values in layer.parameters())
            if layer is self._network[-1] and not self._counts:
                weight *= self._action_scale[:, None]
                bias = bias * self._action_scale + self._action_centre
            weights |= {f"weight.{i}": weight, f"bias.{i}": bias}
        return weights

    def _targets(self, actions: np.ndarray) -> np.ndarray:
        """Returns the actions as the network is to give them: one-hot, or standardised."""
        if not self._counts:
            return (actions - self._action_centre) / self._action_scale
        parts = zip(self._counts, actions.reshape(len(actions), -1).T, strict=True)
        return np.hstack([chosen[:, None] == np.arange(count) for count, chosen in parts])

    def _loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        if not self._counts:
            return smooth_l1_loss(outputs, targets, beta=0.1)
        logs = torch.cat([part.log_softmax(dim=1) for part in outputs.split(self._counts, 1)], 1)
        return kl_div(logs, targets, reduction="batchmean")


def _merged(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct inputs, each with the mean of its targets. A rare input then weighs as
    much as a common one, and the loss can reach 0 even where the agent's past moved its action."""
    numbers: dict[int, int] = {}
    groups = np.array([numbers.setdefault(hash(row.tobytes()), len(numbers)) for row in inputs])
    _, firsts, counts = np.unique(groups, return_index=True, return_counts=True)
    sums = np.zeros((len(firsts), targets.shape[1]), np.float32)
    np.add.at(sums, groups, targets)
    return inputs[firsts], sums / np.float32(counts[:, None])


def _centre_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each column's mean and standard deviation; for a constant one, a deviation of 1."""
    centre, spread = values.mean(axis=0, dtype=np.float64), values.std(axis=0, dtype=np.float64)
    spread = np.where(np.ptp(values, axis=0) > 0, spread, 1)
    return centre.astype(np.float32), spread.astype(np.float32)
