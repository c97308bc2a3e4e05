from dataclasses import replace

import builders
import numpy as np
import pytest
import torch

from lesion.study.training import Training
from lesion.training import ppo
from lesion.training.buffer import collect, padded
from lesion.training.optimizer import Optimizer, Soap
from lesion.training.ppo import gae


@pytest.mark.parametrize("memory", ["history", "gru", "lstm", "transformer"])
def test_padding_does_not_change_the_gradient(memory):
    task = builders.task("hallway:Countdown", steps=9, short=3)
    runner = builders.runner(task, memory, sampled=True)
    short, _ = collect(runner, builders.schedule(task, 2))
    assert short.mask.sum(1).tolist() == [9, 3]
    long = replace(short, mask=torch.nn.functional.pad(short.mask, (0, 41)))
    advantages, network = torch.randn(12), runner.agent.network

    def gradient(buffer, advantages):
        loss, _ = ppo.loss(network, buffer, advantages, Training())
        return torch.autograd.grad(loss, list(network.parameters()))

    torch.testing.assert_close(gradient(short, advantages), gradient(long, advantages))


@pytest.mark.parametrize(("cut", "target"), [(True, 2.8), (False, 1.0)])
def test_a_time_limit_is_no_ending(cut, target):
    task = builders.task("hallway:Countdown", steps=4, cut=cut)
    runner = builders.runner(task)
    runner.agent.network.value.weight.data.zero_()
    runner.agent.network.value.bias.data.fill_(2)
    seen, trace = collect(runner, builders.schedule(task, 2))
    rewards, values = (padded(one, trace.mask) for one in (seen.rewards, seen.values))
    advantages = gae(rewards, values, trace.mask, trace.final_value, 0.9, 0.95)
    assert (advantages + values)[[0, 1], [3, 1]] == pytest.approx([target, target])


def test_advantages_with_worked_numbers():
    rewards, values = np.array([[0.0, 1, 9]]), np.array([[0.5, 0.25, 9]])
    found = gae(rewards, values, np.array([[True, True, False]]), np.zeros(1), 0.8, 0.5)
    assert found[0] == pytest.approx([(0.8 * 0.25 - 0.5) + 0.4 * 0.75, 0.75, 0])


def test_soap_solves_what_lies_in_the_difference_of_collinear_inputs():
    torch.manual_seed(0)
    inputs = torch.randn(200, 1) + 0.01 * torch.randn(200, 8)
    targets, errors = 100 * (inputs[:, :1] - inputs[:, 1:2]), []
    for kind in (Optimizer, Soap):
        optimizer = kind(layer := torch.nn.Linear(8, 1), 1e9)
        for step in range(300):
            optimizer.learning_rate = 3 * (1 - step / 300) * min(1, step / 30)
            optimizer.step(loss := (layer(inputs) - targets).square().mean())
        errors.append(loss.item())
    assert errors[1] < 0.01 < 0.1 < errors[0]


def test_the_optimizer_is_torchs_adam_with_clipping():
    ours, theirs = (builders.network(builders.task(), "none") for _ in range(2))
    optimizer, reference = Optimizer(ours, 0.5), torch.optim.Adam(theirs.parameters(), 0.01)
    optimizer.learning_rate = 0.01
    for _ in range(3):
        optimizer.step(sum(p.sin().sum() for p in ours.parameters()))
        reference.zero_grad()
        sum(p.sin().sum() for p in theirs.parameters()).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
