"""What a training method is handed for one update. Each has `learn(lesson)`, which returns a
row of the learning curve, with the `steps` that it used."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from lesion.agents.network import Network
from lesion.rollout.runner import Player
from lesion.rollout.schedule import Schedule
from lesion.study.training import Training
from lesion.training.optimizer import Optimizer


@dataclass(frozen=True)
class Lesson:
    network: Network
    optimizer: Optimizer
    player: Player
    """Samples from the network."""
    schedule: Schedule
    settings: Training
    rng: np.random.Generator

    def minibatches(self) -> Iterator[torch.Tensor]:
        """The episodes of each minibatch, over all epochs."""
        for _ in range(self.settings.epochs):
            order = torch.as_tensor(self.rng.permutation(len(self.schedule)))
            yield from order.tensor_split(min(self.settings.minibatches, len(order)))
