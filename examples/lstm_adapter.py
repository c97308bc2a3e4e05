"""An adapter for an LSTM agent as CleanRL's scripts have them, with [layers, batch, units] state.

lesion examine --env CartPole-v1 --agent lstm_adapter.py --agent runs/*.pt --out lstm
"""

import numpy as np
import torch
from torch import Tensor, nn


class Agent(nn.Module):
    """Import your own in place of this one."""

    def __init__(self, inputs: int = 4, actions: int = 2) -> None:
        super().__init__()
        self.network = nn.Sequential(nn.Linear(inputs, 64), nn.Tanh())
        self.lstm = nn.LSTM(64, 64, num_layers=2)
        self.actor, self.critic = nn.Linear(64, actions), nn.Linear(64, 1)


class Adapter:
    batch_axis = 1

    def __init__(self, agent: Agent, device: str) -> None:
        self.module, self.device = agent.to(device).eval(), device

    def initial_state(self, batch: int) -> dict[str, Tensor]:
        shape = (self.module.lstm.num_layers, batch, self.module.lstm.hidden_size)
        return {name: torch.zeros(shape, device=self.device) for name in "hc"}

    def step(self, observation: np.ndarray, state: dict[str, Tensor], mask: None) -> tuple:
        agent = self.module
        features = agent.network(torch.as_tensor(observation, device=self.device))
        (hidden,), (h, c) = agent.lstm(features[None], (state["h"], state["c"]))
        logits = agent.actor(hidden)
        return logits.argmax(1), {"h": h, "c": c}, {"logits": logits, "value": agent.critic(hidden)}


def build(path: str, device: str = "cpu") -> Adapter:
    agent = Agent()
    agent.load_state_dict(torch.load(path, device, weights_only=True))
    return Adapter(agent, device)
