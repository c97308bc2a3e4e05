"""`memory: none`, for an agent without a memory."""

from lesion.agents.memory import Memory
from lesion.agents.modules import MemoryLayer


class NoMemory(Memory):
    """Acts on the current observation alone."""

    stateful = False

    def build(self, width: int, actions: int) -> MemoryLayer:
        return MemoryLayer(width)
