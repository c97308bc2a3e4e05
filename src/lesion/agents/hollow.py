"""A network whose large weights take no memory, for counting them and for finding its shapes."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from lesion.agents.actor_critic import Network
from lesion.agents.config import NetworkConfig

_LARGE = 2**18  # elements


def hollow_network(config: NetworkConfig) -> Network:
    """Builds the network with its large weights as zeros that are never written, so that the system
    gives them no pages. Unlike one on the `meta` device, it runs any user's layer. Torch's
    generator is left as it was."""
    skip_orthogonal_init = patch.object(
        torch.nn.init, "orthogonal_", lambda weight, *_, **__: weight
    )
    with torch.random.fork_rng(devices=[]), skip_orthogonal_init, _SkipLargeWeights():
        return Network(config)


class _SkipLargeWeights(TorchFunctionMode):
    """Makes each large new tensor of untouched zeros, and skips the calls that would fill it."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        first = args[0] if args else kwargs.get("tensor")
        if func is torch.empty and args and not kwargs.get("dtype"):
            shape = tuple(args if isinstance(first, int) else args[0])
            if prod(shape) >= _LARGE:
                return torch.from_numpy(np.zeros(shape, np.float32))
        in_place = func.__name__.endswith("_") and not func.__name__.endswith("__")
        if in_place and isinstance(first, torch.Tensor) and first.numel() >= _LARGE:
            return first
        return func(*args, **kwargs)
