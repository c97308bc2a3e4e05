"""`encoder: conv`, a plain convolutional encoder for pictures and grids."""

from itertools import pairwise

from torch import Tensor, nn

from lesion.agents.hooks import StepHooks
from lesion.agents.modules import ImageLayer, initialise, pixels_after_strides


class ConvLayer(ImageLayer):
    """The module of `Conv`, for pictures of `shape` (height, width, channels)."""

    def __init__(self, shape: list[int], width: int, channels: list[int]) -> None:
        super().__init__(shape)
        self.layers = nn.ModuleList(
            nn.Conv2d(*sizes, 3, stride=1 if i < 2 else 2, padding=1)
            for i, sizes in enumerate(pairwise([shape[2], *channels]))
        )
        self.fc = nn.Linear(
            channels[-1] * pixels_after_strides(shape, max(0, len(channels) - 2)), width
        )
        initialise(self, nn.init.calculate_gain("relu"))

    def encode(self, images: Tensor, hooks: StepHooks) -> Tensor:
        x = images
        for number, layer in enumerate(self.layers, start=1):
            x = hooks(f"conv{number}", layer(x).relu())
        return hooks("fc", self.fc(x.flatten(1))).relu()
