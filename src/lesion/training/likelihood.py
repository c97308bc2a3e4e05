"""The policy as a distribution, for each kind of action space."""

import torch
from torch import Tensor
from torch.distributions import Normal

_ILLEGAL = -1e9  # finite, so that 0 × log 0 stays 0


def likelihood(
    parts: list[int] | None, logits: Tensor, masks: Tensor, actions: Tensor
) -> tuple[Tensor, Tensor]:
    """For each row, the log-probability of its action and the policy's entropy.

    `parts` is the blueprint's, and `actions` are as `Actions.for_network` gives them.
    """
    if parts == []:
        mean, log_std = logits.chunk(2, -1)
        normal = Normal(mean, log_std.exp(), validate_args=False)
        return normal.log_prob(actions).sum(-1), normal.entropy().sum(-1)
    legal = logits.masked_fill(~masks, _ILLEGAL)
    if parts is None:
        logs = legal.log_softmax(-1)
        taken = logs.gather(1, actions[:, None])[:, 0]
    else:
        logs = torch.cat([part.log_softmax(-1) for part in legal.split(parts, -1)], -1)
        taken = (logs * actions).sum(-1)
    return taken, -(logs.exp() * logs).sum(-1)
