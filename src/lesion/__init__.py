"""Does an RL agent use what it remembers or sees?

Importing this package registers the built-in tasks with Gymnasium. `lesion.examine` runs the
standard battery from Python.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lesion.builtin import register_tasks

if TYPE_CHECKING:
    from lesion.notebook import examine

__all__ = ["examine"]

register_tasks()


def __getattr__(name: str) -> Any:
    """Imported when asked for: this module is in every job's code hash, and all that it imports."""
    if name in __all__:
        return getattr(import_module("lesion.notebook"), name)
    raise AttributeError(f"module 'lesion' has no attribute '{name}'")
