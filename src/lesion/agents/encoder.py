"""The base classes and registry of encoders, which turn an observation into features."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from lesion.errors import LesionError
from lesion.study.fields import Count, Settings
from lesion.study.registry import Registry

if TYPE_CHECKING:
    from torch import nn

POLICY_SITE = "fc_policy"
"""The site of the policy head's output, in the networks with an encoder of pictures."""


class Encoder(Settings):
    """A kind of encoder. Its module is called with flattened observations and the step's hooks."""

    linear_heads: ClassVar[bool] = False
    """Whether the heads read the memory's output directly, with no hidden layer."""
    costly: ClassVar[bool] = False
    """Whether it is slow enough that caching the features of repeated observations pays."""

    @property
    def sites(self) -> tuple[str, ...]:
        """The sites that its module passes through the hooks, in order."""
        return ()

    def check_shape(self, shape: list[int]) -> None:
        """Raises an error for observations that it cannot take."""

    @abstractmethod
    def build(self, shape: list[int], width: int) -> "nn.Module":
        """A module from [batch, prod(shape)] and the hooks to features [batch, width]."""


class ImageEncoder(Encoder):
    """An encoder of pictures or grids, with a stage for each entry of `channels`."""

    channels: Annotated[list[Count], Field(min_length=1)] = [16, 16, 32]

    linear_heads = True
    costly = True

    def check_shape(self, shape: list[int]) -> None:
        if len(shape) != 3:
            raise LesionError(
                "this needs a Box of shape (height, width, channels), or with channels first."
            )


ENCODERS = Registry[Encoder]("encoder", "name", Encoder)
