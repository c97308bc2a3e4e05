"""The published maze policy's layout, against a forward pass written from its description."""

import builders
import pytest
import torch
from PIL import Image
from torch.nn import functional
from typer.testing import CliRunner

from lesion import AgentFile
from lesion.agents.hooks import NO_HOOKS
from lesion.cli.main import app
from lesion.errors import LesionError
from lesion.replications.cheese.policy import MazePolicy


def weights(channels=(4, 6, 8), width=16):
    shapes = {
        "embedder.fc": (width, channels[-1] * 64),
        "fc_policy": (15, width),
        "fc_value": (1, width),
    }
    for block, (inputs, own) in enumerate(zip((3, *channels), channels, strict=False), start=1):
        shapes[f"embedder.block{block}.conv"] = (own, inputs, 3, 3)
        for name in ("res1.conv1", "res1.conv2", "res2.conv1", "res2.conv2"):
            shapes[f"embedder.block{block}.{name}"] = (own, own, 3, 3)
    torch.manual_seed(0)
    parts = {"weight": slice(None), "bias": slice(1)}
    return {
        f"{n}.{p}": 0.2 * torch.randn(shape[cut])
        for n, shape in shapes.items()
        for p, cut in parts.items()
    }


def reference(state, pixels):
    def layer(function, name, x, **options):
        return function(x, state[f"{name}.weight"], state[f"{name}.bias"], **options)

    x = torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255
    for block in ("embedder.block1", "embedder.block2", "embedder.block3"):
        x = functional.max_pool2d(layer(functional.conv2d, f"{block}.conv", x, padding=1), 3, 2, 1)
        for res in (f"{block}.res1", f"{block}.res2"):
            inner = layer(functional.conv2d, f"{res}.conv1", x.relu(), padding=1)
            x = x + layer(functional.conv2d, f"{res}.conv2", inner.relu(), padding=1)
    hidden = layer(functional.linear, "embedder.fc", x.relu().flatten(1)).relu()
    return layer(functional.linear, "fc_policy", hidden)


@pytest.fixture
def options(tmp_path):
    for name, colour in {"sandCenter": "brown", "mouse_move": "gray", "cheese": "yellow"}.items():
        Image.new("RGBA", (8, 8), colour).save(tmp_path / f"{name}.png")
    return {"size": 15, "pixels": "procgen", "sprites": str(tmp_path)}


def load(folder, content, options):
    path = folder / "model.pth"
    torch.save(content, path)
    return MazePolicy().build(AgentFile(path), builders.task("lesion/Cheese-v0", **options))


def test_it_computes_what_the_description_says(tmp_path, options):
    state, task = weights(), builders.task("lesion/Cheese-v0", **options)
    agent = load(tmp_path, {"model_state_dict": state}, options)
    pixels = task.start(builders.schedule(task, 3).seeds, [None] * 3).observe().observation
    logits = torch.from_numpy(agent.step(pixels, (), None, NO_HOOKS).logits)
    torch.testing.assert_close(logits, reference(state, pixels), rtol=1e-4, atol=1e-3)
    assert logits.std(0).min() > 0


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda state: state, "under the key model_state_dict"),
        (lambda state: {"model_state_dict": state, "code": builders.Path()}, "only tensors"),
        (
            lambda state: {"model_state_dict": {**state, "fc_value.bias": None}},
            "lacks fc_value.bias",
        ),
        (
            lambda state: {"model_state_dict": {**state, "fc_policy.weight": torch.zeros(9, 16)}},
            r"fc_policy.weight has shape \[9, 16\], but should have \[15, 16\]",
        ),
    ],
)
def test_a_wrong_file_is_named(tmp_path, options, damage, cause):
    with pytest.raises(LesionError, match=cause):
        load(tmp_path, damage(weights()), options)


def test_its_untrained_form_has_its_widths_and_new_weights(tmp_path, options):
    trained = load(tmp_path, {"state_dict": weights()}, options).network.state_dict()
    task = builders.task("lesion/Cheese-v0", **options)
    new = MazePolicy().untrained(AgentFile(tmp_path / "model.pth"), task).network.state_dict()
    assert [each.shape for each in new.values()] == [each.shape for each in trained.values()]
    assert not any(new[name].equal(trained[name]) for name in new)


@pytest.mark.slow
def test_a_study_loads_it_and_probes_its_sites(here, options):
    torch.save({"state_dict": weights()}, "model.pth")
    study = """
        task: {id: lesion/Cheese-v0, options: {time_limit: 3, **OPTIONS}}
        splits: {train: [0, 20], validation: [100, 140], test: [200, 240]}
        agents: {theirs: {load: model.pth}}
        conditions: {moved: {do: retarget, site: embedder.block2.res1.resadd_out, during: all}}
        analyses: {presence: {do: top-k, k: 10, sites: [embedder.block1.res1.resadd_out]}}
    """.replace("**OPTIONS", ", ".join(f"{key}: {value}" for key, value in options.items()))
    folder = builders.run_steps(study, until="pdf")
    assert set(builders.read(folder, "analyses")["metric"]) == {
        "accuracy",
        "shuffled",
        "untrained",
        "units",
        "n/a",
    }
    assert "at_target" in set(builders.read(folder, "estimates")["metric"])
    torch.save({"model_state_dict": {"embedder.block1.conv.bias": torch.ones(1)}}, "model.pth")
    assert (
        "it.yaml:4: agents.theirs.load: model.pth lacks"
        in CliRunner().invoke(app, ["check"]).output
    )
    with pytest.raises(LesionError, match="needs the option pixels: procgen"):
        builders.run_steps(study.replace("pixels: procgen", "pixels: planes"))
