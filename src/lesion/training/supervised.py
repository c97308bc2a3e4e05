"""Training by cross-entropy on the actions that the task gives as `info["answer"]`."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from lesion.agents.actor_critic import Network
from lesion.agents.hooks import POLICY, Hook, StepContext
from lesion.agents.random_policy import UniformPolicy
from lesion.errors import LesionError
from lesion.rollout.runner import Runner, Schedule
from lesion.study.training import Training
from lesion.tasks.base import NO_ANSWER
from lesion.training.buffer import collect, padded
from lesion.training.optimizer import Optimizer
from lesion.training.ppo import gae

_CERTAIN = 1e4  # a logit so large that its action is always sampled


def update(
    network: Network,
    optimizer: Optimizer,
    runner: Runner,
    schedule: Schedule,
    settings: Training,
    rng: np.random.Generator,
) -> dict[str, float | None]:
    """Plays the schedule, minimises L = E[−log π(answer)], and returns a row of the learning curve.

    In `supervised` a random policy plays, which suits tasks whose other moves are forced. In
    `imitation` the answers are played, and random actions where there is none. That adds
    c_v E[(V − R)²] for their discounted return R, so that PPO can go on from a critic that fits.
    """
    imitates = settings.method == "imitation"
    random = replace(runner, agent=UniformPolicy(runner.task))
    hooks = [_teacher()] if imitates else []
    buffer, trace = collect(random, schedule, hooks, learner=network.config)
    if (buffer.answers == NO_ANSWER).all():
        raise LesionError(
            f"{settings.method} training needs info['answer'], but the task gave none."
        )
    if imitates:
        rewards = network.rewards_to_learn(padded(buffer.rewards, trace.mask), trace.mask)
        # With values of 0 and λ = 1, the advantages are the discounted returns.
        returns = gae(rewards, 0 * rewards, trace.mask, 0 * trace.final_value, settings.gamma, 1)
        buffer = replace(buffer, values=torch.as_tensor(returns[trace.mask]))
        network.follow_returns(buffer.values)
        stateless = not network.memory.initial(0)
        if stateless:  # shuffle single steps, since those of one episode are too alike
            buffer = buffer.in_chunks(1)
    losses, accuracies = [], []
    for batch in map(buffer.take, buffer.minibatches(settings, rng)):
        asked = batch.answers != NO_ANSWER
        if not asked.any():
            continue
        answers = batch.answers[asked]
        wanted = None if imitates else asked  # a critic learns from every step
        logits, values = network(batch.observations, batch.actions, batch.mask, wanted=wanted)
        if imitates:
            logits = logits[asked]
        loss = total = cross_entropy(logits, answers)
        if imitates:
            total = loss + settings.value_weight * network.value_error(values, batch.values)
        optimizer.step(total)
        losses.append(loss.item())
        accuracies.append((logits.argmax(-1) == answers).float().mean().item())
    network.follow_observations(buffer.observations)
    return {
        "steps": int(trace.length.sum()),
        "agreement" if imitates else "success": float(np.mean(accuracies)),
        "loss": float(np.mean(losses)),
    }


def _teacher() -> Hook:
    """A hook that makes a uniform policy take the answer, at each step that has one."""
    answers = np.zeros(0, int)

    def has_answer(context: StepContext) -> np.ndarray:
        nonlocal answers
        given = context.frame.answer
        if given is None:
            return np.zeros_like(context.active)
        rows = context.active & (given != NO_ANSWER)
        answers = given[rows]
        return rows

    def favour(logits: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        logits[np.arange(len(logits)), answers] = _CERTAIN
        return logits

    return Hook(POLICY, has_answer, favour)
