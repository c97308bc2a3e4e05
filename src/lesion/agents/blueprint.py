"""All that is needed to build a network again; a checkpoint carries it in its header."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from lesion.agents.memory import Memory, memory_class, memory_of
from lesion.errors import LesionError
from lesion.provenance.files import FORMAT, check_format
from lesion.study.agents import AgentSettings
from lesion.tasks.base import Task
from lesion.tasks.spaces import flat_size


@dataclass(frozen=True)
class Blueprint:
    inputs: int
    actions: int
    memory: str
    options: dict[str, Any]
    width: int
    head_width: int

    @classmethod
    def of(cls, agent: AgentSettings, task: Task) -> Self:
        options = memory_of(agent).model_dump()
        inputs = flat_size(task.observation_space)
        return cls(inputs, task.action_count, str(agent.memory), options, agent.width, agent.width)

    @classmethod
    def from_checkpoint(cls, path: Path, content: bytes) -> Self:
        """Read the safetensors header by hand: planning needs it, and has no torch."""
        try:
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            fields = json.loads(header["__metadata__"]["lesion"])
            check_format(path, fields.pop("format"))
            return cls(**fields)
        except (ValueError, KeyError, TypeError):
            raise LesionError(
                f"{path} is not a checkpoint written by lesion. To load other files, "
                "give the agent an adapter too."
            ) from None

    def metadata(self) -> dict[str, str]:
        # One key only: safetensors writes several in an order that changes from run to run.
        return {"lesion": json.dumps({"format": FORMAT, **asdict(self)})}

    def declaration(self) -> Memory:
        return memory_class(self.memory).parse(self.options)

    def check_fits(self, path: Path, task: Task) -> None:
        inputs = flat_size(task.observation_space)
        if (self.inputs, self.actions) != (inputs, task.action_count):
            raise LesionError(
                f"{path} takes {self.inputs} inputs and has {self.actions} actions, "
                f"but the task has {inputs} and {task.action_count}."
            )
