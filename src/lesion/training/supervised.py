"""Supervised training: cross-entropy on the actions that the task gives as `info["answer"]`."""

from dataclasses import replace

import numpy as np
from torch.nn.functional import cross_entropy

from lesion.agents.network import Network
from lesion.agents.random_policy import UniformPolicy
from lesion.errors import LesionError
from lesion.rollout.runner import Runner, Schedule
from lesion.study.agents import Training
from lesion.tasks.base import NO_ANSWER
from lesion.training.buffer import collect
from lesion.training.optimizer import Optimizer


def update(
    network: Network,
    optimizer: Optimizer,
    runner: Runner,
    schedule: Schedule,
    settings: Training,
    rng: np.random.Generator,
) -> dict[str, float | None]:
    """As `ppo.update`. A random policy plays, which suits tasks whose other moves are forced."""
    buffer, trace = collect(replace(runner, agent=UniformPolicy(runner.task)), schedule)
    if (buffer.answers == NO_ANSWER).all():
        raise LesionError("supervised training needs info['answer'], but the task gave none.")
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
