"""RL Zoo run folders, and zips as older versions of the libraries wrote them."""

import base64
import json
import pickle
import sys
import zipfile
from pathlib import Path

import gymnasium
import pytest
from gymnasium.wrappers import TimeAwareObservation
from stable_baselines3 import A2C
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize

import lesion
from lesion.errors import LesionError
from lesion.pipeline.scaffold.examine import ExamineRequest, scaffold_study
from lesion.study.file import StudyFile

RUN, WRAPPER = Path("CartPole-v1_1"), "gym.wrappers.TimeAwareObservation"


def settings(name, **pairs):
    rows = "".join(f"  - [{key}, {value}]\n" for key, value in pairs.items())
    tag = "!!python/object/apply:collections.OrderedDict"
    (RUN / "CartPole-v1" / name).write_text(f"{tag}\n-\n{rows}")


def make():
    return TimeAwareObservation(gymnasium.make("CartPole-v1", max_episode_steps=30))


@pytest.fixture
def trained(here, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    env = VecFrameStack(VecNormalize(DummyVecEnv([make])), 3)
    model = A2C("MlpPolicy", env, seed=0).learn(50)
    (RUN / "CartPole-v1").mkdir(parents=True)
    model.save(RUN / "CartPole-v1.zip")
    env.venv.save(RUN / "CartPole-v1/vecnormalize.pkl")
    settings("args.yml", env="CartPole-v1", env_kwargs="{max_episode_steps: 30}")
    settings("config.yml", normalize="true", frame_stack=3, env_wrapper=WRAPPER)
    return model


def test_a_folder_needs_nothing_else(trained):
    scaffold_study(ExamineRequest(None, [str(RUN)]), Path("out"))
    study = StudyFile(Path("out/config/studies/examine.yaml")).study("quick")
    assert (study.task.id, study.task.options) == ("CartPole-v1", {"max_episode_steps": 30})
    assert study.task.wrappers == ["gymnasium.wrappers:TimeAwareObservation"]
    assert (study.agents["agent"].frame_stack, study.agents["agent"].normalize) == (
        3,
        "normalize/*",
    )


def test_a_zip_with_an_environment_is_taken_bare_and_says_so(trained):
    A2C("MlpPolicy", "CartPole-v1").save(RUN / "other.zip")
    trial = scaffold_study(ExamineRequest("CartPole-v1", [str(RUN / "other.zip")]), Path("out"))
    assert "the settings of the Zoo run CartPole-v1_1 were not used" in trial.warnings[0]


def returns(env, agent):
    return list(lesion.examine(env, agent, episodes=10, conditions={})["episodes"]["return"])


@pytest.mark.slow
def test_it_plays_as_the_live_model_does_also_with_the_spaces_of_gym(trained):
    with zipfile.ZipFile(RUN / "CartPole-v1.zip") as old:
        members = {name: old.read(name) for name in old.namelist()}
    data = json.loads(members["data"])
    for key in ("observation_space", "action_space"):
        space = pickle.dumps(getattr(trained, key), 0).replace(b"gymnasium.", b"gym.")
        data[key][":serialized:"] = base64.b64encode(space).decode()
    with zipfile.ZipFile(RUN / "CartPole-v1.zip", "w") as new:
        for name, content in (members | {"data": json.dumps(data)}).items():
            new.writestr(name, content)
    assert returns(make, RUN) == returns(make, trained)
    with pytest.raises(LesionError, match=r"trained under gymnasium\.wrappers:TimeAware"):
        returns("CartPole-v1", RUN)


@pytest.mark.parametrize(
    ("file", "pairs", "message"),
    [
        ("config.yml", {"env_wrapper": "{os.mkdir: {}}"}, "no Gymnasium wrapper"),
        ("args.yml", {"env": "'os:mkdir'", "env_kwargs": "{path: ran}"}, "no Gymnasium id"),
        (
            "args.yml",
            {"env": "CartPole-v1", "env_kwargs": "{a: !!python/object/apply:os.mkdir [ran]}"},
            "hold a Python object",
        ),
        ("config.yml", {"normalize": "\"__import__('os').mkdir('ran')\""}, "observation space"),
        ("config.yml", {"a": "[}"}, "cannot be read"),
    ],
)
def test_its_yaml_runs_no_code(trained, file, pairs, message):
    settings(file, **pairs)
    with pytest.raises(LesionError, match=message):
        scaffold_study(ExamineRequest(None, [str(RUN)]), Path("out"))
    assert not Path("ran").exists()
