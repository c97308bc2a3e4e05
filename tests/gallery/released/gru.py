"""`memory: gru`"""

from typing import TYPE_CHECKING

from lesion.agents.memory import RecurrentMemory

if TYPE_CHECKING:
    from lesion.agents.layers.base import MemoryLayer

__all__ = ["Gru"]


class Gru(RecurrentMemory):
    """A gated recurrent unit; its state is h."""

    def build(self, width: int, actions: int) -> "MemoryLayer":
        from lesion.agents.layers.gru import GruLayer

        return GruLayer(width, self.layers, self.horizon, self.gain)
