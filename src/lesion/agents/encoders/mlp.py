"""`encoder: mlp`"""

from typing import TYPE_CHECKING

from lesion.agents.encoder import Encoder

if TYPE_CHECKING:
    from torch import nn

__all__ = ["Mlp"]


class Mlp(Encoder):
    """One layer over the flattened observation."""

    def build(self, shape: list[int], width: int) -> "nn.Module":
        from lesion.agents.layers.mlp import MlpLayer

        return MlpLayer(shape, width)
