"""`where`: which of the agent's units do its actions depend on?"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lesion.agents.base import is_state
from lesion.experiments.stored import analysis_of
from lesion.questions.needs_memory import needs_no_memory
from lesion.questions.question import Default, Question
from lesion.results.findings import Finding
from lesion.results.result import Result
from lesion.results.wording import sentences

if TYPE_CHECKING:
    from lesion.questions.evidence import Evidence
    from lesion.results.study import Results
    from lesion.tasks.base import Task

RANKINGS = ("units", "layers")
"""The analyses whose sentences answer this question."""


class Where(Question):
    """Ranks the units of the state, or for an agent without one those of each layer. A ranking
    has no verdict, so the analyses' own sentences are the answer."""

    title = "Where?"

    def defaults(self, task: Task) -> list[Default]:
        return [
            Default("analysis", "units", {"do": "units"}, "stateful"),
            Default("analysis", "layers", {"do": "layers", "stateless_only": True}, "stateless"),
        ]

    def judge(self, agent: Evidence) -> list[Finding]:
        return []

    def say(self, results: Results) -> Iterator[str]:
        """Locates nothing in the state of an agent that needs no memory."""
        in_need = [agent for agent in results.agents if not needs_no_memory(results, agent)]
        for name in results.analyses_by(*RANKINGS):
            analysis = analysis_of(results, name)
            is_of_state = all(map(is_state, analysis.used_sites)) and analysis.used_sites
            shown = results.of_agents(in_need) if is_of_state else results
            if name in shown.experiments("analysis"):
                yield from sentences(analysis.state_findings(Result(shown, name)))

    def answer(self, results: Results) -> Iterator[str]:
        return self.say(results)
