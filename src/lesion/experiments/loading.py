"""Loads a run's agent through its selection lock, and only if the weights match their hash."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from lesion.agents.base import Agent
from lesion.agents.loaders.adapter import AdapterAgent
from lesion.agents.loaders.sb3_zip import is_sb3
from lesion.errors import LesionError
from lesion.experiments.abilities import Unavailable
from lesion.files import content_hash
from lesion.tasks.base import Task
from lesion.training.selection import Checkpoint, Lock


class AgentSource(BaseModel, defer_build=True):
    """What a study says of how an agent is loaded."""

    adapter: str | None
    options: dict[str, Any]
    """The adapter's."""
    sampled: bool

    def load(self, lock: Lock, checkpoint: str, task: Task) -> Agent:
        """The agent at the lock's `selected`, `early` or `initial` checkpoint."""
        locked = getattr(lock, checkpoint)
        if locked is None and checkpoint != "selected":
            raise Unavailable(f"an agent from outside has no {checkpoint} checkpoint.")
        if self.adapter and locked is None:
            return AdapterAgent(self.adapter, task, **self.options)
        path, content = Path(locked.file), _verified(locked)
        if self.adapter:
            return AdapterAgent(self.adapter, task, str(path), **self.options)
        # These two import torch, which an adapter may have no use for.
        if is_sb3(path):
            from lesion.agents.loaders.sb3 import Sb3Agent

            statistics = _verified(lock.normalize) if lock.normalize else None
            return Sb3Agent(path, content, statistics, task, self.sampled)
        from lesion.agents.loaders.checkpoint import open_checkpoint

        return open_checkpoint(path, content, task)


def _verified(locked: Checkpoint) -> bytes:
    path = Path(locked.file)
    if not path.is_file():
        raise LesionError(f"the selected checkpoint {path} is missing. Run the workflow again.")
    content = path.read_bytes()
    if (found := content_hash(content)) != locked.sha256:
        raise LesionError(
            f"{path} has SHA-256 {found[:12]}…, but the selection locked {locked.sha256[:12]}…, so "
            "it is not used. Run the workflow again: it rebuilds what has changed."
        )
    return content
