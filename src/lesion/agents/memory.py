"""The base classes and registry of memories, the part of a network between encoder and heads."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from lesion.study.fields import Count, Positive, Settings
from lesion.study.registry import Registry

if TYPE_CHECKING:
    from lesion.agents.modules import MemoryLayer

NETWORK_SITES = ("features", "readout")
"""In every trained agent: the encoder's output, and what the heads read."""
# The kinds of slot in a window: the last column of the site `context`.
REAL, PADDING, DROPPED = 1, 0, -1


class Memory(Settings):
    """A kind of memory. Its fields are the options that an agent's entry may set."""

    stateful: ClassVar[bool] = True
    sites: ClassVar[tuple[str, ...]] = ()
    """The sites that its layer offers."""

    @property
    def reach(self) -> int | None:
        """How many steps back it can see, if there is a limit."""
        return None

    @abstractmethod
    def build(self, width: int, actions: int) -> "MemoryLayer":
        """Its torch module, for features of that width and action vectors of that size."""


class RecurrentMemory(Memory):
    """The options that the gated memories share."""

    layers: Count = 1
    horizon: Count = 64
    """Gates start with time scales of up to this many steps (chrono initialisation)."""
    gain: Positive = 1
    """Scales the initial input weights. Large ones let gates tell inputs apart from the start."""


MEMORIES = Registry[Memory]("memory", "memory", Memory)
