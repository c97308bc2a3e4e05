"""An adapter for a Transformer that caches each layer's past inputs, as Transformer-XL does.

A state may not grow, so the cache has a fixed length, and `filled` says which slots are in use.

    lesion examine --env CartPole-v1 --agent transformer_adapter.py --agent runs/*.pt --out cache
"""

import numpy as np
import torch
from torch import Tensor, nn

WINDOW, WIDTH, LAYERS = 16, 32, 2


class Agent(nn.Module):
    """A module with these two methods is its own adapter."""

    def __init__(self, inputs: int = 4, actions: int = 2) -> None:
        super().__init__()
        self.embed, self.actor = nn.Linear(inputs, WIDTH), nn.Linear(WIDTH, actions)
        self.ages = nn.Parameter(torch.zeros(WINDOW + 1, WIDTH))
        layers = (nn.MultiheadAttention(WIDTH, 2, batch_first=True) for _ in range(LAYERS))
        self.layers = nn.ModuleList(layers)

    def initial_state(self, batch: int) -> dict:
        cache = [torch.zeros(batch, WINDOW, WIDTH) for _ in self.layers]
        return {"cache": cache, "filled": torch.zeros(batch, WINDOW, dtype=torch.bool)}

    def step(self, observation: np.ndarray, state: dict, mask: None) -> tuple[Tensor, dict, dict]:
        x, cache = self.embed(torch.as_tensor(observation))[:, None], []
        filled = nn.functional.pad(state["filled"], (0, 1), value=True)
        for layer, past in zip(self.layers, state["cache"], strict=True):
            seen = torch.cat([past, x], dim=1)
            x = x + layer(x, seen + self.ages, seen, ~filled, need_weights=False)[0]
            cache.append(seen[:, 1:])
        logits = self.actor(x[:, 0])
        return logits.argmax(1), {"cache": cache, "filled": filled[:, 1:]}, {"logits": logits}


def build(path: str) -> Agent:
    agent = Agent()
    agent.load_state_dict(torch.load(path, weights_only=True))
    return agent.eval()
