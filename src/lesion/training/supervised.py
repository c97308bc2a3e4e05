"""Training by cross-entropy on the actions that the task gives as `info["answer"]`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import cross_entropy, mse_loss

from lesion.agents.hooks import POLICY, Hook, StepContext
from lesion.agents.network import Network
from lesion.agents.random_policy import UniformPolicy
from lesion.errors import LesionError
from lesion.rollout.runner import Runner, Schedule
from lesion.rollout.trace import Trace
from lesion.study.training import Training
from lesion.tasks.base import NO_ANSWER
from lesion.training.buffer import RolloutBuffer, collect
from lesion.training.optimizer import Optimizer
from lesion.training.ppo import gae

_CERTAIN = 1e4  # a logit that sampling never passes over


def update(
    network: Network,
    optimizer: Optimizer,
    runner: Runner,
    schedule: Schedule,
    settings: Training,
    rng: np.random.Generator,
) -> dict[str, float | None]:
    """As `ppo.update`. A random policy plays, which suits tasks whose other moves are forced."""
    buffer, trace = _labelled(runner, schedule, settings)
    losses, hits = [], []
    for batch in map(buffer.take, buffer.minibatches(settings, rng)):
        asked = batch.answers != NO_ANSWER
        if asked.any():
            logits, _ = network(batch.observations, batch.actions, batch.mask, asked)
            loss = cross_entropy(logits, batch.answers[asked])
            optimizer.step(loss)
            losses.append(loss.item())
            hits.append((logits.argmax(-1) == batch.answers[asked]).float().mean().item())
    log = {"success": float(np.mean(hits)), "loss": float(np.mean(losses))}
    return {"steps": int(trace.length.sum()), **log}


def imitate(
    network: Network,
    optimizer: Optimizer,
    runner: Runner,
    schedule: Schedule,
    settings: Training,
    rng: np.random.Generator,
) -> dict[str, float | None]:
    """As `ppo.update`, by behaviour cloning: L = E[−log π(answer)] + c_v E[(V − R)²].

    The answers are played, and random actions where there is none. R is their discounted return,
    so that PPO can go on from a critic that fits the policy.
    """
    buffer, trace = _labelled(runner, schedule, settings, [_teacher()])
    rewards = buffer.padded(buffer.rewards)
    returns = gae(rewards, 0 * rewards, trace.mask, 0 * trace.final_value, settings.gamma, 1)
    buffer = replace(buffer, values=torch.as_tensor(returns)[buffer.mask])
    if not network.memory.initial(0):  # one episode's steps are too alike to share a minibatch
        buffer = buffer.single_steps()
    losses, hits = [], []
    for batch in map(buffer.take, buffer.minibatches(settings, rng)):
        asked = batch.answers != NO_ANSWER
        if asked.any():
            logits, values = network(batch.observations, batch.actions, batch.mask)
            loss = cross_entropy(logits[asked], batch.answers[asked])
            optimizer.step(loss + settings.value_weight * mse_loss(values, batch.values))
            losses.append(loss.item())
            hits.append((logits.argmax(-1) == batch.answers)[asked].float().mean().item())
    log = {"agreement": float(np.mean(hits)), "loss": float(np.mean(losses))}
    return {"steps": int(trace.length.sum()), **log}


def _labelled(
    runner: Runner, schedule: Schedule, settings: Training, hooks: Sequence[Hook] = ()
) -> tuple[RolloutBuffer, Trace]:
    buffer, trace = collect(replace(runner, agent=UniformPolicy(runner.task)), schedule, hooks)
    if (buffer.answers == NO_ANSWER).all():
        needs = f"{settings.method} training needs info['answer']"
        raise LesionError(f"{needs}, but the task gave none.")
    return buffer, trace


def _teacher() -> Hook:
    """Makes a uniform policy take the answer, at each step that has one."""
    answers = np.zeros(0, int)

    def has_answer(context: StepContext) -> np.ndarray:
        nonlocal answers
        given = context.frame.answer
        rows = context.active & (given is not None and given != NO_ANSWER)
        answers = answers if given is None else given[rows]
        return rows

    def favour(logits: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
        logits[np.arange(len(logits)), answers] = _CERTAIN
        return logits

    return Hook(POLICY, has_answer, favour)
