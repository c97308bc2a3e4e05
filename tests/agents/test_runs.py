"""Which files are found, and which of them are runs of their own."""

from pathlib import Path

import pytest
from stable_baselines3 import A2C

import lesion
from lesion.agents.sources.runs import check_independent, matching
from lesion.errors import LesionError


def test_brackets_are_part_of_a_name_or_else_a_set(here):
    for name in ("a/net[8]/seed1.zip", "a/net[8]/seed2.zip", "a/net[8]/seed3.zip", "a/net8/x.zip"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    assert sorted(matching("*/net[8]/seed[12].zip")) == ["a/net[8]/seed1.zip", "a/net[8]/seed2.zip"]
    assert matching("a/net[89]/*") == ["a/net8/x.zip"]


@pytest.mark.parametrize(
    ("names", "one_run"),
    [
        ("actor_50_steps.onnx actor_100_steps.onnx", True),
        ("checkpoint_000010/policy.pt checkpoint_000020/policy.pt", True),
        ("a/step-000.safetensors a/step-512.safetensors", True),
        ("Walker-499999.onnx Walker-999999.onnx", True),
        ("model_50.pt model_100.pt", True),
        ("model_best.pt model_final.pt", True),
        ("a/step-000.safetensors b/step-512.safetensors", False),
        ("seed_1_steps_50.pt seed_2_steps_50.pt", False),
        ("seed_1000.pt seed_2000.pt", False),
        ("run_1_ckpt.pt run_2_ckpt.pt", False),
        ("model_1.pt model_42.pt", False),
    ],
)
def test_names_that_differ_only_in_a_stage(names, one_run):
    paths = list(map(Path, names.split()))
    if one_run:
        with pytest.raises(LesionError, match="checkpoints of one run"):
            check_independent(paths)
    else:
        assert check_independent(paths) is None


def runs(pattern):
    tables = lesion.examine("CartPole-v1", pattern, episodes=2, conditions={}, analyses={})
    return tables["per_run"]["run"].nunique()


@pytest.mark.parametrize("seed", [None, 3])
def test_zips_tell_whatever_their_names(here, seed):
    def save_midway(*_):
        model.save("a.zip")
        return True

    model = A2C("MlpPolicy", "CartPole-v1", seed=seed)
    model.learn(10, save_midway).save("b.zip")
    model.learn(10, reset_num_timesteps=False).save("c.zip")
    A2C("MlpPolicy", "CartPole-v1", seed=seed and 4).learn(20).save("d.zip")
    for pattern in ("[ab].zip", "[bc].zip"):
        with pytest.raises(LesionError, match="checkpoints of one run"):
            runs(pattern)
    assert runs("[bd].zip") == 2
