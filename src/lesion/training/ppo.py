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
from lesion.training.likelihood import likelihood

# Once every episode succeeds, advantages are only the critic's noise. Scaling that up to unit
# spread would undo the policy, so the divisor never falls below this share of the returns.
_SPREAD_FLOOR = 0.25


def learn(lesson: Lesson) -> dict[str, float | None]:
    settings = lesson.settings
    experience, trace = collect(lesson.player, lesson.schedule)
    gains = advantages(
        experience.padded(experience.rewards),
        experience.padded(experience.values),
        experience.real.numpy(force=True),
        trace.final_value,
        settings.gamma,
        settings.gae_lambda,
    )
    by_step, reports = torch.as_tensor(gains)[experience.real], []
    for episodes in lesson.minibatches():
        part, own = experience.take(episodes), by_step[experience.rows(episodes)]
        total, report = loss(lesson.network, part, own, settings)
        lesson.optimizer.descend(total)
        reports.append(report)
    means = {key: float(np.mean([report[key] for report in reports])) for key in reports[0]}
    return {"steps": int(trace.length.sum()), **scores(trace), **means}


def loss(
    network: Network, part: Experience, gains: Tensor, settings: Training
) -> tuple[Tensor, dict[str, float]]:
    logits, values = network(part.observations, part.actions, part.real)
    targets = gains + part.values
    value_loss = (values - targets).square().mean()

    parts = network.blueprint.parts
    new, entropies = likelihood(parts, logits, part.masks, part.actions)
    log_ratio = new - likelihood(parts, part.logits, part.masks, part.actions)[0]
    # A forced move teaches the policy nothing, and would water down the steps that do.
    free = part.masks.sum(-1) > (1 if parts is None else len(parts))
    if not free.all():
        log_ratio, entropies, gains = log_ratio[free], entropies[free], gains[free]
    ratio = log_ratio.exp()
    if len(gains) > 1:
        floor = _SPREAD_FLOOR * targets.abs().mean() + 1e-8
        gains = (gains - gains.mean()) / (gains.std() + floor)
    clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
    policy_loss = -_mean(torch.minimum(ratio * gains, clipped * gains))
    entropy = _mean(entropies)

    report = {
        "policy_loss": policy_loss,
        "value_loss": value_loss,
        "entropy": entropy,
        "kl": _mean(ratio - 1 - log_ratio),
        "clipped": _mean((ratio != clipped).float()),
    }
    total = policy_loss + settings.value_weight * value_loss - settings.entropy * entropy
    return total, {key: value.item() for key, value in report.items()}


def _mean(values: Tensor) -> Tensor:
    return values.sum() / max(1, len(values))
