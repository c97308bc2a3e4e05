"""What the questions about an agent's state share: the cases in which no edit of it can tell."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from lesion.errors import NO_STATE
from lesion.experiments.abilities import HIDDEN
from lesion.questions.question import Question
from lesion.results.findings import Finding

if TYPE_CHECKING:
    from lesion.questions.evidence import Evidence

_UNCHECKED = "it has no state, but play does not repeat, so memory elsewhere cannot be ruled out."


class StateQuestion(Question):
    """A question to which an agent with no memory gets `no`."""

    @abstractmethod
    def judge_state(self, agent: Evidence) -> Finding:
        """Returns the answer for an agent that has a state which edits can reach."""

    def judge(self, agent: Evidence) -> Finding:
        """Returns `judge_state` for an agent with a state, and `no` for one without.

        It is `n/a` if the agent may keep memory outside its state, or if it has a state but all
        test episodes are the same one. A `no` becomes `inconclusive` if the observation itself
        holds history, which no edit of the state reaches.
        """
        if agent.hides_memory:
            return Finding("n/a", HIDDEN)
        if agent.stateful:
            finding = agent.no_sample or self.judge_state(agent)
        elif agent.memory_unchecked:
            finding = Finding("n/a", _UNCHECKED)
        else:
            finding = Finding("no", NO_STATE, cause="stateless")
        if finding.verdict == "no" and agent.unreachable:
            remedy = "hide it with an occlude condition to test it"
            return finding.but("inconclusive", f"but {agent.unreachable}: {remedy}")
        return finding
