"""`encoder: mlp`, an encoder of one dense layer."""

from math import prod

from torch import Tensor, nn

from lesion.agents.hooks import NO_HOOKS, StepHooks


class MlpLayer(nn.Sequential):
    """ReLU(Wx + b)"""

    def __init__(self, shape: list[int], width: int) -> None:
        layer = nn.Linear(prod(shape), width)
        # With torch's own start, the bias drowns a sparse observation and all steps look alike.
        nn.init.orthogonal_(layer.weight, nn.init.calculate_gain("relu"))
        nn.init.zeros_(layer.bias)
        super().__init__(layer, nn.ReLU())

    def forward(self, observations: Tensor, hooks: StepHooks = NO_HOOKS) -> Tensor:
        return super().forward(observations)
