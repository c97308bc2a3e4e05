"""How a memory declares itself. Planning reads these declarations, so they import no torch."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from lesion.parts import find_part
from lesion.study.agents import AgentSettings
from lesion.study.fields import Count, Positive, Settings, blame

if TYPE_CHECKING:
    from lesion.agents.layers.base import MemoryLayer

NETWORK_SITES = ("features", "readout")
"""In every trained agent: the encoder's output, and what the heads read."""
# The kinds of slot in a window: the last column of the site `context`.
REAL, PADDING, DROPPED = 1, 0, -1
SOURCES = ("real", "padding")
"""The rows of the site `sources`."""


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
    def build(self, width: int, actions: int) -> "MemoryLayer": ...


class RecurrentMemory(Memory):
    layers: Count = 1
    horizon: Count = 64
    """Gates start with time scales of up to this many steps (chrono initialisation)."""
    gain: Positive = 1
    """Scales the initial input weights. Large ones let gates tell inputs apart from the start."""


def memory_class(name: str) -> type[Memory]:
    return find_part("memory", "lesion.agents.memories", name, Memory)


def memory_of(agent: AgentSettings) -> Memory:
    with blame("memory"):
        kind = memory_class(str(agent.memory))
    return kind.parse(agent.part_options(kind))
