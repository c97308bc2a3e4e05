"""Imported agents against their own library's `predict`, one episode at a time."""

import io
import sys
import zipfile
from copy import deepcopy
from functools import partial, reduce

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.wrappers import NormalizeObservation, RescaleAction, TransformObservation
from hallway import Echo, Hallway
from minigrid.wrappers import ImgObsWrapper
from sb3_contrib import ARS, QRDQN, TQC, TRPO, CrossQ, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecFrameStack,
    VecNormalize,
    VecTransposeImage,
)

import lesion
from lesion.errors import LesionError, LesionWarning

EPISODES = range(200_000, 200_100)
STACKED = {"n_lstm_layers": 2, "lstm_hidden_size": 8, "enable_critic_lstm": True}
SHARED = {"lstm_hidden_size": 8, "shared_lstm": True, "enable_critic_lstm": False}
NO_OP = {"nothing": {"do": "noise", "sigma": 0, "during": "all"}}


class Recorded(gymnasium.Wrapper):
    """Notes every play of each seed."""

    plays = {}

    def reset(self, *, seed=None, options=None):
        self.taken = []
        self.plays.setdefault(seed, []).append(self.taken)
        return super().reset(seed=seed)

    def step(self, action):
        self.taken.append(np.array(action))
        return super().step(action)


def made(name, steps, **options):
    return lambda: gymnasium.make(name, max_episode_steps=steps, **options)


def lively(algorithm, policy, env, **options):
    """Untrained, but with weights so large that its actions follow what it sees and remembers."""
    return enlivened(algorithm(policy, env, n_steps=8, batch_size=8, seed=0, policy_kwargs=options))


def enlivened(model):
    for name, weights in model.policy.named_parameters():
        if weights.ndim > 1:  # rows of mean 0, so that what all observations share drowns nothing
            drawn = 3 * torch.randn_like(weights).flatten(1) / weights[0].numel() ** 0.5
            weights.data = (drawn - drawn.mean(1, keepdim=True)).view_as(weights)
        elif "bias" in name:
            weights.data.zero_()
    return model


def scaled_actions(model, env, seed, scale):
    observation, state, taken, over = env.reset(seed=seed)[0], None, [], False
    while not over:
        action, state = model.predict(scale(observation), state, deterministic=True)
        taken.append(action)
        observation, _, terminated, truncated, _ = env.step(action[()])
        over = terminated or truncated
    return taken


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "algorithm", "policy", "options", "normalized"),
    [
        (made("CartPole-v1", 12), RecurrentPPO, "MlpLstmPolicy", STACKED, True),
        (made("Pendulum-v1", 6), RecurrentPPO, "MlpLstmPolicy", SHARED, False),
        (lambda: Echo("dict", "multi", 3), RecurrentPPO, "MultiInputLstmPolicy", STACKED, False),
        (lambda: Echo("image", "multi"), PPO, "CnnPolicy", {}, False),
        (lambda: ImgObsWrapper(made("MiniGrid-MemoryS7-v0", 4)()), PPO, "MlpPolicy", {}, False),
        (
            made(next(name for name in gymnasium.registry if "Taxi" in name), 5),
            PPO,
            "MlpPolicy",
            {},
            False,
        ),
    ],
)
def test_it_acts_as_predict_does_and_a_no_op_changes_nothing(
    make, algorithm, policy, options, normalized
):
    env = VecNormalize(DummyVecEnv([make])) if normalized else make()
    model = lively(algorithm, policy, env, **options).learn(16)
    Recorded.plays.clear()
    tables = lesion.examine(
        lambda: Recorded(make()), model, episodes=100, conditions=NO_OP, splits={"train": [0, 2]}
    )
    scale = env.normalize_obs if normalized else lambda observation: observation
    seen = set()
    for seed in EPISODES:
        ours, theirs = Recorded.plays[seed][0], scaled_actions(model, make(), seed, scale)
        # Discrete actions are then equal. A Box's are rounded otherwise in a batch.
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
        seen.add(str(theirs))
    assert len(seen) > 1
    forks = tables["episodes"].query("condition == 'nothing'")
    assert len(forks) == 100 * (algorithm is RecurrentPPO)
    assert (forks["first_difference"] == -1).all()
    assert (forks["return"] == forks["control_return"]).all()


