"""Does an RL agent use what it remembers or sees?

The public interface is listed in `__init__.pyi`; each name is imported when it is first used.
Importing this package registers the built-in tasks with Gymnasium.
"""

import lazy_loader

from lesion import builtin

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

builtin.register_tasks()
