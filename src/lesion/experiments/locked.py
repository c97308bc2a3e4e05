"""Loads a run's agent through its selection lock, and only if the weights match their hash."""

import hashlib
from pathlib import Path
from typing import Any

from lesion.agents.adapter import AdapterAgent
from lesion.agents.base import Agent
from lesion.errors import LesionError
from lesion.experiments.abilities import Unavailable
from lesion.parts import import_object
from lesion.tasks.base import Task

# Named, not imported: an adapter's job then needs no torch and has none of ours in its code hash.
CHECKPOINT_LOADER = "lesion.agents.checkpoints"


def open_locked(
    lock: dict[str, Any], adapter: str | None, options: dict[str, Any], checkpoint: str, task: Task
) -> Agent:
    if checkpoint not in lock:
        raise Unavailable(f"an agent from outside has no {checkpoint} checkpoint.")
    if lock[checkpoint] is None:
        return AdapterAgent(str(adapter), task, **options)
    path = Path(lock[checkpoint]["file"])
    content = verified(path, lock[checkpoint]["sha256"])
    if adapter:
        return AdapterAgent(adapter, task, str(path), **options)
    return import_object(f"{CHECKPOINT_LOADER}:open_checkpoint")(path, content, task)


def verified(path: Path, expected: str) -> bytes:
    if not path.is_file():
        raise LesionError(f"the selected checkpoint {path} is missing. Run the workflow again.")
    content = path.read_bytes()
    found = hashlib.sha256(content).hexdigest()
    if found != expected:
        raise LesionError(
            f"{path} has SHA-256 {found[:12]}…, but the selection locked {expected[:12]}…, so it "
            "is not used. Run the workflow again: it rebuilds what has changed."
        )
    return content
