"""Our agents learn through every kind of observation and action."""

import builders
import pytest

from lesion.agents.config import NetworkConfig
from lesion.study.agents import AgentSettings
from lesion.study.training import Training
from lesion.training.run import Run, TrainingConfig


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sees", "acts", "memory"),
    [
        ("box", "multi", "gru"),
        ("discrete", "box", "history"),
        ("multi", "multi", "transformer"),
        ("tuple", "discrete", "gru"),
        ("dict", "box", "lstm"),
        ("text", "discrete", "history"),
        ("image", "discrete", "gru"),
    ],
)
def test_it_learns_to_repeat_the_number(tmp_path, sees, acts, memory):
    task = builders.task("hallway:Echo", sees=sees, acts=acts)
    extra = {"encoder": {"name": "conv", "channels": [4, 4, 4, 4]}} if sees == "image" else {}
    extra |= {"horizon": 2} if memory in ("gru", "lstm") else {"window": 2}
    config = NetworkConfig.of(AgentSettings(memory=memory, width=24, **extra), task)
    steps = 6000 if sees == "image" else 3000
    training = Training(steps=steps, episodes=64, learning_rate=5e-3, checkpoints=4)
    run = Run(
        TrainingConfig(task, 9, training, range(1000), range(1000, 1060)),
        config,
        0,
        tmp_path / "run",
    )
    run.train(print)
    before, *after = (row.success for row in run.progress.validation)
    assert before < 0.7
    assert max(after) == 1  # as selection would take it: the last may have slipped
