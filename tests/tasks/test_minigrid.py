"""Stock MiniGrid: the ready labels, and grids under its wrappers."""

import gymnasium
import numpy as np
import pytest
import torch
from builders import gymnasium_task, network, pdf_text, read, verdicts
from imitator import TASK, labels_without_twins, trained
from minigrid.core.constants import OBJECT_TO_IDX
from minigrid.wrappers import (
    FullyObsWrapper,
    ImgObsWrapper,
    OneHotPartialObsWrapper,
    RGBImgPartialObsWrapper,
    ViewSizeWrapper,
)
from projects import Project

import lesion
from lesion.agents.hooks import NO_HOOKS
from lesion.agents.sources.checkpoint import open_checkpoint
from lesion.errors import LesionError
from lesion.tasks.labels import Labelled


@pytest.fixture(scope="module")
def lstm():
    return trained()


@pytest.mark.long
def test_an_lstm_uses_the_cue_by_one_flag(here, lstm, request):
    torch.save(lstm.state_dict(), "lstm.pt")
    adapter = f"{request.config.rootpath}/tests/gallery/imitator.py:Imitator"
    flags = "--labels minigrid-memory --episodes 50 --max-steps 15 --out out"
    Project(here).run(f"lesion examine --env {TASK} --agent '{adapter}' lstm.pt {flags}")
    folder = here / "out/results/quick/examine"
    assert read(folder, "estimates").iloc[0][["metric", "estimate"]].tolist() == ["success", 1]
    assert verdicts(folder) == {"agent": ["yes", "yes", "yes"], "": ["no", "inconclusive"]}
    assert "uses the stored cue" in pdf_text("out/reports/quick/report.pdf")


@pytest.mark.slow
def test_without_twins_it_is_never_denied(lstm):
    task = {"labels": labels_without_twins, "max_steps": 15}
    tables = lesion.examine(TASK, lstm, episodes=60, task=task, conditions={}, analyses={})
    found = tables["verdicts"].set_index("question")["verdict"]
    assert found["uses-cue"] in ("yes", "inconclusive")
    assert found["stores-cue"] == "yes"


@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: ViewSizeWrapper(env, 3)])
@pytest.mark.parametrize("name", [TASK, "MiniGrid-MemoryS13Random-v0"])
def test_twins_differ_exactly_where_the_cue_is_said_to_show(name, wrap):
    envs = [Labelled(wrap(gymnasium.make(name)), "minigrid-memory") for _ in range(2)]
    rng, shown = np.random.default_rng(0), []
    for seed in range(10):
        steps = [
            e.reset(seed=seed, options={"cue": c})
            for e, c in zip(envs, ("key", "ball"), strict=True)
        ]
        assert envs[0].unwrapped.success_pos == envs[1].unwrapped.failure_pos
        for action in rng.integers(3, size=30):
            (key, *_, info), (ball, *_) = steps
            differing = key["image"][key["image"] != ball["image"]].tolist()
            assert differing == [OBJECT_TO_IDX["key"]] * info["cue_visible"]
            shown.append(info["cue_visible"])
            steps = [env.step(action) for env in envs]
    assert 0 < np.mean(shown) < 1


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("minigrid-memroy", "Did you mean 'minigrid-memory'"),
        ("minigrid-memory", "suit MiniGrid's MemoryEnv, not CartPoleEnv"),
        (lambda env, observation, info: None, "should be a dict"),
        (lambda env, observation, info: {"cue": env.colour}, "(at test_minigrid.py:"),
    ],
)
def test_labels_that_do_not_fit_are_refused(labels, message):
    with pytest.raises(LesionError) as caught:
        lesion.examine("CartPole-v1", "none.zip", task={"labels": labels})
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("wrap", "cells", "planes"),
    [(lambda env: ViewSizeWrapper(env, 5), 25, 20), (FullyObsWrapper, 49, 21)],
)
def test_a_wrapped_grid_is_categories(wrap, cells, planes):
    task = gymnasium_task(lambda: ImgObsWrapper(wrap(gymnasium.make(TASK))))
    batch = task.start(np.arange(2), [None] * 2)
    batch.step(np.zeros(2, int), np.ones(2, bool))  # facing up, whose code is the largest
    numbers = task.numbers(batch.observe().observation).reshape(2, cells, planes)
    assert set(numbers.ravel()) == {0, 1}
    assert (numbers.sum(axis=2) == 3).all()
    assert network(task, "none", encoder="conv").encoder.layers[0].in_channels == planes


def test_pictures_stay_pixels():
    task = gymnasium_task(lambda: ImgObsWrapper(RGBImgPartialObsWrapper(gymnasium.make(TASK), 1)))
    assert task.observation_space == task.declared_space


def test_a_checkpoint_that_read_a_grid_as_pixels_still_does(tmp_path):
    task, as_pixels = (
        gymnasium_task(lambda: ImgObsWrapper(FullyObsWrapper(gymnasium.make(TASK))))
        for _ in range(2)
    )
    as_pixels._space = as_pixels.declared_space
    old, path = network(as_pixels, "none"), tmp_path / "old.safetensors"
    old.save(path)
    seen = task.start(np.arange(2), [None] * 2).observe().observation
    logits = open_checkpoint(path, path.read_bytes(), task).step(seen, (), None, NO_HOOKS).logits
    expected = old.heads(old.encoder(torch.as_tensor(seen).flatten(1) / 255))[0]
    np.testing.assert_allclose(logits, expected.detach(), atol=1e-6)


def test_one_hot_planes_are_not_divided():
    task = gymnasium_task(lambda: ImgObsWrapper(OneHotPartialObsWrapper(gymnasium.make(TASK))))
    seen = task.start(np.arange(2), [None] * 2).observe().observation
    assert set(task.numbers(seen).ravel()) == {0, 1}
