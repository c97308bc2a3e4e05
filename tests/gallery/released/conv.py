"""`encoder: conv`"""

from typing import TYPE_CHECKING

from lesion.agents.encoder import POLICY_SITE, ImageEncoder

if TYPE_CHECKING:
    from torch import nn

__all__ = ["Conv"]


class Conv(ImageEncoder):
    """Plain 3 × 3 convolutions, each but the first two with a stride of 2; then one layer."""

    @property
    def sites(self) -> tuple[str, ...]:
        layers = (f"conv{i + 1}" for i in range(len(self.channels)))
        return ("input", *layers, "fc", POLICY_SITE)

    def build(self, shape: list[int], width: int) -> "nn.Module":
        from lesion.agents.layers.conv import ConvLayer

        return ConvLayer(shape, width, self.channels)
