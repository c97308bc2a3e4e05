"""The options of the built-in encoders. Each imports its layer only to build it, so that planning
needs no torch."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lesion.agents.encoder import POLICY_SITE, Encoder, ImageEncoder

if TYPE_CHECKING:
    from torch import nn


class Mlp(Encoder):
    """One layer over the flattened observation."""

    def build(self, shape: list[int], width: int) -> nn.Module:
        from lesion.agents.encoders.mlp import MlpLayer

        return MlpLayer(shape, width)


class Conv(ImageEncoder):
    """Plain 3 × 3 convolutions, each but the first two with a stride of 2; then one layer."""

    @property
    def sites(self) -> tuple[str, ...]:
        layers = (f"conv{i + 1}" for i in range(len(self.channels)))
        return ("input", *layers, "fc", POLICY_SITE)

    def build(self, shape: list[int], width: int) -> nn.Module:
        from lesion.agents.encoders.conv import ConvLayer

        return ConvLayer(shape, width, self.channels)


class Impala(ImageEncoder):
    """Blocks of a convolution, a max-pool and two residual layers; then one layer."""

    first_pool: bool = True
    """Whether the first block pools. Turn it off where a cell is a single pixel."""

    @property
    def sites(self) -> tuple[str, ...]:
        inside = ("conv", "res1.resadd_out", "res2.resadd_out")
        blocks = (f"embedder.block{i + 1}.{x}" for i in range(len(self.channels)) for x in inside)
        return ("input", *blocks, "embedder.fc", POLICY_SITE)

    def build(self, shape: list[int], width: int) -> nn.Module:
        from lesion.agents.encoders.impala import ImpalaLayer

        return ImpalaLayer(shape, width, self.channels, self.first_pool)
