"""Supervised training: cross-entropy on the actions that the task gives as `info["answer"]`."""

from dataclasses import replace

import numpy as np
from torch.nn.functional import cross_entropy

from lesion.agents.indifferent import Indifferent
from lesion.errors import LesionError
from lesion.tasks.base import NO_ANSWER
from lesion.training.experience import collect
from lesion.training.lesson import Lesson


def learn(lesson: Lesson) -> dict[str, float | None]:
    """The episodes are a random policy's, which suits tasks whose other moves are forced."""
    player = replace(lesson.player, agent=Indifferent(lesson.player.task))
    experience, trace = collect(player, lesson.schedule)
    if (experience.answers == NO_ANSWER).all():
        raise LesionError("supervised training needs info['answer'], but the task gave none.")
    losses, hits = [], []
    for episodes in lesson.minibatches():
        part = experience.take(episodes)
        asked = part.answers != NO_ANSWER
        if asked.any():
            logits, _ = lesson.network(part.observations, part.actions, part.real, asked)
            loss = cross_entropy(logits, part.answers[asked])
            lesson.optimizer.descend(loss)
            losses.append(loss.item())
            hits.append((logits.argmax(-1) == part.answers[asked]).float().mean().item())
    report = {"success": float(np.mean(hits)), "loss": float(np.mean(losses))}
    return {"steps": int(trace.length.sum()), **report}
