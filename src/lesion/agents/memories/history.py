"""`memory: history`"""

from typing import TYPE_CHECKING

from lesion.agents.memory import Memory
from lesion.study.fields import Count

if TYPE_CHECKING:
    from lesion.agents.layers.base import MemoryLayer

__all__ = ["History"]


class History(Memory):
    """Sees the last few observations and actions beside the current observation."""

    window: Count = 4
    """Past steps kept."""

    @property
    def reach(self) -> int:
        return self.window

    def build(self, width: int, actions: int) -> "MemoryLayer":
        from lesion.agents.layers.window import WindowLayer

        return WindowLayer(width, actions, self.window)
