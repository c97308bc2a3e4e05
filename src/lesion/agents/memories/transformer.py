"""`memory: transformer`"""

from typing import TYPE_CHECKING, Literal

from lesion.agents.memory import Memory
from lesion.study.fields import Count

if TYPE_CHECKING:
    from lesion.agents.layers.base import MemoryLayer

__all__ = ["Transformer"]


class Transformer(Memory):
    """Retrieves from a left-padded window of past transitions, through a gate."""

    window: Count = 32
    layers: Count = 2
    """Attention layers: the last retrieves, and those before it encode the window causally."""
    heads: Count = 2
    padding: Literal["attend", "mask"] = "attend"
    """Whether retrieval may attend to the window's empty slots."""

    sites = ("context", "attention", "sources", "retrieval", "gated")

    @property
    def reach(self) -> int:
        return self.window

    def build(self, width: int, actions: int) -> "MemoryLayer":
        from lesion.agents.layers.transformer import TransformerLayer

        attends = self.padding == "attend"
        return TransformerLayer(width, actions, self.window, self.layers, self.heads, attends)
