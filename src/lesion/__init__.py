"""Does an RL agent use what it remembers or sees?

Importing this package registers the built-in tasks with Gymnasium.
"""

from lesion.builtin import register_tasks

register_tasks()
