"""`encoder: impala`"""

from typing import TYPE_CHECKING

from lesion.agents.encoder import POLICY_SITE, ImageEncoder

if TYPE_CHECKING:
    from torch import nn

__all__ = ["Impala"]


class Impala(ImageEncoder):
    """Blocks of a convolution, a max-pool and two residual layers; then one layer."""

    first_pool: bool = True
    """Leave it out where a cell is a single pixel."""

    @property
    def sites(self) -> tuple[str, ...]:
        inside = ("conv", "res1.resadd_out", "res2.resadd_out")
        blocks = (f"embedder.block{i + 1}.{x}" for i in range(len(self.channels)) for x in inside)
        return ("input", *blocks, "embedder.fc", POLICY_SITE)

    def build(self, shape: list[int], width: int) -> "nn.Module":
        from lesion.agents.layers.impala import ImpalaLayer

        return ImpalaLayer(shape, width, self.channels, self.first_pool)
