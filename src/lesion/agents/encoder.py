"""How an encoder declares itself. Planning reads these declarations, so they import no torch."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, ClassVar

from pydantic import Field

from lesion.errors import LesionError
from lesion.parts import find_part
from lesion.study.agents import EncoderSettings
from lesion.study.fields import Count, Settings, blame

if TYPE_CHECKING:
    from torch import nn

POLICY_SITE = "fc_policy"


class Encoder(Settings):
    """A kind of encoder. Its module is called with flattened observations and a tap."""

    linear_heads: ClassVar[bool] = False
    """Whether the heads read the memory's output directly, with no hidden layer."""

    @property
    def sites(self) -> tuple[str, ...]:
        return ()

    def check_shape(self, shape: list[int]) -> None:
        """Raise an error for observations that it cannot take."""

    @abstractmethod
    def build(self, shape: list[int], width: int) -> "nn.Module": ...


class ImageEncoder(Encoder):
    channels: Annotated[list[Count], Field(min_length=1)] = Field(default=[16, 16, 32])

    linear_heads = True

    def check_shape(self, shape: list[int]) -> None:
        if len(shape) != 3:
            raise LesionError("this needs a Box of shape (height, width, channels) to observe.")


def encoder_class(name: str) -> type[Encoder]:
    return find_part("encoder", "lesion.agents.encoders", name, Encoder)


def encoder_of(settings: EncoderSettings) -> Encoder:
    with blame("encoder"):
        kind = encoder_class(settings.name)
        return kind.parse(settings.part_options(kind))
