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
from lesion.agents.sources.zoo import ZooRun
from lesion.errors import LesionError
from lesion.pipeline.scaffold.examine import ExamineRequest, scaffold_study
from lesion.study.file import StudyFile
from lesion.study.task import TaskSettings
from lesion.tasks.make import make_env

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
        ("args.yml", {"env": "CartPole-v1", "env_kwargs": "{a: '${env:HOME}'}"}, "variable"),
        ("config.yml", {"a": "[}"}, "cannot be read"),
    ],
)
def test_its_yaml_runs_no_code(trained, file, pairs, message):
    settings(file, **pairs)
    with pytest.raises(LesionError, match=message):
        scaffold_study(ExamineRequest(None, [str(RUN)]), Path("out"))
    assert not Path("ran").exists()


def bare_run(env, arguments="", config="{}"):
    """A run of an untrained agent."""
    inner = Path("run", name := env.spec.id)
    inner.mkdir(parents=True)
    (inner / "args.yml").write_text(f"env: {name}\n{arguments}")
    (inner / "config.yml").write_text(config)
    model = A2C("MlpPolicy", env, seed=0)
    model.save(f"run/{name}.zip")
    return model


def estimates(env, agent, **study):
    rows = lesion.examine(env, agent, episodes=4, conditions={}, analyses={}, **study)["estimates"]
    return dict(rows.query("condition == 'control'")[["metric", "estimate"]].to_numpy())


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["run", "run/CartPole-v1.zip"])
def test_a_task_without_the_runs_arguments_is_refused(here, agent):
    bare_run(gymnasium.make("CartPole-v1"), "env_kwargs: {sutton_barto_reward: true}")
    for env in ("CartPole-v1", lambda: gymnasium.make("CartPole-v1")):
        with pytest.raises(LesionError, match="env_kwargs sutton_barto_reward: True"):
            estimates(env, agent)
    own = {"sutton_barto_reward": True}
    assert estimates("CartPole-v1", agent, task={"options": own})["return"] <= 0
    assert estimates(lambda: gymnasium.make("CartPole-v1", **own), agent)["return"] <= 0


def test_a_checkpoint_takes_its_own_statistics_if_it_has_any(trained):
    for steps in (10, 20):
        trained.save(RUN / f"rl_model_{steps}_steps.zip")
    (own := RUN / "rl_model_vecnormalize_10_steps.pkl").touch()
    found = [ZooRun.read(RUN / f"rl_model_{steps}_steps.zip").statistics for steps in (10, 20)]
    assert found == [own, RUN / "CartPole-v1/vecnormalize.pkl"]


@pytest.mark.slow
def test_an_id_without_velocities(here):
    env = make_env(TaskSettings(id="PendulumNoVel-v1"))
    seen, plain = (one.reset(seed=0)[0] for one in (env, gymnasium.make("Pendulum-v1")))
    assert seen.tolist() == [*plain[:2], 0]
    model = bare_run(env)
    assert estimates("PendulumNoVel-v1", "run") == estimates("PendulumNoVel-v1", model)
    with pytest.raises(LesionError, match=r"Give task\.id: PendulumNoVel-v1"):
        estimates("Pendulum-v1", "run")


@pytest.mark.slow
def test_minigrid_is_sampled_unless_the_study_says_otherwise(here, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    name, task = "MiniGrid-Empty-5x5-v0", {"wrappers": ["minigrid.wrappers:ImgObsWrapper"]}
    task["options"] = {"max_steps": 40, "size": 4}
    env = make_env(TaskSettings(id=name, **task))
    bare_run(
        env, "env_kwargs: {size: 4}", config="env_wrapper: gym_minigrid.wrappers.ImgObsWrapper"
    )
    default, sampled, greedy = (
        estimates(name, "run", task=task, evaluation=evaluation)
        for evaluation in ({}, {"actions": "sampled"}, {"actions": "greedy"})
    )
    assert default["return"] == sampled["return"] != greedy["return"] == default["greedy_return"]
    scaffold_study(ExamineRequest(None, ["run"], max_steps=4), Path("out"))
    assert "actions: sampled" in Path("out/config/studies/examine.yaml").read_text()
