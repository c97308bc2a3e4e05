"""Loads a run's agent through its selection lock, and only if the weights match their hash."""

import hashlib
from pathlib import Path
from typing import Any

from lesion.agents.adapter import AdapterAgent
from lesion.agents.base import Agent
from lesion.agents.sb3_zip import is_sb3
from lesion.errors import LesionError
from lesion.experiments.abilities import Unavailable
from lesion.parts import import_object
from lesion.tasks.base import Task

# Named, not imported: an adapter's job then needs no torch and has none of ours in its code hash.
CHECKPOINT_LOADER, SB3_LOADER = "lesion.agents.checkpoints", "lesion.agents.sb3"


def open_locked(
    lock: dict[str, Any], settings: dict[str, Any], checkpoint: str, task: Task
) -> Agent:
    """`settings` are those of the run's experiment."""
    adapter, options = settings["adapter"], settings["options"]
    if checkpoint not in lock:
        raise Unavailable(f"an agent from outside has no {checkpoint} checkpoint.")
    if lock[checkpoint] is None:
        return AdapterAgent(adapter, task, **options)
    path, content = Path(lock[checkpoint]["file"]), verified(lock[checkpoint])
    if adapter:
        return AdapterAgent(adapter, task, str(path), **options)
    if is_sb3(path):
        statistics = verified(lock["normalize"]) if "normalize" in lock else None
        agent = import_object(f"{SB3_LOADER}:Sb3Agent")
        return agent(path, content, statistics, task, settings["sampled"])
    return import_object(f"{CHECKPOINT_LOADER}:open_checkpoint")(path, content, task)


def verified(locked: dict[str, Any]) -> bytes:
    path, expected = Path(locked["file"]), locked["sha256"]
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
