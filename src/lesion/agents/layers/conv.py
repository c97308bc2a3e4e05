"""The plain convolutional encoder."""

from itertools import pairwise

from torch import Tensor, nn

from lesion.agents.layers.base import Tap
from lesion.agents.layers.image import ImageLayer, halved, initialise


class ConvLayer(ImageLayer):
    def __init__(self, shape: list[int], width: int, channels: list[int]) -> None:
        super().__init__(shape)
        self.layers = nn.ModuleList(
            nn.Conv2d(*sizes, 3, stride=1 if i < 2 else 2, padding=1)
            for i, sizes in enumerate(pairwise([shape[2], *channels]))
        )
        self.fc = nn.Linear(channels[-1] * halved(shape, max(0, len(channels) - 2)), width)
        initialise(self, nn.init.calculate_gain("relu"))

    def encode(self, images: Tensor, tap: Tap) -> Tensor:
        x = images
        for number, layer in enumerate(self.layers, start=1):
            x = tap(f"conv{number}", layer(x).relu())
        return tap("fc", self.fc(x.flatten(1))).relu()
