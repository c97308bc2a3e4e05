"""ONNX and TorchScript files, against the module that they were exported from."""

import pickle
import sys
from pathlib import Path

import gymnasium
import onnx
import planted
import pytest
import torch
from hallway import Echo, Hallway
from planted import Planted, to_onnx, to_script
from torch import Tensor, nn

import lesion
from lesion.errors import LesionError, LesionWarning

SHAPES = [(1, 4), (2, 1, 2)]
LAYERS = {f"layer{i}": {"do": "reset", "site": f"state.h.{i}", "during": "all"} for i in (0, 1)}


def success(tables):
    rows = tables["estimates"].query("metric == 'success'")
    return dict(zip(rows["condition"], rows["estimate"], strict=True))


def control(env, agent, **entry):
    study = {
        "conditions": {},
        "analyses": {},
        "witnesses": {"kinds": []},
        "agents": {"agent": entry},
    }
    return success(lesion.examine(env, agent, episodes=20, **study))["control"]


@pytest.mark.slow
def test_one_agent_gives_the_same_answers_in_every_form(here):
    forms = [
        planted.Adapter(),
        to_onnx("it.onnx", Planted(), SHAPES, ["obs", "h_in"], ["actions", "h_out"]),
        to_script("buffers.pt", planted.Buffered()),
        to_script("arguments.pt", Planted()),
    ]
    tables = [lesion.examine(Hallway, one, episodes=100, conditions=LAYERS) for one in forms]
    for one in tables:
        assert list(one["verdicts"]["verdict"]) == list(tables[0]["verdicts"]["verdict"])
        assert list(one["verdicts"]["verdict"][:3]) == ["yes"] * 3
        assert [success(one)[name] for name in ("control", *LAYERS)] == [1, 1, 0.5]
        assert one["estimates"].query("metric == 'p_correct'")["estimate"].max() > 0.99


class Agents(nn.Module):
    """With the inputs and outputs of ML-Agents. Its sampled action is always wrong."""

    def __init__(self):
        super().__init__()
        self.inner = Planted()

    def forward(self, obs, masks, recurrent):
        logits, h = self.inner(obs, recurrent.reshape(2, 1, 2))
        best = (logits + 100 * masks).argmax(1, keepdim=True)
        return torch.ones(1), (1 - best) * masks[:, 1:].long(), best, h.reshape(1, 1, 4)


class Probabilities(Planted):
    def forward(self, obs, h):
        logits, h = super().forward(obs, h)
        return logits.softmax(1), h


@pytest.mark.parametrize(
    ("module", "shapes", "inputs", "outputs"),
    [
        (Planted, SHAPES, "obs rnn_states", "output_actions output_rnn_states"),
        (Probabilities, SHAPES, "a b", "c d"),
        (
            Agents,
            [(1, 4), (1, 2), (1, 1, 4)],
            "obs_0 action_masks recurrent_in",
            "version_number discrete_actions deterministic_discrete_actions recurrent_out",
        ),
    ],
)
def test_the_exporters_conventions(here, module, shapes, inputs, outputs):
    assert (
        control(Hallway, to_onnx("it.onnx", module(), shapes, inputs.split(), outputs.split())) == 1
    )


def test_weights_in_a_file_of_their_own(here):
    model = onnx.load(to_onnx("whole.onnx", Planted(), SHAPES, ["obs", "h_in"], ["a", "h_out"]))
    onnx.save(
        model, "it.onnx", save_as_external_data=True, location="it.onnx.data", size_threshold=0
    )
    Path("other").mkdir()
    for name in ("it.onnx", "it.onnx.data"):
        Path(name).rename(Path("other", f"0-{name}"))
    assert control(Hallway, "other/*") == 1


class TwoStates(nn.Module):
    """Returns its two states in the other order."""

    def __init__(self):
        super().__init__()
        self.inner = Planted()

    def forward(self, obs, idle, cue):
        logits, h = self.inner(obs, torch.stack([idle, cue]))
        return logits, h[1], h[0]


def test_a_guess_is_disclosed_and_can_be_corrected(here):
    to_onnx("it.onnx", TwoStates(), [(1, 4), (1, 2), (1, 2)], list("abc"), list("xyz"))
    with pytest.warns(LesionWarning, match="by their order, y feeds b, z feeds c"):
        assert control(Hallway, "it.onnx") < 1
    assert control(Hallway, "it.onnx", options={"state": {"b": "z", "c": "y"}}) == 1


class Attribute(nn.Module):
    """Keeps its state in a plain attribute, and takes a Discrete observation."""

    def __init__(self):
        super().__init__()
        self.kept, self.table = (
            torch.zeros(1, 3),
            nn.Embedding.from_pretrained(torch.eye(9)[:, 5:8]),
        )

    def forward(self, obs: Tensor) -> Tensor:
        self.kept = self.kept + self.table(obs)
        return self.kept


def test_state_in_an_attribute_is_found(here):
    assert control(lambda: Echo("discrete"), to_script("it.pt", Attribute())) == 1


class InPlace(Attribute):
    def forward(self, obs: Tensor) -> Tensor:
        self.kept[:] = self.kept + self.table(obs)
        return self.kept


