"""PPO (Schulman et al., 2017).

Each minibatch recomputes its episodes from the initial state under the current weights, so the
gradient reaches back to the first observation. With `chunk` it reaches to the start of a chunk,
which is entered with the state that it was played with.
"""

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Normal

from lesion.agents.actor_critic import Network
from lesion.rollout.runner import Runner, Schedule
from lesion.study.training import Training
from lesion.training.buffer import RolloutBuffer, collect, padded
from lesion.training.optimizer import Optimizer

# Once every episode succeeds, advantages are only the critic's noise. Scaling that up to unit
# spread would undo the policy, so the divisor never falls below this share of the returns.
_SPREAD_FLOOR = 0.25
_ILLEGAL = -1e9  # a finite logit, so that 0 × log 0 stays 0


def update(
    network: Network,
    optimizer: Optimizer,
    runner: Runner,
    schedule: Schedule,
    settings: Training,
    rng: np.random.Generator,
) -> dict[str, float | None]:
    """Plays the schedule with `runner`, which samples from the network, and learns from it.

    Returns a row of the learning curve, with the `steps` that it played.
    """
    buffer, trace = collect(runner, schedule, chunk=settings.chunk, learner=network.config)
    values = padded(buffer.values, trace.mask)
    rewards = network.rewards_to_learn(padded(buffer.rewards, trace.mask), trace.mask)
    gamma, gae_lambda = settings.gamma, settings.gae_lambda
    by_episode = gae(rewards, values, trace.mask, trace.final_value, gamma, gae_lambda)
    advantages = torch.as_tensor(by_episode[trace.mask])
    network.follow_returns(advantages + buffer.values)
    logs = []
    for sequences in buffer.minibatches(settings, rng):
        minibatch, rows = buffer.take(sequences), buffer.rows(sequences)
        total, log = loss(network, minibatch, advantages[rows], settings)
        optimizer.step(total)
        logs.append(log)
    network.follow_observations(buffer.observations)
    means = {key: float(np.mean([log[key] for log in logs])) for key in logs[0]}
    return {"steps": int(trace.length.sum()), **trace.scores().by_name(), **means}


def gae(
    rewards: np.ndarray,
    values: np.ndarray,
    mask: np.ndarray,
    final_values: np.ndarray,
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """Generalised advantages: A_t = δ_t + γλ A_{t+1}, where δ_t = r_t + γ V_{t+1} − V_t.

    `rewards`, `values`, `mask` and the result are [episode, time]. `final_values` [episode] stands
    for V after the last step: 0 where the episode ended, the critic's value where it was cut.
    """
    advantages = np.zeros_like(values)
    next_value, running = final_values, np.zeros(len(values))
    for t in reversed(range(values.shape[1])):
        delta = rewards[:, t] + gamma * next_value - values[:, t]
        advantages[:, t] = running = np.where(mask[:, t], delta + gamma * gae_lambda * running, 0)
        next_value = np.where(mask[:, t], values[:, t], next_value)
    return advantages


def loss(
    network: Network, batch: RolloutBuffer, advantages: Tensor, settings: Training
) -> tuple[Tensor, dict[str, float]]:
    """L = −E[min(ρA, clip(ρ, 1 ± ε)A)] + c_v E[(V − R)²] − c_e E[H], with ρ = π / π_old.

    `advantages` has a row for each step of `batch`. Returns L, and its terms for the log.
    """
    logits, values = network(batch.observations, batch.actions, batch.mask, batch.state)
    returns = advantages + batch.values
    value_loss = network.value_error(values, returns)

    parts = network.config.parts
    log_prob, entropies = log_prob_and_entropy(parts, logits, batch)
    log_ratio = log_prob - log_prob_and_entropy(parts, batch.logits, batch)[0]
    # A forced move teaches the policy nothing, and would water down the steps that do.
    free = batch.action_masks.sum(-1) > (1 if parts is None else len(parts))
    if not free.all():
        log_ratio, entropies, advantages = log_ratio[free], entropies[free], advantages[free]
    ratio = log_ratio.exp()
    if len(advantages) > 1:
        floor = _SPREAD_FLOOR * returns.abs().mean() + 1e-8 * network.return_unit
        advantages = (advantages - advantages.mean()) / (advantages.std() + floor)
    clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
    policy_loss = -_mean(torch.minimum(ratio * advantages, clipped * advantages))
    entropy = _mean(entropies)

    log = {
        "policy_loss": policy_loss,
        "value_loss": value_loss,
        "entropy": entropy,
        "kl": _mean(ratio - 1 - log_ratio),
        "clipped": _mean((ratio != clipped).float()),
    }
    total = policy_loss + settings.value_weight * value_loss - settings.entropy * entropy
    return total, {key: value.item() for key, value in log.items()}


def log_prob_and_entropy(
    parts: list[int] | None, logits: Tensor, batch: RolloutBuffer
) -> tuple[Tensor, Tensor]:
    """For each step of `batch`, log π of its action and the entropy of π, under `logits`.

    `parts` is None for a Discrete space, the choices in each part of a MultiDiscrete one, and
    empty for a Box, whose `logits` are means and then log standard deviations.
    """
    if parts == []:
        mean, log_std = logits.chunk(2, -1)
        normal = Normal(mean, log_std.exp(), validate_args=False)
        return normal.log_prob(batch.actions).sum(-1), normal.entropy().sum(-1)
    legal = logits.masked_fill(~batch.action_masks, _ILLEGAL)
    if parts is None:
        logs = legal.log_softmax(-1)
        taken = logs.gather(1, batch.actions[:, None])[:, 0]
    else:
        logs = torch.cat([part.log_softmax(-1) for part in legal.split(parts, -1)], -1)
        taken = (logs * batch.actions).sum(-1)
    return taken, -(logs.exp() * logs).sum(-1)


def _mean(values: Tensor) -> Tensor:
    """The mean, or 0 where every move was forced, and no row is left."""
    return values.sum() / max(1, len(values))
