"""PPO on whole episodes.

Each minibatch recomputes its episodes from the initial state under the current
weights, so the gradient reaches back to the first observation.
"""

import numpy as np
import torch
from torch import Tensor

from lesion.agents.network import Network
from lesion.rollout.scores import scores
from lesion.study.training import Training
from lesion.training.advantages import advantages
from lesion.training.experience import Experience, collect
from lesion.training.lesson import Lesson

_ILLEGAL = -1e9  # finite, so that 0 × log 0 stays 0
# Once every episode succeeds, advantages are only the critic's noise. Scaling that up to unit
# spread would undo the policy, so the divisor never falls below this share of the returns.
_SPREAD_FLOOR = 0.25


def learn(lesson: Lesson) -> dict[str, float | None]:
    settings = lesson.settings
    experience, trace = collect(lesson.player, lesson.schedule)
    gains = torch.from_numpy(
        advantages(
            experience.rewards.numpy(),
            experience.values.numpy(),
            experience.real.numpy(),
            trace.final_value,
            settings.gamma,
            settings.gae_lambda,
        )
    )
    reports = []
    for episodes in lesson.minibatches():
        part = experience.take(episodes)
        total, report = loss(lesson.network, part, gains[episodes, : part.real.shape[1]], settings)
        lesson.optimizer.descend(total)
        reports.append(report)
    means = {key: float(np.mean([report[key] for report in reports])) for key in reports[0]}
    return {"steps": int(trace.length.sum()), **scores(trace), **means}


def loss(
    network: Network, part: Experience, gains: Tensor, settings: Training
) -> tuple[Tensor, dict[str, float]]:
    logits, values = network(part.observations, part.actions, part.real)
    gains, masks = gains[part.real], part.masks[part.real]
    targets = gains + part.values[part.real]
    value_loss = (values - targets).square().mean()

    # A forced move teaches the policy nothing, and would water down the steps that do.
    free = masks.sum(-1) > 1
    actions, gains = part.actions[part.real][free, None], gains[free]
    new = log_policy(logits[free], masks[free])
    old = log_policy(part.logits[part.real][free], masks[free])
    log_ratio = (new - old).gather(1, actions)[:, 0]
    ratio = log_ratio.exp()
    if len(gains) > 1:
        floor = _SPREAD_FLOOR * targets.abs().mean() + 1e-8
        gains = (gains - gains.mean()) / (gains.std() + floor)
    clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
    policy_loss = -_mean(torch.minimum(ratio * gains, clipped * gains))
    entropy = -_mean((new.exp() * new).sum(-1))

    report = {
        "policy_loss": policy_loss,
        "value_loss": value_loss,
        "entropy": entropy,
        "kl": _mean(ratio - 1 - log_ratio),
        "clipped": _mean((ratio != clipped).float()),
    }
    total = policy_loss + settings.value_weight * value_loss - settings.entropy * entropy
    return total, {key: value.item() for key, value in report.items()}


def log_policy(logits: Tensor, masks: Tensor) -> Tensor:
    return logits.masked_fill(~masks, _ILLEGAL).log_softmax(-1)


def _mean(values: Tensor) -> Tensor:
    return values.sum() / max(1, len(values))