@pytest.fixture
def zips(here):
    env = VecNormalize(DummyVecEnv([made("CartPole-v1", 9)]))
    lively(PPO, "MlpPolicy", env).learn(8).save("scaled")
    env.save("scales.pkl")
    VecNormalize(DummyVecEnv([made("Pendulum-v1", 9)])).save("others.pkl")
    for name in ("seed2", "seed10"):
        lively(PPO, "MlpPolicy", "CartPole-v1").save(name)
    lively(PPO, "MlpPolicy", RescaleAction(gymnasium.make("Pendulum-v1"), -1, 1)).save("gentle")
    (here / "cut.zip").write_bytes((here / "seed2.zip").read_bytes()[:5000])


def test_several_files_are_several_runs(zips):
    tables = lesion.examine(
        made("CartPole-v1", 9), "seed*.zip", episodes=10, conditions={}, splits={"train": [0, 2]}
    )
    assert set(tables["per_run"]["run"]) == {0, 1}


def test_mistakes_are_named(zips, monkeypatch):
    def refusal(file, env="CartPole-v1", **entry):
        with pytest.raises(LesionError) as caught:
            lesion.examine(env, file, episodes=4, agents={"agent": entry})
        return str(caught.value)

    assert "cut.zip is damaged" in refusal("cut.zip")
    assert "Box(4,), stacked 2 times" in refusal("seed2.zip", frame_stack=2)
    assert "space Box(4,), but the task's is Box(3,)" in refusal("seed2.zip", "Pendulum-v1")
    assert "was trained under VecNormalize" in refusal("scaled.zip")
    assert "for shape (3,), not (4,)" in refusal("scaled.zip", normalize="others.pkl")
    assert "Add the wrapper that rescaled them" in refusal("gentle.zip", "Pendulum-v1")
    assert "2 files for 1 runs" in refusal("scaled.zip", normalize="*.pkl")
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    assert "pip install stable-baselines3" in refusal("seed2.zip")


def returns(env, agent, episodes=20, **study):
    tables = lesion.examine(env, agent, episodes=episodes, conditions={}, **study)
    return tables["episodes"].query("condition == 'control'")["return"].tolist()


def test_a_live_model_keeps_its_hooks():
    make, model = made("CartPole-v1", 30), lively(PPO, "MlpPolicy", "CartPole-v1")
    before = returns(make, model)
    model.policy.action_net.register_forward_hook(lambda _, __, logits: -logits)
    plain = [len(scaled_actions(model, make(), seed, np.asarray)) for seed in EPISODES[:20]]
    assert returns(make, model) == plain != before


def test_the_weights_of_a_compiled_policy_are_loaded(here):
    model = lively(PPO, "MlpPolicy", "CartPole-v1")
    model.save("plain")
    weights = io.BytesIO()
    torch.save({f"_orig_mod.{k}": v for k, v in model.policy.state_dict().items()}, weights)
    with zipfile.ZipFile("plain.zip") as old, zipfile.ZipFile("compiled.zip", "w") as new:
        for name in old.namelist():
            new.writestr(name, weights.getvalue() if name == "policy.pth" else old.read(name))
    make = made("CartPole-v1", 30)
    assert returns(make, "compiled.zip") == returns(make, "plain.zip")


def test_sampled_gsde_has_fresh_noise_in_each_episode():
    model = PPO("MlpPolicy", "Pendulum-v1", use_sde=True, seed=0)
    torch.nn.init.zeros_(model.policy.action_net.weight)
    fixed = made("Pendulum-v1", 1)

    def make():  # every episode shows the same, so only the noise can set their actions apart
        return Recorded(TransformObservation(fixed(), np.ones_like, None))

    Recorded.plays.clear()
    returns(make, model, evaluation={"actions": "sampled"})
    assert len({Recorded.plays[seed][0][0].item() for seed in EPISODES[:20]}) > 10


