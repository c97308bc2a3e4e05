"""The options of the built-in memories. Each imports its layer only to build it, so that planning
needs no torch."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from lesion.agents.memory import Memory, RecurrentMemory
from lesion.study.fields import Count

if TYPE_CHECKING:
    from lesion.agents.modules import MemoryLayer


class NoMemory(Memory):
    """Acts on the current observation alone."""

    stateful = False

    def build(self, width: int, actions: int) -> MemoryLayer:
        from lesion.agents.modules import MemoryLayer

        return MemoryLayer(width)


class History(Memory):
    """Sees the last few observations and actions beside the current observation."""

    window: Count = 4
    """Past steps kept."""

    @property
    def reach(self) -> int:
        return self.window

    def build(self, width: int, actions: int) -> MemoryLayer:
        from lesion.agents.memories.history import WindowLayer

        return WindowLayer(width, actions, self.window)


class Elman(Memory):
    """A recurrent layer without gates; its state is h."""

    def build(self, width: int, actions: int) -> MemoryLayer:
        from lesion.agents.memories.elman import ElmanLayer

        return ElmanLayer(width)


class Gru(RecurrentMemory):
    """A gated recurrent unit; its state is h."""

    def build(self, width: int, actions: int) -> MemoryLayer:
        from lesion.agents.memories.gru import GruLayer

        return GruLayer(width, self.layers, self.horizon, self.gain)


class Lstm(RecurrentMemory):
    """A long short-term memory; its state is both h and c."""

    def build(self, width: int, actions: int) -> MemoryLayer:
        from lesion.agents.memories.lstm import LstmLayer

        return LstmLayer(width, self.layers, self.horizon, self.gain)


class MinGru(Memory):
    """A GRU whose gate and candidate depend on the input alone; its state is h."""

    horizon: Count = 64
    """Its gates start with time scales of up to this many steps."""

    def build(self, width: int, actions: int) -> MemoryLayer:
        from lesion.agents.memories.mingru import MinGruLayer

        return MinGruLayer(width, self.horizon)


class Lru(Memory):
    """A linear recurrent unit; its state is the real and imaginary parts of width ÷ 2 modes."""

    horizon: Count = 64
    """Its modes start with time scales of up to this many steps."""

    def build(self, width: int, actions: int) -> MemoryLayer:
        from lesion.agents.memories.lru import LruLayer

        return LruLayer(width, self.horizon)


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

    def build(self, width: int, actions: int) -> MemoryLayer:
        from lesion.agents.memories.transformer import TransformerLayer

        attends = self.padding == "attend"
        return TransformerLayer(width, actions, self.window, self.layers, self.heads, attends)
