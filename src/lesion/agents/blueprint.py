"""All that is needed to build a network again; a checkpoint carries it in its header."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from gymnasium.spaces import Box

from lesion.agents.encoder import ENCODERS, Encoder
from lesion.agents.memory import MEMORIES, NETWORK_SITES, Memory
from lesion.errors import LesionError
from lesion.provenance.files import FORMAT, check_format
from lesion.study.agents import AgentSettings, EncoderSettings
from lesion.study.fields import blame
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
    encoder: dict[str, Any] = field(default_factory=lambda: {"name": "mlp"})
    image: list[int] | None = None
    """The observation's shape, if it is a picture."""
    parts: list[int] | None = None
    """Unless actions are Discrete: the choices in each part, or an empty list for a Box."""

    @classmethod
    def of(cls, agent: AgentSettings, task: Task) -> Self:
        options = MEMORIES.of(agent).model_dump()
        inputs = flat_size(task.observation_space)
        space, width = task.observation_space, agent.width
        image = list(space.shape) if isinstance(space, Box) and len(space.shape) == 3 else None
        with blame("encoder"):
            encoder = ENCODERS.of(agent.encoder)
            encoder.check_shape(image or [inputs])
        named = {"name": agent.encoder.name, **encoder.model_dump()}
        size, memory = task.action_count, str(agent.memory)
        return cls(inputs, size, memory, options, width, width, named, image, _parts(task))

    @classmethod
    def published(cls, channels: Sequence[int] = (64, 128, 128), width: int = 256) -> Self:
        """Turner et al.'s maze policy, on Procgen's pictures and actions."""
        encoder = {"name": "impala", "channels": list(channels)}
        return cls(64 * 64 * 3, 15, "none", {}, width, width, encoder, [64, 64, 3])

    @classmethod
    def from_checkpoint(cls, path: Path, content: bytes) -> Self:
        """Read the safetensors header by hand: planning needs it, and has no torch."""
        if is_published(path):
            return cls.published()  # its sites and spaces; loading it reads the true widths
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
        return MEMORIES.find(self.memory).parse(self.options)

    def encoding(self) -> Encoder:
        return ENCODERS.of(EncoderSettings.parse(self.encoder))

    def sites(self) -> tuple[str, ...]:
        """Those inside a step, in the order in which it passes them."""
        return (*self.encoding().sites, *NETWORK_SITES, *self.declaration().sites)

    def check_fits(self, path: Path, task: Task) -> None:
        inputs = flat_size(task.observation_space)
        if (self.inputs, self.actions, self.parts) != (inputs, task.action_count, _parts(task)):
            raise LesionError(
                f"{path} takes {self.inputs} inputs and has {self.actions} actions, "
                f"but the task has {inputs} and {task.actions.space}."
                + " The published maze policy needs the option pixels: procgen."
                * is_published(path)
            )


def _parts(task: Task) -> list[int] | None:
    return None if task.actions.single else task.actions.counts


def is_published(path: Path) -> bool:
    return path.suffix == ".pth"
