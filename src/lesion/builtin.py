"""The built-in tasks' ids.

The list is a data file because this module is part of every job's code hash:
adding a task must not retrain the others.
"""

import json
from pathlib import Path

import gymnasium

TASKS: dict[str, dict[str, str]] = json.loads(
    Path(__file__).with_name("builtin.json").read_text(encoding="utf-8")
)


def register_tasks() -> None:
    for task_id, forms in TASKS.items():
        if task_id not in gymnasium.registry:
            gymnasium.register(task_id, entry_point=forms["gymnasium"])
