"""No file runs code of its own unless it is trusted. The payloads only make a folder, `ran`."""

import base64
import io
import json
import os
import pickle
import sys
import zipfile
from pathlib import Path

import cloudpickle
import gymnasium
import numpy as np
import pytest
import torch
from builders import write_project
from gymnasium import spaces
from planted import to_script
from stable_baselines3 import A2C
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from typer.testing import CliRunner

import lesion
from lesion.agents.sources.pickles import Untrusted, read_inert, rebuilt
from lesion.cli.main import app
from lesion.errors import LesionError
from lesion.pipeline.scaffold.examine import ExamineRequest, scaffold_study


class Payload:
    def __reduce__(self):
        return os.mkdir, ("ran",)


class Doubled(FlattenExtractor):
    def forward(self, observations):
        return 2 * observations


def returns(agent, **keywords):
    study = {"conditions": {}, "analyses": {}, "task": {"max_steps": 12}, **keywords}
    return list(lesion.examine("CartPole-v1", agent, episodes=3, **study)["episodes"]["return"])


def forged(fields=None, members=None):
    A2C("MlpPolicy", "CartPole-v1", seed=0).save("plain.zip")
    with zipfile.ZipFile("plain.zip") as old, zipfile.ZipFile("it.zip", "w") as new:
        data = json.loads(old.read("data"))
        for key, content in (fields or {}).items():
            data[key] = {":serialized:": base64.b64encode(content).decode()}
        own = {name: old.read(name) for name in old.namelist()} | {"data": json.dumps(data)}
        for name, content in (own | (members or {})).items():
            new.writestr(name, content)
    return "it.zip"


def named(module, name):
    return f"c{module}\n{name}\n.".encode()


@pytest.mark.parametrize(
    ("field", "content"),
    [
        ("observation_space", pickle.dumps(Payload())),
        ("action_space", pickle.dumps([spaces.Discrete(2), Payload()])),
        ("policy_class", cloudpickle.dumps(lambda *_, **__: os.mkdir("ran"))),  # noqa: PTH102
        ("policy_class", named("stable_baselines3.common.policies", "th.load")),
        ("policy_class", named("stable_baselines3.common.policies", "BasePolicy.load")),
        ("policy_kwargs", pickle.dumps({"activation_fn": getattr})),
        ("seed", pickle.dumps(Payload())),
    ],
    ids=range(7),
)
def test_check_refuses_a_needed_field_that_holds_code(here, field, content):
    agents = f"agents: {{it: {{load: {forged({field: content})}}}}}"
    write_project(here, it=f"task: {{id: CartPole-v1}}\n{agents}")
    output = CliRunner().invoke(app, ["check"]).output
    assert f"its {field} " in output
    assert "trust: true" in output
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "content",
    [
        named("stable_baselines3.common.policies", "partial"),
        named("torch.nn.modules.activation", "warnings"),
        pickle.dumps(np.array([None])),
    ],
)
def test_an_allowed_library_does_not_lend_its_imports_or_its_pointers(content):
    with pytest.raises(Untrusted):
        rebuilt(read_inert(content))


@pytest.mark.parametrize("protocol", [0, 2, 4, 5])
def test_data_comes_back_as_it_was_saved(protocol):
    picture = np.arange(24, dtype=np.uint8).reshape(2, 3, 4)
    data = [picture.transpose(2, 0, 1), picture.T, np.float32(0.5), np.arange(3, dtype=">i4")]
    parts = [("z", spaces.Discrete(3, start=1)), ("a", spaces.Box(-np.inf, 1, (2,), seed=0))]
    parts += [("m", spaces.MultiDiscrete([2, 3])), ("b", spaces.MultiBinary(2))]
    space, found = rebuilt(read_inert(pickle.dumps((spaces.Dict(parts), data), protocol)))
    assert list(space.items()) == parts
    np.testing.assert_equal(found, data)


def test_what_the_policy_does_not_need_is_never_run(here):
    payload = pickle.dumps(Payload())
    fields = {"lr_schedule": payload, "policy_kwargs": pickle.dumps({"optimizer_class": Payload()})}
    members = dict.fromkeys(("policy.optimizer.pth", "x/constants.pkl"), payload)
    assert returns(forged(fields, members)) == returns("plain.zip")
    assert not Path("ran").exists()


def test_weights_and_statistics_that_hold_code_are_refused(here):
    torch.save({"weight": Payload()}, weights := io.BytesIO())
    with pytest.raises(LesionError, match="cannot be loaded"):
        returns(forged(members={"policy.pth": weights.getvalue()}))
    env = VecNormalize(DummyVecEnv([lambda: gymnasium.make("CartPole-v1")]))
    env.obs_rms.mean = Payload()
    env.save("it.pkl")
    with pytest.raises(LesionError, match=r"normalize: .*mkdir.*trust"):
        returns("plain.zip", agents={"agent": {"normalize": "it.pkl"}})
    assert not Path("ran").exists()


def test_a_users_own_class_takes_trust_unless_the_model_is_live(here):
    options = {"features_extractor_class": Doubled, "optimizer_class": RMSpropTFLike}
    model = A2C("MlpPolicy", "CartPole-v1", seed=0, policy_kwargs=options)
    model.save("it.zip")
    with pytest.raises(LesionError, match="trust=True"):
        returns("it.zip")
    assert returns("it.zip", trust=True) == returns(model)


@pytest.mark.parametrize(
    ("arguments", "config"),
    [
        ("gym_packages: [planted_module]", "{}"),
        ("", "env_wrapper: planted_module.Wrapper"),
        ("", "env_wrapper: rl_zoo3.Wrapper"),
    ],
)
def test_a_zoo_folder_imports_no_module_unless_trusted(here, monkeypatch, arguments, config):
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    code = f"import os\nos.makedirs({str(here / 'ran')!r})\nfrom gymnasium import Wrapper"
    for module in ("planted_module", "rl_zoo3"):
        Path(f"{module}.py").write_text(code)
        monkeypatch.setitem(sys.modules, module, None)  # so that it is forgotten afterwards
        del sys.modules[module]
    Path("run/CartPole-v1").mkdir(parents=True)
    Path("run/CartPole-v1/args.yml").write_text(f"env: CartPole-v1\n{arguments}")
    Path("run/CartPole-v1/config.yml").write_text(config)
    A2C("MlpPolicy", "CartPole-v1").save("run/CartPole-v1.zip")
    with pytest.raises(LesionError, match="--trust"):
        scaffold_study(ExamineRequest(None, ["run"]), Path("out"))
    assert not Path("ran").exists()
    scaffold_study(ExamineRequest(None, ["run"], trust=True, max_steps=4), Path("out"))
    assert Path("ran").exists()
    assert "trust: true" in Path("out/config/studies/examine.yaml").read_text()


class Writing(torch.nn.Module):
    def forward(self, obs: torch.Tensor) -> torch.Tensor:
        torch.save(obs, "ran")
        return obs[:, 2:]


def test_torchscript_that_writes_files_or_passes_for_a_zip_takes_trust(here):
    with pytest.raises(LesionError, match="reads or writes files"):
        returns(to_script("it.pt", Writing()))
    assert not Path("ran").exists()
    with pytest.raises(LesionError, match="is TorchScript, a program"):
        returns(to_script("it.zip", torch.nn.Linear(4, 2)))
    assert returns("it.zip", trust=True)
