"""What the image encoders share. Their sites are [batch, channel, row, column]."""

from torch import Tensor, nn


def as_image(observations: Tensor, shape: list[int]) -> Tensor:
    return observations.view(-1, *shape).permute(0, 3, 1, 2)


def halved(shape: list[int], times: int) -> int:
    """How many pixels are left after that many strides of 2."""
    return -(-shape[0] // 2**times) * -(-shape[1] // 2**times)


def initialise(network: nn.Module, gain: float) -> None:
    """With no bias to drown it, a single lit pixel shows in every layer from the start."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.bias is not None:
            nn.init.xavier_uniform_(layer.weight, gain)
            nn.init.zeros_(layer.bias)
