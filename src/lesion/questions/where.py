"""`where`: which of the agent's units do its actions depend on?"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lesion.experiments.stored import analysis_of
from lesion.questions.question import Default, Question
from lesion.results.findings import Finding
from lesion.results.result import Result
from lesion.results.wording import sentences

if TYPE_CHECKING:
    from lesion.questions.evidence import Evidence
    from lesion.results.study import Results
    from lesion.tasks.base import Task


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

    def answer(self, results: Results) -> Iterator[str]:
        for name in results.analyses_by("units", "layers"):
            yield from sentences(analysis_of(results, name).state_findings(Result(results, name)))
