from pathlib import Path

import builders
import numpy as np
import pytest
import torch

from lesion.agents.base import flatten_state, unflatten_state
from lesion.agents.hooks import TRANSITION, Hook
from lesion.agents.matching import matched, parameter_count
from lesion.agents.memory import MEMORIES as FAMILY
from lesion.agents.sources.checkpoint import open_checkpoint
from lesion.errors import LesionError
from lesion.rollout.runner import Schedule
from lesion.training.buffer import collect

MEMORIES = [(name, {}) for name in FAMILY.names()]
MEMORIES += [("lstm", {"layers": 2}), ("gru", {"layers": 2})]
MEMORIES += [("transformer", {"layers": 3, "window": 6, "padding": "mask"})]


@pytest.mark.parametrize(("memory", "options"), MEMORIES)
def test_the_update_recomputes_the_rollouts_logits(memory, options):
    task = builders.task(delay=[2, 8, 45])
    runner = builders.runner(task, memory, sampled=True, **options)
    for parameter in runner.agent.network.parameters():  # those that start at zero must count too
        parameter.data += 0.05 * torch.randn_like(parameter)
    seen, trace = collect(runner, builders.schedule(task, 60))
    assert len(set(trace.length)) == 3
    logits, values = runner.agent.network(seen.observations, seen.actions, seen.mask)
    torch.testing.assert_close(logits, seen.logits)
    torch.testing.assert_close(values, seen.values)


@pytest.mark.parametrize(("memory", "options"), MEMORIES)
def test_no_state_passes_from_one_episode_to_the_next(memory, options):
    task = builders.task(delay=5)
    runner = builders.runner(task, memory, **options)

    def logits(*seeds):
        kept = []
        schedule = Schedule.balanced(task, seeds)
        hook = Hook.always(TRANSITION, lambda step, *_: kept.append(step.output.logits))
        runner.play(schedule, [hook], batch_size=1)
        return kept[-6:]

    np.testing.assert_array_equal(logits(1), logits(0, 1))


@pytest.mark.parametrize("memory", ["history", "transformer"])
def test_it_sees_exactly_its_window(memory):
    def sees_seal(delay):
        task = builders.task(delay=delay)
        twins = Schedule(np.array([3, 3]), ["raven", "moon"])
        seen, _ = collect(builders.runner(task, memory, window=4), twins)
        return not torch.allclose(seen.logits[delay], seen.logits[-1], atol=1e-6)

    assert sees_seal(4)
    assert not sees_seal(5)


@pytest.mark.parametrize("memory", FAMILY.names())
def test_match_is_within_two_percent(memory):
    task = builders.task()
    target = builders.network(task, "gru", width=48).parameter_count()
    config = matched(builders.network(task, memory).config, target)
    assert parameter_count(config) == pytest.approx(target, rel=0.02)


@pytest.mark.parametrize(("memory", "options"), MEMORIES)
def test_skipping_the_heads_at_forced_moves_changes_nothing(memory, options):
    task = builders.task(delay=[2, 5, 8])
    runner, schedule = builders.runner(task, memory, **options), builders.schedule(task, 120)
    skimmed, watched = (
        runner.play(schedule),
        runner.play(schedule, [Hook.always(TRANSITION, lambda *_: None)]),
    )
    np.testing.assert_array_equal(skimmed.actions, watched.actions)
    np.testing.assert_allclose(skimmed.policy, watched.policy, atol=1e-6)


def test_a_checkpoint_gives_back_its_network_for_its_task_only(tmp_path):
    task, path = builders.task(), Path(tmp_path, "a.safetensors")
    network = builders.network(task, "lstm", layers=2)
    network.save(path)
    loaded = open_checkpoint(path, path.read_bytes(), task).network
    torch.testing.assert_close(loaded.state_dict(), network.state_dict(), rtol=0, atol=0)
    with pytest.raises(LesionError, match="takes 58 inputs"):
        open_checkpoint(path, path.read_bytes(), builders.task("hallway:Hallway"))
    with pytest.raises(LesionError, match="damaged"):
        open_checkpoint(path, path.read_bytes()[:-9], task)


def test_any_state_survives_flattening():
    state = {"z": (torch.rand(3, 2, 2), None), "a": np.array([7, 2**40, -1]), "b": np.eye(3) > 0}
    matrix = flatten_state(state, 3)
    back = unflatten_state(matrix, state)
    assert matrix.shape == (3, 8)
    assert torch.equal(back["z"][0], state["z"][0])
    for key in "ab":
        np.testing.assert_array_equal(back[key], state[key], strict=True)


def readouts(memory, steps=4):
    layer, features = (
        builders.network(builders.task(), memory, width=6).memory,
        torch.randn(steps, 6),
    )
    found = layer(features[None], torch.zeros(1, steps, dtype=int))[0]
    assert found[:, :6].equal(features)
    weights = {name: one.double().numpy() for name, one in layer.state_dict().items()}
    return weights, features.double().numpy(), found[:, 6:].detach().numpy()


def test_elmans_equation():
    (w, features, found), h = readouts("elman"), np.zeros(6)
    bias = w["core.bias_ih_l0"] + w["core.bias_hh_l0"]
    for x, own in zip(features, found, strict=True):
        h = np.tanh(w["core.weight_ih_l0"] @ x + w["core.weight_hh_l0"] @ h + bias)
        np.testing.assert_allclose(own, h, atol=1e-5)


def test_mingrus_equation():
    (w, features, found), h = readouts("mingru"), np.zeros(6)
    for x, own in zip(features, found, strict=True):
        z = 1 / (1 + np.exp(-w["gate.weight"] @ x - w["gate.bias"]))
        h = (1 - z) * h + z * (w["candidate.weight"] @ x + w["candidate.bias"])
        np.testing.assert_allclose(own, h, atol=1e-5)


def test_the_lrus_equation():
    (w, features, found), h = readouts("lru"), np.zeros(3)
    decay = np.exp(-np.exp(w["nu"]) + 1j * np.exp(w["theta"]))
    b = w["input.weight"][::2] + 1j * w["input.weight"][1::2]
    c = w["output.weight"][:, ::2] - 1j * w["output.weight"][:, 1::2]
    for x, own in zip(features, found, strict=True):
        h = decay * h + np.sqrt(1 - abs(decay) ** 2) * (b @ x)
        np.testing.assert_allclose(own, (c @ h).real + w["skip"] * x, atol=1e-5)
