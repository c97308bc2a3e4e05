"""The `training` and `selection` sections."""

from typing import Annotated, Any, Literal

from lesion.study.fields import ONE_OR_MORE, Count, NonNegative, Positive, Settings, Share


class Training(Settings):
    method: Literal["ppo", "supervised"] = "ppo"
    """`supervised` learns the task's info["answer"] by cross-entropy, and ignores PPO's keys."""
    steps: Count = 60_000
    """Environment steps to train for; the last update may go past it."""
    learning_rate: Positive = 2e-3
    decay: bool = False
    """Lower the learning rate linearly to 0 over the run."""
    episodes: Count = 128
    """Whole episodes per update."""
    epochs: Count = 4
    minibatches: Count = 2
    gamma: Share = 0.99
    gae_lambda: Share = 0.95
    clip: Positive = 0.2
    entropy: NonNegative = 0.01
    """Weight of the entropy bonus."""
    value_weight: NonNegative = 0.5
    max_gradient_norm: Positive = 0.5
    checkpoints: Count = 8
    """Evenly spaced checkpoints to save and validate, besides the untrained one."""
    task: dict[str, Any] = {}
    """Task options that hold in training and validation only."""


class Selection(Settings):
    by: Annotated[list[Literal["smin", "success", "return"]], ONE_OR_MORE] = ["smin", "return"]
    """Validation scores to maximise, in order; the latest checkpoint wins a tie."""
