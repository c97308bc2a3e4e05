"""One agent for the hallway in three forms. Layer 1 of its state holds the cue; layer 0, noise."""

import warnings

import torch
from torch import Tensor, nn


class Latch(nn.Module):
    def forward(self, seen: Tensor, kept: Tensor) -> Tensor:
        return torch.maximum(kept, seen[:, :2])


class Echo(nn.Module):
    def forward(self, seen: Tensor, kept: Tensor) -> Tensor:
        return 0.5 * kept + seen[:, 2:]


class Planted(nn.Module):
    """(observation [batch, 4], h [2, batch, 2]) → logits, the next h."""

    def __init__(self):
        super().__init__()
        self.echo, self.latch, self.head = Echo(), Latch(), nn.Linear(4, 2, bias=False)
        self.head.weight.data = torch.tensor([[0.01, 0, 5, 0], [0, 0, 0, 5]])

    def forward(self, obs: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        idle, cue = self.echo(obs, h[0]), self.latch(obs, h[1])
        return self.head(torch.cat([idle, cue], dim=1)), torch.stack([idle, cue])


class Adapter:
    def __init__(self):
        self.module = Planted()

    def initial_state(self, batch):
        return {"h": torch.zeros(2, batch, 2)}

    def step(self, observation, state, mask):
        logits, h = self.module(torch.as_tensor(observation), state["h"])
        legal = logits.masked_fill(~torch.as_tensor(mask), -torch.inf)
        return legal.argmax(1), {"h": h}, {"logits": logits, "value": h[1].sum(1)}


class Buffered(nn.Module):
    """As rsl_rl exports a recurrent policy."""

    def __init__(self):
        super().__init__()
        self.inner = Planted()
        self.register_buffer("h", torch.ones(2, 1, 2))
        self.register_buffer("scale", torch.ones(4))

    def forward(self, obs: Tensor) -> Tensor:
        logits, h = self.inner(obs * self.scale, self.h)
        self.h[:] = h
        return logits

    @torch.jit.export
    def reset_memory(self):
        self.h[:] = 0


def to_onnx(path, module, shapes, inputs, outputs):
    """With a fixed batch of 1."""
    example = tuple(torch.zeros(shape) for shape in shapes)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module, example, path, input_names=inputs, output_names=outputs, dynamo=False
        )
    return path


def to_script(path, module):
    with warnings.catch_warnings(action="ignore"):
        torch.jit.script(module).save(path)
    return path
