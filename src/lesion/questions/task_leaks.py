"""`task-leaks`: does anything that the agent sees tell the cue while it should be hidden?"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lesion.questions.task_question import TaskQuestion
from lesion.results.findings import Finding
from lesion.results.records import Leak
from lesion.results.wording import code

if TYPE_CHECKING:
    from lesion.questions.evidence import Evidence
    from lesion.results.study import Results

TASK_LEAKS = "task-leaks"
_WARNING = "{task} leaks the cue, so success there is no proof of memory."
_NO_DECISION = "twins look alike while the cue is hidden, but no play reached a decision."


class TaskLeaks(TaskQuestion):
    """Looks along a random policy's paths, and along each run's own. One leak anywhere counts."""

    sentences = {
        "yes": _WARNING.format(task="The task"),
        "inconclusive": "The audit could not rule out a leak of the cue.",
        "no": "The audit found no leak of the cue.",
    }

    def judge_task(self, agents: list[Evidence]) -> Finding:
        """Returns the gravest finding of any policy's audit: a leak, then a doubt, then a `no`."""
        in_random_play = _judge_leak(agents[0], agents[0].audit.leak, "random play")
        on_own_paths = [
            _judge_leak(agent, run.leak, f"the paths of {agent.name}")
            for agent in agents
            for run in agent.runs
            if run.leak.method
        ]
        findings = [in_random_play, *on_own_paths]
        for finding in findings:
            if finding.verdict == "yes":
                return finding
        for finding in findings:
            # Where one policy never reached a decision, another may have.
            if finding.verdict == "inconclusive" and finding.cause != "no-decision":
                return finding
        if in_random_play.verdict == "no" and on_own_paths:
            basis = f"{in_random_play.basis}, and likewise on the agents' own paths."
            return replace(in_random_play, basis=basis)
        return next((finding for finding in findings if finding.verdict == "no"), in_random_play)


def leak_warnings(results: Results) -> list[str]:
    """Returns a sentence for each variant of the task that leaks."""
    leaking = [f.variant for f in results.findings(TASK_LEAKS) if f.verdict == "yes"]
    tasks = [f"The task {code(variant)}" if variant else "The task" for variant in leaking]
    return [_WARNING.format(task=task) for task in tasks]


def _judge_leak(agent: Evidence, leak: Leak, path: str) -> Finding:
    """Judges the audit of one policy's play. `path` names that play, for the note."""
    from lesion.stats.estimate import rate

    if leak.method is None:
        return Finding("n/a", leak.reason, cause=leak.cause)
    if leak.method == "twins":
        if leak.decisions == 0:
            return Finding("inconclusive", _NO_DECISION, cause="no-decision")
        steps = f"all {leak.steps:,} steps that hide the cue"
        episodes = f"{leak.episodes:,} episodes of {path}"
        return Finding("no", f"twins are identical at {steps}, in {episodes}")
    differing = f"twins differ in {leak.differing:,} episodes, " if leak.differing else ""
    if leak.method == "too few":
        return Finding("inconclusive", f"{differing}too few on {path} for a probe; add episodes.")
    basis = f"probe accuracy above chance at its best step of {path}"
    if differing:
        basis = f"{differing}but {basis}"
    finding = agent.beyond_margin(rate(np.array([leak.accuracy]), leak.episodes), basis, chance=0.5)
    if finding.verdict != "yes":
        return finding
    step = f"step {leak.step}" if isinstance(leak.step, int) else f"the {leak.step}"
    basis = f"a probe reads the cue from {leak.channel} at {step}, on {path}"
    finding = replace(finding, basis=basis)
    if leak.late:
        remark = "that is after a choice, which may have ended the others"
        return finding.but("inconclusive", remark)
    return finding