class Steered(gymnasium.ActionWrapper):
    """The hallway with a Box of one number, whose sign is the action."""

    def __init__(self, bound=1):
        super().__init__(Unmasked())
        self.action_space = gymnasium.spaces.Box(-bound, bound, (1,))

    def action(self, action):
        return int(action[0] > 0)


class Unmasked(Hallway):
    def _observe(self, **labels):
        observation, info = super()._observe(**labels)
        return observation, {key: info[key] for key in info.keys() - {"action_mask", "answer"}}

    def step(self, action):
        return super().step(action if self.time == self.length else 0)


class Repeating(nn.Module):
    """Keeps the cue in its last action. Its other output is as wide."""

    def forward(self, obs: Tensor, prev_action: Tensor):
        return (obs[:, 1:2] - obs[:, :1] + prev_action).clamp(-1.0, 1.0), 0.5 + 0 * prev_action


class Flagged(Planted):
    """Acts only if its flag has been set exactly once."""

    def forward(self, obs, h, gate, flag):
        logits, h = super().forward(obs, h)
        return logits * (gate + flag == 1), h, gate + flag


def test_inputs_that_the_loop_supplies_are_given_or_refused(here):
    shapes, inputs = [*SHAPES, (1, 1), (1, 1)], ["obs", "h_in", "gate_in", "is_first"]
    flagged = to_onnx("a.onnx", Flagged(), shapes, inputs, ["logits", "h_out", "gate_out"])
    assert control(Hallway, flagged) == 1

    def repeating(*names):
        return to_onnx("it.onnx", Repeating(), [(1, 4), (1, 1)], ["obs", names[0]], names[1:])

    assert control(Steered, repeating("prev_action", "action", "value")) == 1
    with pytest.raises(LesionError, match="nothing shows what feeds prev_reward"):
        control(Steered, repeating("prev_reward", "action", "value"))
    with pytest.raises(LesionError, match="takes prev_action, which only an adapter can supply"):
        control(Steered, to_script("it.pt", Repeating()))


class Gaussian(Planted):
    def forward(self, obs, h):
        logits, h = super().forward(obs, h)
        return (logits[:, 1:] - logits[:, :1]).tanh(), 0.5 + 0.01 * obs[:, 3:], h


def test_a_spread_is_no_action(here):
    file = to_onnx("it.onnx", Gaussian(), SHAPES, ["obs", "h_in"], ["mu", "action_std", "h_out"])
    assert control(Steered, file) == 1


def test_a_state_saved_in_mid_episode_is_disclosed(here):
    used = InPlace()
    assert control(lambda: Echo("discrete"), to_script("it.pt", used)) == 1
    used(torch.tensor([5]))
    with pytest.warns(LesionWarning, match="values saved in kept"):
        control(lambda: Echo("discrete"), to_script("it.pt", used))


class Forgetful(nn.Module):
    def __init__(self):
        super().__init__()
        self.core = nn.GRU(4, 2, batch_first=True)

    def forward(self, obs: Tensor) -> Tensor:
        return self.core(obs[:, None])[0][:, 0]


def test_a_recurrent_layer_without_its_state_is_refused(here):
    module = Forgetful()
    for file in (to_script("it.pt", module), to_onnx("it.onnx", module, [(1, 4)], ["x"], ["y"])):
        with pytest.raises(LesionError, match="has a recurrent layer"):
            control(Hallway, file)
        assert control(Hallway, file, options={"state": []}) < 1


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = 0

    def forward(self, obs: Tensor) -> Tensor:
        self.steps += 1
        return obs[:, :2] * self.steps


class Lost(nn.Module):
    def forward(self, obs: Tensor, memory: Tensor) -> Tensor:
        return obs[:, :2] + (memory @ torch.ones(77, 2))


def test_mistakes_are_named(here, monkeypatch):
    def refusal(file, env=Hallway, **entry):
        with pytest.raises(LesionError) as caught:
            control(env, file, **entry)
        return str(caught.value)

    good = to_onnx("it.onnx", Planted(), SHAPES, ["obs", "h_in"], ["actions", "h_out"])
    lost = to_onnx("lost.onnx", Lost(), [(1, 4), (1, 77)], ["obs", "memory"], ["actions"])
    torch.save(Planted().state_dict(), "weights.pth")
    Path("cut.onnx").write_bytes(Path(good).read_bytes()[:100])
    Path("lfs.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    Path("it.pkl").write_bytes(pickle.dumps({}))
    assert "nothing shows what feeds memory" in refusal(lost)
    assert "give state: {memory: [1, 64]}" in refusal(to_script("lost.pt", Lost()))
    assert "no tensor 'steps'" in refusal(to_script("counting.pt", Counting()))
    assert "fails on the task's observations" in refusal(good, "Acrobot-v1")
    assert "none fits the actions" in refusal(good, lambda: Echo("box"))
    assert "state should be {input: output}" in refusal(good, options={"state": {"h": "h_out"}})
    assert "Did you mean 'state'" in refusal(good, options={"states": {}})
    assert "written by torch.save" in refusal("weights.pth")
    assert "cut.onnx is damaged" in refusal("cut.onnx")
    assert "git lfs pull" in refusal("lfs.onnx")
    assert "is a pickle. Give the agent an adapter" in refusal("it.pkl")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install onnxruntime" in refusal(good)
