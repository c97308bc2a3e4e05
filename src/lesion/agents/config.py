"""All that is needed to build a network again; a checkpoint carries it in its header."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from gymnasium.spaces import Box, MultiDiscrete

from lesion.agents.encoder import ENCODERS, Encoder, ImageEncoder
from lesion.agents.memory import MEMORIES, NETWORK_SITES, Memory
from lesion.errors import LesionError
from lesion.files import FORMAT, check_format
from lesion.study.agents import AgentSettings, EncoderSettings
from lesion.study.fields import blame
from lesion.study.secrets import resolve
from lesion.tasks.base import Task
from lesion.tasks.spaces import Flattener, Space, flat_size, has_plain_bytes, measured_spans

_MOST_CHANNELS = 16
"""A last axis that is longer than this is taken for a picture's width."""
_WRITTEN_EVEN_IF_NONE = ("image", "parts")


class ActionRange(NamedTuple):
    """What a network's −1 … 1 stand for in each dimension, where the whole Box is −1 … 1."""

    centre: list[float]
    radii: list[float]


@dataclass(frozen=True)
class NetworkConfig:
    """The sizes and parts of a network: `inputs` numbers in, `actions` logits or means out."""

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
    channels_first: bool = False
    """Whether the observation has its channels first; `image` has them last all the same."""
    normalized: list[list[int]] | None = None
    """The spans [start, stop) of inputs that it standardises. Unless this is None, it also keeps
    running statistics of its returns."""
    plain_bytes: bool = False
    """Whether it reads bytes that are no picture as they are, and not divided by 255."""
    action_range: ActionRange | None = None
    """None for the whole Box."""
    input_centre: list[float] | None = None
    """What is subtracted from each input before it is rounded to float32."""

    @classmethod
    def of(cls, agent: AgentSettings, task: Task) -> Self:
        """The network that the agent's settings describe, sized for the task."""
        options = MEMORIES.stored_options(agent)
        inputs = flat_size(task.observation_space)
        with blame("encoder"):
            encoder = ENCODERS.of(agent.encoder)
            image, channels_first = _image(task.observation_space, encoder)
            encoder.check_shape(image or [inputs])
        return cls(
            inputs=inputs,
            actions=task.action_count,
            memory=str(agent.memory),
            options=options,
            width=agent.width,
            head_width=agent.width,
            encoder=encoder_entry(agent),
            image=image,
            parts=_parts(task),
            channels_first=channels_first,
            plain_bytes=has_plain_bytes(task.observation_space),
        )

    @classmethod
    def from_checkpoint(cls, path: Path, content: bytes) -> Self:
        """Reads the config from the safetensors header in `content`. The library would read that
        only from a file."""
        try:
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            fields = json.loads(header["__metadata__"]["lesion"])
            check_format(path, fields.pop("format"))
            if "action_range" in fields:
                fields["action_range"] = ActionRange(*fields["action_range"])
            return cls(**fields)
        except (ValueError, KeyError, TypeError):
            raise LesionError(
                f"{path} is not a checkpoint written by lesion. To load other files, "
                "give the agent an adapter too."
            ) from None

    def normalizing(self, task: Task, action_range: ActionRange | None = None) -> Self:
        """The same network with running statistics of its inputs and returns."""
        spans = measured_spans(task.observation_space)
        return replace(self, normalized=spans, action_range=action_range)

    def metadata(self) -> dict[str, str]:
        """The safetensors header that stores this config as JSON."""
        # One key only: safetensors writes several in an order that changes from run to run.
        # An option at its default is left out, so that adding one changes no checkpoint's hash.
        fields = {
            name: value
            for name, value in asdict(self).items()
            if name in _WRITTEN_EVEN_IF_NONE or value != self.__dataclass_fields__[name].default
        }
        return {"lesion": json.dumps({"format": FORMAT, **fields})}

    def declaration(self) -> Memory:
        """Its kind of memory, with the options."""
        return MEMORIES.find(self.memory).parse(resolve(self.options))

    def encoding(self) -> Encoder:
        """Its kind of encoder, with the options."""
        return ENCODERS.of(EncoderSettings.parse(self.encoder))

    def sites(self) -> tuple[str, ...]:
        """The names of the sites inside a step."""
        return (*self.encoding().sites, *NETWORK_SITES, *self.declaration().sites)

    def seen_space(self, task: Task) -> Space:
        """The observation space as the network reads it. A checkpoint may have been trained to read
        MiniGrid's categories as pixels, which is how MiniGrid declares them."""
        categorical, declared = task.observation_space, task.declared_space
        if flat_size(categorical) != self.inputs and flat_size(declared) == self.inputs:
            return declared
        return categorical

    def flattener(self, task: Task) -> Flattener:
        """Turns the task's observations into the numbers that it was trained on."""
        return Flattener(self.seen_space(task), self.plain_bytes, self.input_centre)

    def misfit(self, task: Task) -> str | None:
        """How the network's inputs or actions differ from the task's, or None if they fit."""
        inputs = flat_size(self.seen_space(task))
        if (self.inputs, self.actions, self.parts) == (inputs, task.action_count, _parts(task)):
            return None
        return (
            f"takes {self.inputs} inputs and has {self.actions} actions, "
            f"but the task has {inputs} and {task.actions.space}."
        )


def encoder_entry(agent: AgentSettings) -> dict[str, Any]:
    """The encoder's name and all of its options, as checkpoints and receipts hold them."""
    return {"name": agent.encoder.name, **ENCODERS.stored_options(agent.encoder)}


def _image(space: Space, encoder: Encoder) -> tuple[list[int] | None, bool]:
    """A picture's (height, width, channels), and whether it comes with its channels first."""
    shape = list(space.shape or ())
    if len(shape) != 3:
        return None, False
    if not isinstance(encoder, ImageEncoder):
        return (shape if isinstance(space, Box) else None), False
    if isinstance(space, MultiDiscrete):  # a plane for each category
        return [*shape[:2], int(space.nvec[0, 0].sum())], False
    first, height, last = shape
    # Channels come first if that axis is the shortest, and the last is too long to hold them.
    if first < min(height, last) and last > 4 and (height == last or last > _MOST_CHANNELS):
        return [height, last, first], True
    return shape, False


def _parts(task: Task) -> list[int] | None:
    """The value of `NetworkConfig.parts` for the task's actions."""
    return None if task.actions.single else task.actions.counts
