"""An exported network or stand-in plays in onnxruntime as it does here."""

from pathlib import Path

import gymnasium
import numpy as np
import onnxruntime
import pytest
import torch
from builders import network, read, run_steps, task
from gymnasium import spaces
from typer.testing import CliRunner

from lesion.agents.export import to_onnx
from lesion.agents.network_agent import NetworkAgent
from lesion.agents.sources.base import AgentFile
from lesion.agents.sources.onnx import OnnxSource
from lesion.cli.main import app
from lesion.rollout.runner import Runner, Schedule


class Drawn(gymnasium.Env):
    """Shows samples of any space."""

    def __init__(self, seen, actions):
        self.observation_space, self.action_space = SEEN[seen](), ACTIONS[actions]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


SEEN = {
    "box": lambda: spaces.Box(-9, 9, (3,)),
    "picture": lambda: spaces.Box(0, 255, (12, 12, 3), np.uint8),
    "dict": lambda: spaces.Dict(
        a=spaces.Discrete(3, start=1), b=spaces.MultiDiscrete([2, 4]), c=spaces.Box(-9, 9, (2,))
    ),
}
ACTIONS = {
    "one": spaces.Discrete(4, start=-1),
    "several": spaces.MultiDiscrete([3, 2]),
    "box": spaces.Box(np.float32([0, -3]), np.float32([5, 3])),
}
gymnasium.register("Drawn-v0", Drawn)


def lively(on, memory, **options):
    """A network whose actions vary from step to step."""
    net = network(on, memory, **options)
    with torch.no_grad():
        for parameter in net.parameters():
            parameter.add_(0.3 * torch.randn_like(parameter))
    return NetworkAgent(net, on)


@pytest.mark.parametrize(
    ("memory", "seen", "actions", "options"),
    [
        ("none", "picture", "one", {"encoder": "conv"}),
        ("gru", "dict", "several", {"layers": 2}),
        ("lstm", "box", "box", {}),
        ("elman", "box", "one", {}),
        ("mingru", "box", "one", {}),
        ("lru", "box", "one", {}),
        ("history", "box", "several", {"window": 3}),
        ("transformer", "dict", "one", {"window": 4, "layers": 2}),
    ],
)
def test_each_memory_and_space(memory, seen, actions, options):
    on = task("Drawn-v0", seen=seen, actions=actions)
    agent = lively(on, memory, **options)
    file = AgentFile(Path("it.onnx"), to_onnx(agent, on, masked=False, sampled=False))
    episodes = Schedule.balanced(on, range(6))
    ours, theirs = (
        Runner(on, player, 10).play(episodes).moves
        for player in (agent, OnnxSource().build(file, on))
    )
    assert len(np.unique(ours)) > 1
    ours = on.actions.clipped(ours)
    assert np.allclose(ours, theirs, atol=1e-3)


def test_a_sampled_export_draws_legal_actions_by_the_policy():
    on = task("Drawn-v0", seen="box", actions="one")
    agent, seen = lively(on, "none"), np.float32([[1, 0, -1]])
    legal = np.array([[True, True, False, True]])
    session = onnxruntime.InferenceSession(to_onnx(agent, on, masked=True, sampled=True))
    feed = {"observation": seen, "action_mask": legal}
    draws = np.concatenate([session.run(None, feed)[0] for _ in range(4000)]) + 1
    weights = agent.network.heads(agent.network.encode(torch.as_tensor(seen)))[0].exp().detach()
    weights = weights.numpy()[0] * legal[0]
    assert np.bincount(draws, minlength=4) / 4000 == pytest.approx(
        weights / weights.sum(), abs=0.04
    )


def export(*options, fails=False):
    result = CliRunner().invoke(app, ["export", "it", *options], catch_exceptions=False)
    assert result.exit_code == (2 if fails else 0), result.output
    return result.output


@pytest.mark.slow
def test_the_command(here):
    Path("balancer.py").write_text(
        "import numpy as np\n"
        "class Balancer:\n"
        "    def __init__(self, size): self.size = size\n"
        "    def initial_state(self, batch): return np.zeros((batch, self.size))\n"
        "    def step(self, seen, state, mask):\n"
        "        return (seen @ [0.1, 0.3, 3, 1] > 0).astype(int), state + seen[:, : self.size]\n"
    )
    folder = run_steps("""
        task: {id: CartPole-v1, max_steps: 100}
        splits: {validation: [100000, 100040], test: [200000, 200040]}
        seeds: [3]
        training: {steps: 1}
        agents:
          gru: {memory: gru, width: 8}
          mine: {adapter: balancer:Balancer, options: {size: 1}}
          stateless: {adapter: balancer:Balancer, options: {size: 0}}
        conditions: {}
        analyses: {}
    """)

    def mean_return(path):
        session, env, total = onnxruntime.InferenceSession(path), gymnasium.make("CartPole-v1"), 0
        for seed in range(200_000, 200_040):
            state = {port.name: np.zeros(port.shape, "f") for port in session.get_inputs()[1:]}
            seen, _ = env.reset(seed=seed)
            for _ in range(100):
                action, *after = session.run(None, {"observation": seen[None], **state})
                seen, reward, fallen, *_ = env.step(action[0])
                state, total = dict(zip(state, after, strict=True)), total + reward
                if fallen:
                    break
        return total / 40

    assert "run 3 of gru" in export("--agent", "gru", "--out", "gru.onnx")
    scores = read(folder, "estimates").query("condition == 'control' and metric == 'return'")
    assert mean_return("gru.onnx") == pytest.approx(scores["estimate"].iloc[0])
    assert "as well as the agent in the test" in export(
        "--agent=mine", "--stand-in", "--out=a.onnx"
    )
    assert "has not been tested" in export("--agent=stateless", "--stand-in", "--out=b.onnx")
    assert mean_return("a.onnx") == mean_return("b.onnx") == 100
    assert "Add --stand-in" in export("--agent", "mine", "--out", "c.onnx", fails=True)
    assert "gru, mine, stateless" in export("--out", "c.onnx", fails=True)
    assert ".onnx file" in export("--agent", "gru", "--out", "balancer.py", fails=True)
    assert not Path("c.onnx").exists()
