"""An LSTM that solves stock MiniGrid-MemoryS7, by imitating a script that turns to see the cue."""

import gymnasium
import minigrid  # noqa: F401
import numpy as np
import torch
from torch import nn

from lesion.tasks.minigrid import memory_labels

TASK = "MiniGrid-MemoryS7-v0"
LEFT, RIGHT, FORWARD = range(3)


def features(images):
    kinds = torch.as_tensor(np.asarray(images))[..., 0].long()
    return nn.functional.one_hot(kinds, 11).flatten(-3).float()


class Imitator(nn.Module):
    def __init__(self, path=None):
        super().__init__()
        self.lstm, self.head = nn.LSTM(7 * 7 * 11, 32), nn.Linear(32, 3)
        if path:
            self.load_state_dict(torch.load(path))

    def initial_state(self, batch):
        return torch.zeros(batch, 32), torch.zeros(batch, 32)

    @torch.no_grad()
    def step(self, observation, state, mask):
        output, (h, c) = self.lstm(features(observation["image"])[None], [s[None] for s in state])
        return self.head(output[0]).argmax(1), (h[0], c[0])


def scripted(seed):
    env = gymnasium.make(TASK)
    observation, maze, seen, over = env.reset(seed=seed)[0], env.unwrapped, False, False
    while not over:
        labels = memory_labels(env, observation, {})
        seen |= labels["cue_visible"]
        heading = (1 if maze.success_pos[1] > 3 else 3) if labels["decision"] else 0
        turns = (heading - maze.agent_dir) % 4
        action = LEFT if not seen or turns == 3 else RIGHT if turns else FORWARD
        yield observation["image"], action
        observation, _, over, _, _ = env.step(action)


def trained():
    torch.manual_seed(0)
    episodes = [tuple(zip(*scripted(seed), strict=True)) for seed in range(100)]
    distinct = {np.array(images).tobytes(): (images, moves) for images, moves in episodes}.values()
    inputs = nn.utils.rnn.pad_sequence([features(images) for images, _ in distinct])
    targets = nn.utils.rnn.pad_sequence([torch.tensor(m) for _, m in distinct], padding_value=-100)
    agent = Imitator()
    optimizer = torch.optim.Adam(agent.parameters(), 0.01)
    for _ in range(2000):
        logits = agent.head(agent.lstm(inputs)[0])
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())
        if loss < 1e-3:
            return agent
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    raise AssertionError(f"the script was not learned: the loss is {loss}")


def labels_without_twins(env, observation, info):
    return memory_labels(env, observation, info)
