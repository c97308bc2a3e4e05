"""What the image encoders share. Their sites are [batch, channel, row, column]."""

from abc import ABC, abstractmethod

from torch import Tensor, nn
from torch.nn.functional import pad

from lesion.agents.layers.base import Tap, untapped

_BATCH_STEP = 16


class ImageLayer(nn.Module, ABC):
    def __init__(self, shape: list[int]) -> None:
        super().__init__()
        self.shape, self.channels_first = shape, False

    @abstractmethod
    def encode(self, images: Tensor, tap: Tap) -> Tensor: ...

    def forward(self, observations: Tensor, tap: Tap = untapped) -> Tensor:
        count = len(observations)
        if tap is untapped:  # convolutions are compiled anew for each batch size, so use few
            observations = pad(observations, (0, 0, 0, -count % _BATCH_STEP))
        if self.channels_first:
            images = observations.view(-1, self.shape[2], *self.shape[:2])
        else:
            images = observations.view(-1, *self.shape).permute(0, 3, 1, 2)
        return self.encode(tap("input", images), tap)[:count]


def halved(shape: list[int], times: int) -> int:
    """How many pixels are left after that many strides of 2."""
    return -(-shape[0] // 2**times) * -(-shape[1] // 2**times)


def initialise(network: nn.Module, gain: float) -> None:
    """With no bias to drown it, a single lit pixel shows in every layer from the start."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.xavier_uniform_(layer.weight, gain)
            nn.init.zeros_(layer.bias)
