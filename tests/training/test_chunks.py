"""Chunks with carried state, observations in their own type, and running statistics."""

import builders
import numpy as np
import pytest
import torch
from gymnasium import spaces

from lesion.agents.actor_critic import Network
from lesion.agents.memories.gru import GruLayer
from lesion.agents.memory import MEMORIES
from lesion.agents.modules import MemoryLayer
from lesion.agents.normalization import InputScale, ValueScale
from lesion.errors import LesionError
from lesion.study.training import Training
from lesion.tasks.spaces import measured_spans
from lesion.training import observations, ppo
from lesion.training.buffer import collect
from lesion.training.run import Run, TrainingConfig

CASES = [(name, {}) for name in MEMORIES.names()]
CASES += [("lstm", {"layers": 2}), ("gru", {"layers": 2}), ("transformer", {"window": 6})]
IMAGES = {"sees": "image", "acts": "discrete"}


@pytest.mark.parametrize(("memory", "options"), CASES)
def test_chunks_recompute_the_rollouts_logits(memory, options):
    task = builders.task(delay=[2, 8, 45])
    runner = builders.runner(task, memory, sampled=True, **options)
    for parameter in runner.agent.network.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    seen, _ = collect(runner, builders.schedule(task, 60), chunk=7)
    assert seen.mask.shape[1] == (1 if memory == "none" else 7)
    some = seen.take(torch.randperm(len(seen.mask))[:100])
    logits, values = runner.agent.network(some.observations, some.actions, some.mask, some.state)
    torch.testing.assert_close((logits, values), (some.logits, some.values))


@pytest.mark.parametrize(("memory", "options"), [one for one in CASES if one[0] != "none"])
def test_each_fast_unroll_has_the_gradient_of_a_loop_over_step(memory, options):
    layer = builders.network(builders.task(), memory, width=6, **options).memory
    features, actions = torch.randn(3, 9, 6, requires_grad=True), torch.randint(2, (3, 9))
    state, weights = layer.initial(3), torch.randn(3, 9, layer.size)
    for _ in range(2):
        state = tuple(one.detach() for one in layer.advance(torch.randn(3, 6), state))

    def gradient(unroll):
        loss = (unroll(layer, features, actions, state) * weights).sum()
        return torch.autograd.grad(loss, [features, *layer.parameters()], materialize_grads=True)

    fast, plain = gradient(type(layer).unroll), gradient(MemoryLayer.unroll)
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-4)


def test_a_subclass_whose_unroll_is_its_parents_is_refused_for_chunks():
    class Doubled(GruLayer):
        def step(self, features, state, hooks):
            return super().step(2 * features, state, hooks)

        def forward(self, features, actions):
            return super().forward(2 * features, actions)

    network = builders.network(builders.task())
    network.memory = Doubled(16, 1, 4, 1)
    network.check_memory(torch.zeros(3, dtype=int))
    with pytest.raises(LesionError, match=r"step\(\) and unroll\(\) of Doubled"):
        network.check_memory(torch.zeros(3, dtype=int), chunks=True)


def test_pictures_stay_bytes_and_read_the_same_from_a_file(here, monkeypatch):
    task = builders.task("hallway:Echo", **IMAGES)
    runner, schedule = builders.runner(task, sampled=True), builders.schedule(task, 9)
    held = collect(runner, schedule)[0].observations
    monkeypatch.setattr(observations, "MOST_IN_MEMORY", 10 * held[:1].numel())
    (column,) = (spilled := collect(runner, schedule)[0].observations).columns
    assert column.read(np.arange(1)).dtype == np.uint8
    assert column._file and not len(column._pieces[0])
    assert torch.equal(spilled[:], held[:]) and held[:].any()
    assert not list(here.iterdir())


def test_encoding_in_pieces_gives_the_same_gradient():
    task = builders.task("hallway:Echo", **IMAGES)
    runner = builders.runner(task, sampled=True, encoder={"name": "conv", "channels": [2, 2, 2]})
    network, (seen, _) = runner.agent.network, collect(runner, builders.schedule(task, 20))
    advantages, gradients = torch.randn(len(seen.actions)), []
    for network.rows_at_once in (10**6, 16):
        loss, _ = ppo.loss(network, seen, advantages, Training())
        gradients.append(torch.autograd.grad(loss, list(network.parameters())))
    torch.testing.assert_close(*gradients)


def test_only_measurements_are_standardised():
    space = spaces.Tuple([spaces.Discrete(2), spaces.Box(-9, 9, (2,)), spaces.MultiBinary(2)])
    scale, rows = InputScale(6, measured_spans(space)), 3 * torch.rand(50, 6) + 1
    scale.add(rows[:7])
    scale.add(rows[7:])
    expected = rows.clone()
    expected[:, 2:4] = (rows - rows.mean(0))[:, 2:4] / rows.std(0, correction=0)[2:4]
    torch.testing.assert_close(scale.standardised(rows), expected)


def test_new_returns_leave_learned_values_as_they_are():
    scale, head, hidden = ValueScale(), torch.nn.Linear(4, 1), torch.randn(5, 4)
    scale.follow(torch.randn(20), head)
    before = scale.in_returns(head(hidden))
    scale.follow(100 + 30 * torch.randn(20), head)
    assert scale.deviation > 30
    torch.testing.assert_close(scale.in_returns(head(hidden)), before, atol=1e-4, rtol=0)


def test_an_update_has_about_its_batch_size_and_a_stage_keeps_its_episodes():
    settings = Training(batch_size=1000, minibatch_size=300, curriculum=[{"episodes": 5}])
    assert [settings.episodes_per_update(length) for length in (None, 2, 50, 900)] == [
        8,
        128,
        20,
        8,
    ]
    assert [settings.minibatches_per_update(steps) for steps in (100, 7200)] == [1, 24]
    assert settings.spans()[0].settings.episodes_per_update(2) == 5


def test_a_run_with_every_new_setting_learns_and_resumes_to_the_same_bytes(here, monkeypatch):
    monkeypatch.setattr(observations, "MOST_IN_MEMORY", 10_000)
    task = builders.task("hallway:Hallway", length=6)
    settings = Training(
        steps=6000, checkpoints=3, batch_size=400, minibatch_size=200, chunk=8, normalize=True,
        optimizer="soap", learning_rate=7e-3,
    )  # fmt: skip

    def train(name, tell):
        config = TrainingConfig(task, 100, settings, range(900), range(1000, 1100))
        (run := Run(config, builders.network(task).config, 0, here / name)).train(tell)
        assert run.progress.validation[0].success < 0.7 < 0.99 < run.progress.validation[-1].success
        assert Network(run.network.config).input_scale
        return {path.name: path.read_bytes() for path in (here / name).iterdir()}

    builders.assert_resumes(train)
