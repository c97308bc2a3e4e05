"""`encoder: impala`, the residual network that Procgen's agents use, with their usual site
names."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from lesion.agents.hooks import StepHooks
from lesion.agents.modules import ImageLayer, initialise, pixels_after_strides


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv2(self.conv1(x.relu()).relu())


class _Block(nn.Module):
    """A convolution, an optional max-pool and two residual layers, with sites under `name`."""

    def __init__(self, inputs: int, channels: int, pools: bool) -> None:
        super().__init__()
        self.pools = pools
        self.conv = nn.Conv2d(inputs, channels, 3, padding=1)
        self.res1, self.res2 = _Residual(channels), _Residual(channels)

    def forward(self, x: Tensor, hooks: StepHooks, name: str) -> Tensor:
        x = hooks(f"{name}.conv", self.conv(x))
        if self.pools:
            x = max_pool2d(x, 3, stride=2, padding=1)
        x = hooks(f"{name}.res1.resadd_out", self.res1(x))
        return hooks(f"{name}.res2.resadd_out", self.res2(x))


class ImpalaLayer(ImageLayer):
    """The module of `Impala` (Espeholt et al., 2018), for pictures of `shape`."""

    def __init__(self, shape: list[int], width: int, channels: list[int], first_pool: bool) -> None:
        super().__init__(shape)
        self.names = [f"block{i + 1}" for i in range(len(channels))]
        for i, sizes in enumerate(pairwise([shape[2], *channels])):
            self.add_module(self.names[i], _Block(*sizes, pools=first_pool or i > 0))
        pools = len(channels) if first_pool else len(channels) - 1
        self.fc = nn.Linear(channels[-1] * pixels_after_strides(shape, pools), width)
        initialise(self, gain=1)

    def encode(self, images: Tensor, hooks: StepHooks) -> Tensor:
        x = images
        for name in self.names:
            x = self.get_submodule(name)(x, hooks, f"embedder.{name}")
        return hooks("embedder.fc", self.fc(x.relu().flatten(1))).relu()
