from dataclasses import replace

import builders
import numpy as np
import pytest
import torch

from lesion.study.training import Training
from lesion.training import ppo
from lesion.training.advantages import advantages
from lesion.training.experience import collect
from lesion.training.optimizer import Optimizer


@pytest.mark.parametrize("memory", ["history", "gru", "lstm", "transformer"])
def test_padding_does_not_change_the_gradient(memory):
    task = builders.task("hallway:Countdown", steps=9, short=3)
    player = builders.player(task, memory, sampled=True)
    short, _ = collect(player, builders.schedule(task, 2))
    assert short.real.sum(1).tolist() == [9, 3]
    long = replace(short, real=torch.nn.functional.pad(short.real, (0, 41)))
    gains, network = torch.randn(12), player.agent.network

    def gradient(experience, gains):
        loss, _ = ppo.loss(network, experience, gains, Training())
        return torch.autograd.grad(loss, list(network.parameters()))

    torch.testing.assert_close(gradient(short, gains), gradient(long, gains))


@pytest.mark.parametrize(("cut", "target"), [(True, 2.8), (False, 1.0)])
def test_a_time_limit_is_no_ending(cut, target):
    task = builders.task("hallway:Countdown", steps=4, cut=cut)
    player = builders.player(task)
    player.agent.network.value.weight.data.zero_()
    player.agent.network.value.bias.data.fill_(2)
    seen, trace = collect(player, builders.schedule(task, 2))
    values = seen.padded(seen.values)
    gains = advantages(
        seen.padded(seen.rewards), values, seen.real.numpy(), trace.final_value, 0.9, 0.95
    )
    assert (gains + values)[[0, 1], [3, 1]] == pytest.approx([target, target])


def test_advantages_with_worked_numbers():
    rewards, values = np.array([[0.0, 1, 9]]), np.array([[0.5, 0.25, 9]])
    found = advantages(rewards, values, np.array([[True, True, False]]), np.zeros(1), 0.8, 0.5)
    assert found[0] == pytest.approx([(0.8 * 0.25 - 0.5) + 0.4 * 0.75, 0.75, 0])


def test_the_optimizer_is_torchs_adam_with_clipping():
    ours, theirs = (builders.network(builders.task(), "none") for _ in range(2))
    optimizer, reference = Optimizer(ours, 0.5), torch.optim.Adam(theirs.parameters(), 0.01)
    optimizer.learning_rate = 0.01
    for _ in range(3):
        optimizer.descend(sum(p.sin().sum() for p in ours.parameters()))
        reference.zero_grad()
        sum(p.sin().sum() for p in theirs.parameters()).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
