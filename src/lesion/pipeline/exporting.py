"""Exports a run's locked network or its stand-in, and checks that the file plays the same."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lesion.agents.base import Agent
from lesion.agents.hooks import TRANSITION, Hook
from lesion.agents.sources.base import AgentFile
from lesion.agents.sources.onnx import OnnxSource
from lesion.agents.stand_in import StandInAgent
from lesion.errors import LesionError
from lesion.experiments.lab import Lab
from lesion.experiments.witnesses.search import Search
from lesion.experiments.witnesses.stand_ins import fit_stand_in
from lesion.pipeline.engine import prepare_process
from lesion.pipeline.job import Job
from lesion.pipeline.specs import RunSpec
from lesion.pipeline.steps.witnesses import blind_lab
from lesion.results.witnesses import Witnesses, named_under
from lesion.rollout.runner import Transition
from lesion.rollout.selector import ActionSelector

_CHECKED_EPISODES = 4
_LEAST_AGREEMENT = 0.99  # of the steps; rounding may turn a close choice
_ROUNDING = 1e-3  # of the largest action


class StandInRequest(NamedTuple):
    """Where a run's locked witnesses lie, if it has any; and what it takes to fit a stand-in if
    those hold none: the `train` seeds and the study's `margin`."""

    witnesses: Path | None
    train: range
    margin: float


class Exported(NamedTuple):
    """An ONNX file's content. For a stand-in also the past steps that it sees, whether it did as
    well as the agent in validation, and whether it is the locked one."""

    content: bytes
    frames: int = 0
    passed: bool = True
    locked: bool = True


def export(control: Job, stand_in: StandInRequest | None) -> Exported:
    """Exports the run of that `control` job, or its stand-in. It plays no test episode."""
    from lesion.agents.export import to_onnx

    prepare_process(control)
    spec = RunSpec(**control.settings)
    lab = blind_lab(control.context(), spec)
    agent, exported = _stand_in(lab, stand_in) if stand_in else (lab.agent, Exported(b""))
    task, schedule = lab.task, lab.validation.schedule
    has_mask = task.start(schedule.seeds[:1], schedule.cues[:1]).observe().mask is not None
    masked = has_mask and (agent.heeds_mask or task.enforces_mask)
    content = to_onnx(agent, task, masked, sampled=False)
    _check(lab, agent, content)
    if spec.sampled:
        content = to_onnx(agent, task, masked, sampled=True)
    return exported._replace(content=content)


def _stand_in(lab: Lab, request: StandInRequest) -> tuple[Agent, Exported]:
    """Returns the last locked stand-in, which is the best. A run that has none gets one now."""
    folder = request.witnesses
    if folder and (witnesses := Witnesses.in_folder(folder)).stand_ins:
        name, pick = f"stand-in.{len(witnesses.stand_ins) - 1}", witnesses.stand_ins[-1]
        agent = StandInAgent(lab.task, named_under(name, witnesses.arrays(folder)))
        return agent, Exported(b"", pick.size, pick.passed)
    search = Search(lab, request.margin)
    if not search.has_learned:
        raise LesionError(
            "this run has no clear lead over a trivial policy, so it has no stand-in."
        )
    weights, attempt = fit_stand_in(search, request.train, frames=0)
    return StandInAgent(lab.task, weights), Exported(b"", 0, attempt.passed, locked=False)


def _check(lab: Lab, agent: Agent, content: bytes) -> None:
    """Raises unless the file, led along a few of the agent's greedy episodes, acts as that did."""
    runner = replace(lab.validation.runner, agent=agent, selector=ActionSelector())
    schedule = lab.validation.first_episodes(_CHECKED_EPISODES).schedule
    original, space = runner.play(schedule, replayable=True), lab.task.actions
    rounding = 0 if space.counts else _ROUNDING * np.abs(original.moves).max()
    agree: list[bool] = []

    def compare(transition: Transition, episodes: np.ndarray, step: int) -> None:
        errors = np.abs(transition.output.action - space.clipped(transition.actions))
        rows = transition.context.active
        agree.extend(errors.reshape(len(rows), -1).max(axis=1)[rows] <= rounding)

    loaded = OnnxSource(clip=False, rescale=False).build(AgentFile(Path("it"), content), lab.task)
    hooks = [Hook.always(TRANSITION, compare)]
    replace(runner, agent=loaded).replay(original, schedule, hooks)
    if np.mean(agree) < _LEAST_AGREEMENT:
        raise LesionError(
            f"the exported file acts as the agent does at only {np.mean(agree):.0%} of the steps, "
            "so it was not written. A memory or an encoder of your own must not branch on values."
        )
