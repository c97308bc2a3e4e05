"""An exported file scores what a plain loop around it does, or is refused with a working remedy."""

import gymnasium
import numpy as np
import onnx
import pytest
import torch
from gymnasium import spaces
from planted import to_onnx, to_script
from torch import Tensor, nn
from walks import Steering, Walk

import lesion
from lesion.errors import LesionError

SEEDS = range(200_000, 200_008)
ONLY_THE_CONTROL = {"conditions": {}, "analyses": {}, "witnesses": {"kinds": []}}


def plain_loop(env, act):
    returns = []
    for seed in SEEDS:
        observation, total, over = env.reset(seed=seed)[0], 0, False
        while not over:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            total, over = total + reward, terminated or truncated
        returns.append(total)
    return pytest.approx(returns, rel=1e-4)


def examined(env, agent, study=None, **options):
    study = {**ONLY_THE_CONTROL, "episodes": len(SEEDS), **(study or {})}
    return lesion.examine(env, agent, agents={"agent": {"options": options}}, **study)["episodes"]


def returns(env, agent, **options):
    return examined(env, agent, **options).query("condition == 'control'")["return"].tolist()


def linear(*weights):
    layer = nn.Linear(1, len(weights), bias=False).requires_grad_(False)
    layer.weight.copy_(torch.tensor(weights)[:, None])
    return layer


def exported(form, module):
    if form == "onnx":
        return to_onnx("it.onnx", module, [(1, 1)], ["obs"], ["action"])
    return to_script("it.pt", module)


class Lopsided(Walk):
    action_space = spaces.Box(-0.5, 3, (1,))


@pytest.mark.parametrize("form", ["onnx", "script"])
def test_a_mean_beyond_the_box_is_clipped(here, form):
    file = exported(form, linear(-4.0))
    assert returns(Lopsided, file) == plain_loop(Walk(), lambda x: np.clip(-4 * x, -0.5, 3))
    assert returns(Lopsided, file, clip=False) == plain_loop(Walk(), lambda x: -4 * x)


@pytest.mark.parametrize("form", ["onnx", "script"])
@pytest.mark.parametrize(
    "layers",
    [(nn.Tanh(), linear(-0.3), nn.Tanh()), (linear(-0.01), nn.Hardtanh())],
    ids=["never-saturated", "clamped"],
)
def test_a_squashed_action_is_refused_until_its_scale_is_given(here, form, layers):
    net = nn.Sequential(*layers)
    file = exported(form, net)
    with pytest.raises(LesionError, match="rescale: true or false"):
        returns(Lopsided, file)
    rescaled = gymnasium.wrappers.RescaleAction(Lopsided(), np.float32(-1), np.float32(1))
    for rescale, env in ((True, rescaled), (False, Lopsided())):
        own = plain_loop(env, lambda x: net(torch.tensor(x)).numpy())
        assert returns(Lopsided, file, rescale=rescale) == own


def test_a_small_action_that_is_not_squashed_plays(here):
    file = exported("onnx", nn.Sequential(nn.Tanh(), linear(-0.3)))
    assert returns(Lopsided, file) == plain_loop(Walk(), lambda x: -0.3 * np.tanh(x))


class Levers(gymnasium.Env):
    """Lever i pays i. With `advice`, the mask rules out the last."""

    observation_space, action_space = spaces.Box(1, 2, (1,)), spaces.Discrete(3)

    def __init__(self, advice=False, strict=False):
        self.info, self.strict = {"action_mask": np.int8([1, 1, 0])} if advice else {}, strict

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 1 + self.np_random.random(1, np.float32), self.info

    def step(self, action):
        assert not (self.strict and action == 2)
        return np.float32([1]), float(action), True, False, self.info


def test_a_mask_that_changes_the_score_has_to_be_confirmed(here):
    file, advised = exported("onnx", linear(0.0, 1.0, 2.0)), lambda: Levers(advice=True)
    with pytest.raises(LesionError, match="mask: true or false"):
        returns(advised, file)
    assert set(returns(advised, file, mask=True)) == {1}
    assert set(returns(advised, file, mask=False)) == {2}
    assert set(returns(lambda: Levers(advice=True, strict=True), file)) == {1}


@pytest.mark.parametrize("form", ["onnx", "script"])
def test_probabilities_in_bfloat16(here, form):
    net = nn.Sequential(linear(-3.0, -3.0, 3.0), nn.Softmax(1))
    if form == "script":
        file = to_script("it.pt", net.bfloat16())
    else:
        model = onnx.load(file := exported(form, net))
        brain = onnx.TensorProto.BFLOAT16
        model.graph.node.append(onnx.helper.make_node("Cast", ["action"], ["half"], to=brain))
        model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("half", brain, [1, 3]))
        onnx.save(model, file)
    study = {"evaluation": {"actions": "sampled"}, "episodes": 50}
    assert examined(Levers, file, study)["return"].mean() > 1.9  # 1.4, were they taken for logits


class Noisy(nn.Module):
    def forward(self, obs, h):
        return -0.5 * obs + 0.3 * torch.randn_like(obs), h + obs


class Uneven(Walk):
    def step(self, action):
        observation, reward, _, over, info = super().step(action)
        return observation, reward, self.time > self.seed % 4, over, info


def test_an_onnx_file_that_samples_repeats_and_is_paired(here):
    file = to_onnx("it.onnx", Noisy(), [(1, 1)] * 2, ["obs", "h_in"], ["action", "h_out"])
    nothing = {"do": "noise", "sigma": 0, "during": "all"}
    forks = examined(Uneven, file, {"conditions": {"it": nothing}}).query("condition == 'it'")
    assert forks["return"].tolist() == forks["control_return"].tolist() == returns(Uneven, file)
    assert forks["return"].tolist() != plain_loop(Uneven(), lambda x: -0.5 * x)


class Keyed(gymnasium.ObservationWrapper):
    """Gives its keys in another order than its space, which Gymnasium sorts."""

    def __init__(self):
        super().__init__(Walk())
        part = self.env.observation_space
        self.observation_space = spaces.Dict({"place": part, "bias": part})

    def observation(self, place):
        return {"place": place, "bias": np.float32([1])}


class First(nn.Module):
    def forward(self, obs: dict[str, Tensor]) -> Tensor:
        return -0.5 * torch.cat(list(obs.values()), dim=1)[:, :1]


class Joined(nn.Module):
    def forward(self, obs: Tensor) -> Tensor:
        return -0.5 * obs[:, :1]


def test_a_dicts_keys_come_in_the_order_of_a_plain_loop(here):
    own = plain_loop(Walk(), lambda x: -0.5 * x)
    assert returns(Keyed, Steering(lambda seen: -0.5 * next(iter(seen.values())))) == own
    assert returns(Keyed, to_script("dict.pt", First())) == own
    for file in to_script("it.pt", Joined()), to_onnx("it.onnx", Joined(), [(1, 2)], ["x"], ["y"]):
        with pytest.raises(LesionError, match=r"\{input: \[keys\]\}"):
            returns(Keyed, file)
        name = "x" if file.endswith("onnx") else "obs"
        assert returns(Keyed, file, observation={name: ["place", "bias"]}) == own
