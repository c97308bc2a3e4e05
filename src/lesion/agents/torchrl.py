"""A TorchRL actor as an adapter's policy."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from tensordict import TensorDict
from torchrl.envs.utils import ExplorationType, set_exploration_type
from torchrl.modules.utils import get_primers_from_module

from lesion.tasks.spaces import OBSERVATION, Observation


class TorchRLPolicy:
    """Plays a TensorDictModule that reads `observation`, or a dict's keys, and writes `action`.

    Its state is what its recurrent modules declare through their primers. It acts without
    exploration, unless `sampled`.
    """

    def __init__(self, module: Any, sampled: bool = False) -> None:
        self.module = module.eval()
        self._exploration = ExplorationType.RANDOM if sampled else ExplorationType.DETERMINISTIC
        primers = get_primers_from_module(module, warn=False)
        each = [] if primers is None else getattr(primers, "transforms", [primers])
        self._dtype = next((weights.dtype for weights in module.parameters()), torch.float32)
        self._action_space: spaces.Space[Any] | None = None
        self._specs = [primer.primers for primer in each]

    def set_action_space(self, space: spaces.Space[Any]) -> None:
        """Is told the task's actions, without which a one-hot action could not be recognised."""
        self._action_space = space

    def initial_state(self, batch: int) -> dict[Any, torch.Tensor]:
        zeros = (spec.zero([batch]) for spec in self._specs)
        return {key: value for part in zeros for key, value in part.items(True, True)}

    def step(
        self, observation: Observation, state: dict[Any, torch.Tensor], mask: np.ndarray | None
    ) -> tuple[torch.Tensor, dict[Any, torch.Tensor]]:
        seen = observation if isinstance(observation, dict) else {OBSERVATION: observation}
        data = TensorDict(seen).auto_batch_size_(1)
        data = data.apply(lambda x: x.to(self._dtype) if x.is_floating_point() else x).update(state)
        data["is_init"] = torch.zeros((len(data), 1), dtype=torch.bool)  # the state starts at 0
        if mask is not None:
            data["action_mask"] = torch.as_tensor(mask)
        with set_exploration_type(self._exploration):
            data = self.module(data)
        action = data["action"]
        if isinstance(self._action_space, spaces.Discrete) and action.ndim == 2:
            action = action[:, 0] if action.shape[1] == 1 else action.long().argmax(dim=1)
        return action, {key: data["next", key] for key in state}