@pytest.mark.parametrize("live", [False, True])
def test_a_policy_trained_under_a_normalising_wrapper_is_refused_without_it(here, live):
    def make():
        env = Echo()
        env.observation_space = gymnasium.spaces.Box(-np.inf if live else 0, np.inf, (4,))
        return env

    model = lively(PPO, "MlpPolicy", NormalizeObservation(make()))
    model.save("it")
    with pytest.raises(LesionError, match=r"[Nn]ormali[sz]e"):
        returns(make, model if live else "it.zip")


def examined(make, file, **entry):
    """The actions of the first test episodes, and the tables."""
    Recorded.plays.clear()
    study = {"conditions": {}, "agents": {"agent": entry}, "splits": {"train": [0, 2]}}
    tables = lesion.examine(lambda: Recorded(make()), file, episodes=6, **study)
    return [Recorded.plays[seed][0] for seed in EPISODES[:6]], tables


@pytest.mark.parametrize(
    ("algorithm", "task"),
    [(one, "CartPole-v1") for one in (A2C, DQN, QRDQN, TRPO, ARS)]
    + [(one, "Pendulum-v1") for one in (SAC, TD3, DDPG, TQC, CrossQ)],
)
def test_every_algorithm_acts_as_predict_does(here, algorithm, task):
    make, small = (
        made(task, 8),
        {"buffer_size": 1} if hasattr(algorithm, "load_replay_buffer") else {},
    )
    model = algorithm("MlpPolicy", make(), seed=0, policy_kwargs={"net_arch": [8]}, **small)
    enlivened(model).save("it")
    ours, tables = examined(make, "it.zip")
    for seed, taken in zip(EPISODES, ours, strict=False):
        np.testing.assert_allclose(
            taken, scaled_actions(model, make(), seed, np.asarray), atol=1e-4
        )
    assert len(set(map(str, ours))) > 1
    assert ("value_estimate" in set(tables["estimates"]["metric"])) == (algorithm is not ARS)


def test_maskable_ppo_gets_the_mask_and_its_value_is_the_critics(here):
    model = lively(MaskablePPO, "MlpPolicy", Hallway())
    model.policy.action_net.bias.data[1] = 100
    model.save("it")
    ours, tables = examined(Hallway, "it.zip")
    assert np.array(ours).tolist() == [[0, 0, 0, 1]] * 6
    env = Hallway()
    env.reset(seed=EPISODES[0])
    seen = [env.step(0)[0] for _ in range(3)][-1]
    value = model.policy.predict_values(torch.as_tensor(seen)[None]).item()
    assert tables["episodes"]["value_estimate"][0] == pytest.approx(value, abs=1e-5)


class Drifting(gymnasium.Env):
    """A picture and a map of 0 and 1, which change at every step."""

    action_space = gymnasium.spaces.Discrete(5)
    PICTURE = gymnasium.spaces.Box(0, 255, (36, 36, 1), np.uint8)

    def __init__(self, with_map=False):
        grid = gymnasium.spaces.Box(0, 1, (3, 4, 2), np.uint8)
        self.observation_space = deepcopy(
            gymnasium.spaces.Dict(picture=self.PICTURE, map=grid) if with_map else self.PICTURE
        )

    def reset(self, *, seed=None, options=None):
        self.time = 0
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        self.time += 1
        return self.observation_space.sample(), float(action), self.time == 6, False, {}


