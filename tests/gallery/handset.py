"""Transformers with hand-set weights for the hallway, so that the right diagnosis is known.

Features 0 … n − 1 are the cue, n is 1 on every step, and the next n hold what is retrieved.
"""

import builders
import torch

from lesion.agents.network_agent import NetworkAgent


def transformer(task, stores, uses=True, padding="attend"):
    """`stores` is the source of the retrieval that carries the cue: real, padding or None."""
    n = task.action_count
    net = builders.network(
        task, "transformer", 2 * n + 2, window=8, layers=1, heads=1, padding=padding
    )
    memory, cues, held = net.memory, torch.arange(n), torch.arange(n) + n + 1
    memory.norm = torch.nn.Identity()
    with torch.no_grad():
        for parameter in net.parameters():
            parameter.zero_()
        net.encoder[0].weight[cues, cues] = 1
        net.encoder[0].bias[n] = 1
        memory.output.weight.copy_(torch.eye(2 * n + 2))
        memory.gate.bias.fill_(20)
        memory.query.bias[0] = (2 * n + 2) ** 0.5
        memory.padding[-1] = 1
        memory.value.weight[-1, n] = 1  # every real step adds something that is not the cue
        if stores == "real":
            memory.key.weight[0, cues] = 2
            memory.value.weight[held, cues] = 1
        if stores == "padding":  # the second cue draws attention away from the padding
            memory.key.weight[0, 1] = 20
            memory.value.weight[held[0], -1] = 1
            net.policy.bias[1] = 2
        net.head[0].weight[cues, held] = 5.0 * uses
        net.policy.weight[cues, cues] = 10
    return NetworkAgent(net, task)
