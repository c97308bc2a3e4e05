"""`memory: none`"""

from typing import TYPE_CHECKING

from lesion.agents.memory import Memory

if TYPE_CHECKING:
    from lesion.agents.layers.base import MemoryLayer

__all__ = ["NoMemory"]


class NoMemory(Memory):
    """Acts on the current observation alone."""

    stateful = False

    def build(self, width: int, actions: int) -> "MemoryLayer":
        from lesion.agents.layers.base import MemoryLayer

        return MemoryLayer(width)
