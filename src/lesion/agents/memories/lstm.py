"""`memory: lstm`"""

from typing import TYPE_CHECKING

from lesion.agents.memory import RecurrentMemory

if TYPE_CHECKING:
    from lesion.agents.layers.base import MemoryLayer

__all__ = ["Lstm"]


class Lstm(RecurrentMemory):
    """A long short-term memory; its state is both h and c."""

    def build(self, width: int, actions: int) -> "MemoryLayer":
        from lesion.agents.layers.lstm import LstmLayer

        return LstmLayer(width, self.layers, self.horizon, self.gain)
