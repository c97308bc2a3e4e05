"""Loads a run's agent through its selection lock, and only if the weights match their hash."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from lesion.agents.base import Agent
from lesion.agents.loaders.adapter import AdapterAgent
from lesion.agents.loaders.exported import ExportOptions
from lesion.agents.loaders.formats import format_of
from lesion.agents.loaders.onnx import OnnxAgent
from lesion.agents.loaders.sb3_zip import Sb3Zip
from lesion.errors import LesionError, Unavailable
from lesion.files import content_hash
from lesion.tasks.base import Task
from lesion.training.selection import SOLVED, Checkpoint, Lock


class AgentSource(BaseModel, defer_build=True):
    """What a study says of how an agent is loaded."""

    adapter: str | None
    options: dict[str, Any]
    """The adapter's, or an exported file's."""
    sampled: bool
    normalize: str | None = None
    frame_stack: int | None = None
    trust: bool = False
    critic: bool = True
    """False for a network of ours whose values were never trained."""

    def load(self, lock: Lock, checkpoint: str, task: Task) -> Agent:
        """The agent at the lock's `selected`, `solved`, `early` or `initial` checkpoint."""
        locked = getattr(lock, checkpoint)
        if locked is None and lock.rule:
            if lock.validation[-1].success is None:
                raise Unavailable("without info['is_success'], no checkpoint counts as solved.")
            raise Unavailable(f"no checkpoint reached {SOLVED:.0%} success in validation.")
        if locked is None and checkpoint != "selected":
            raise Unavailable(f"an agent from outside has no {checkpoint} checkpoint.")
        if self.adapter and locked is None:
            return AdapterAgent(self.adapter, task, **self.options)
        path, content = Path(locked.file), _verified(locked)
        if self.adapter:
            return AdapterAgent(self.adapter, task, str(path), **self.options)
        second = _verified(lock.normalize) if lock.normalize else None
        return self._open(path, content, second, task)

    def _open(self, path: Path, content: bytes, second: bytes | None, task: Task) -> Agent:
        """Torch is imported only for the files that need it."""
        match format_of(path, content):
            case "onnx":
                names = ExportOptions.parse(self.options)
                return OnnxAgent(path, content, second, task, names, self.sampled)
            case "torchscript":
                from lesion.agents.loaders.torchscript import TorchScriptAgent, check_harmless

                if not self.trust:
                    check_harmless(path, content)
                names = ExportOptions.parse(self.options)
                return TorchScriptAgent(path, content, task, names, self.sampled)
            case "sb3":
                from lesion.agents.loaders.sb3 import Sb3Agent

                stored = Sb3Zip(path, content, self.trust)
                frames = stored.frames(task, self.frame_stack)
                agent: Agent = Sb3Agent(stored, second, frames, task, self.sampled)
                agent.caveats += tuple(stored.doubts(task, self.normalize, self.frame_stack))
            case _:
                from lesion.agents.loaders.checkpoint import open_checkpoint

                agent = open_checkpoint(path, content, task)
                agent.has_critic = self.critic
        return agent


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
