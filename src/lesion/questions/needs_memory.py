"""`needs-memory`: does the agent lose if its state is reset at every step?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from lesion.questions.question import SHORT_ANSWERS, Entries
from lesion.questions.state_question import StateQuestion
from lesion.results.findings import Finding
from lesion.results.wording import the_agent, with_interval
from lesion.study.conditions import CONTROL
from lesion.study.metrics import RETURN

if TYPE_CHECKING:
    from lesion.questions.evidence import Evidence
    from lesion.results.study import Results
    from lesion.study.model import Study

NEEDS_MEMORY = "needs-memory"
WIPED = "verdict-reset"
"""The condition that resets the state at every step."""
_ELSEWHERE = "may still keep a memory in its own position or last action"
_BETTER_WIPED = "does better with its state wiped."


class NeedsMemory(StateQuestion):
    """Compares the agent that is wiped (has its state reset) at every step with its control."""

    title = "Does it need its memory?"
    phrases = ("needs its memory", "does not need its memory")
    method = "needs-memory resets the state at every step."

    def conditions(self, study: Study) -> Entries:
        return {WIPED: {"do": "reset", "during": "all"}}

    def judge(self, agent: Evidence) -> Finding:
        finding = super().judge(agent)
        if finding.verdict == "no" and not agent.is_random:
            return finding.but("no", f"it {_ELSEWHERE}")
        if finding.verdict == "inconclusive" and _gains(agent):
            return replace(finding, cause="gain")
        return finding

    def judge_state(self, agent: Evidence) -> Finding:
        if agent.unchanged(agent.key(WIPED)):
            return Finding("no", "its state never leaves the initial one.")
        finding = agent.contrast(agent.key(WIPED))
        if finding.effect and all(run.frames_only for run in agent.runs):
            return finding.but(finding.verdict, "its memory is the older frames of its frame stack")
        return finding

    def answer(self, results: Results) -> Iterator[str]:
        """Yields the sentences for page one: the verdict, and the scores with and without wipes."""
        (finding,) = results.findings(self.name)
        shows_in_return = finding.verdict == "yes" and not finding.in_points
        metric = results.metric(RETURN.name if shows_in_return else results.headline)
        scores = [
            with_interval(row, metric)
            for condition in (CONTROL, WIPED)
            for row in results.find(source=condition, metric=metric.name).itertuples()
        ]
        if finding.cause == "stateless":
            yield f"It has no state, though it {_ELSEWHERE}. Its {metric.label} is {scores[0]}."
            return
        if finding.verdict == "n/a" or len(scores) < 2:
            yield f"That could not be tested: {finding.note}"
            return
        both = f"Its {metric.label} is {scores[0]}, and {scores[1]} if wiped at every step."
        if finding.cause == "gain":
            yield f"It {_BETTER_WIPED} {both}"
            return
        yield f"{SHORT_ANSWERS[finding.verdict]} {both}"
        if finding.slight:
            yield "The effect is slight, but not zero."
        elif finding.verdict != "no" and not _shows_in_scores(finding):
            yield f"That rests on this: {finding.note.rstrip('.')}."

    def say(self, results: Results) -> Iterator[str]:
        """Yields the report's remarks on agents that get a `no`, or do better when wiped."""
        findings = results.findings(self.name)
        if any(finding.verdict == "no" for finding in findings):
            yield f"Without a state, {'an agent' if len(findings) > 1 else 'it'} {_ELSEWHERE}."
        for finding in findings:
            if finding.cause == "gain":
                yield f"{the_agent(finding.agent)} {_BETTER_WIPED}"


def is_stateless(results: Results, agent: str) -> bool:
    """Whether the agent gets `no` to the questions about its state because it has none."""
    (finding,) = results.findings(NEEDS_MEMORY, agent)
    return finding.verdict == "no" and finding.cause == "stateless"


def _gains(agent: Evidence) -> bool:
    """Whether the wipe clearly raises its success, or its return if the task has no success."""
    in_success = agent.data.estimate(*agent.key(WIPED), "success_change")
    change = in_success or agent.data.estimate(*agent.key(WIPED), "return_change")
    return change is not None and change.interval()[0] > 0


def _shows_in_scores(finding: Finding) -> bool:
    """Whether the two scores alone show a reader what the verdict rests on."""
    return finding.scale in ("success", "lead") and not finding.group and not finding.remarks