def normalized(env):
    return VecNormalize(env, norm_reward=False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "policy", "layers"),
    [
        (made("CartPole-v1", 8), "MlpPolicy", [normalized, partial(VecFrameStack, n_stack=3)]),
        (made("CartPole-v1", 8), "MlpPolicy", [partial(VecFrameStack, n_stack=2), normalized]),
        (Drifting, "CnnPolicy", [partial(VecFrameStack, n_stack=4)]),
        (Drifting, "MlpPolicy", [VecTransposeImage, normalized]),
        (partial(Drifting, True), "MultiInputPolicy", []),
        (partial(Drifting, True), "MultiInputPolicy", [partial(VecFrameStack, n_stack=2)]),
    ],
)
def test_it_acts_as_under_its_vector_wrappers(here, make, policy, layers):
    env = reduce(lambda inner, wrap: wrap(inner), layers, DummyVecEnv([make]))
    model, entry = enlivened(A2C(policy, env, seed=0).learn(20)), {}
    model.save("it")
    if normalizer := model.get_vec_normalize_env():
        normalizer.save(entry.setdefault("normalize", "it.pkl"))
        normalizer.training = False
    ours, tables = examined(make, "it.zip", **entry)
    for seed, taken in zip(EPISODES, ours, strict=False):
        env.seed(seed)
        observation = env.reset()
        for action in taken:
            assert model.predict(observation, deterministic=True)[0] == action
            observation = env.step([action[()]])[0]
    assert len(set(map(str, ours))) > 1
    stacked = any(isinstance(one, partial) for one in layers)
    assert ("no state" in str(tables["verdicts"]["note"][0])) != stacked


def test_a_frame_stack_that_was_only_inferred_is_disclosed(here):
    A2C("MlpPolicy", VecFrameStack(DummyVecEnv([Hallway]), 2)).save("it")
    with pytest.warns(LesionWarning, match=r"played under VecFrameStack\(2\)"):
        examined(Hallway, "it.zip")


@pytest.mark.parametrize(
    ("algorithm", "task", "steps"),
    [(DQN, "CartPole-v1", 137), (SAC, "Pendulum-v1", 200), (TD3, "MountainCarContinuous-v0", 90)],
)
def test_an_off_policy_zip_shows_whether_it_was_normalised(here, algorithm, task, steps):
    make, options = made(task, 50), {"buffer_size": 300, "learning_starts": 300, "seed": 0}
    options["policy_kwargs"] = {"net_arch": [8]}
    algorithm("MlpPolicy", make(), **options).learn(steps).save("plain")
    env = VecNormalize(DummyVecEnv([make]))
    model = enlivened(algorithm("MlpPolicy", env, **options).learn(steps))
    model.save("scaled")
    env.save("scales.pkl")
    assert examined(made(task, 5), "plain.zip")[0]
    with pytest.raises(LesionError, match="trained under VecNormalize"):
        examined(make, "scaled.zip")
    ours = examined(made(task, 5), "scaled.zip", normalize="scales.pkl")[0][0]
    theirs = scaled_actions(model, made(task, 5)(), EPISODES[0], env.normalize_obs)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_stack_of_cubes_whose_channels_were_moved_afterwards(here):
    def make():
        env = Drifting()
        env.observation_space = gymnasium.spaces.Box(0, 255, (3, 3, 3), np.uint8)
        return env

    model = enlivened(A2C("MlpPolicy", VecFrameStack(DummyVecEnv([make]), 4), seed=0))
    assert model.observation_space.shape == (3, 12, 3)
    model.save("it")
    env = model.get_env()
    env.seed(EPISODES[0])
    observation = env.reset()
    for action in examined(make, "it.zip")[0][0]:
        assert model.predict(observation, deterministic=True)[0] == action
        observation = env.step([action[()]])[0]


def test_a_dict_that_was_flattened_in_another_order_is_refused(here):
    def flattened(order):
        env = Drifting()
        parts = {"speed": gymnasium.spaces.Box(-5, 5), "angle": gymnasium.spaces.Box(0, 7)}
        env.observation_space = gymnasium.spaces.Dict(order(parts.items()))
        return gymnasium.wrappers.FlattenObservation(env)

    A2C("MlpPolicy", flattened(list)).save("it")
    with pytest.raises(LesionError, match="in another order"):
        examined(partial(flattened, dict), "it.zip")
    assert examined(partial(flattened, list), "it.zip")[0]
