"""What the questions about the task share: each variant of it gets one finding."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from lesion.questions.question import Question
from lesion.results.findings import Finding
from lesion.results.wording import code, uncapitalised

if TYPE_CHECKING:
    from lesion.questions.evidence import Evidence
    from lesion.results.study import Results


class TaskQuestion(Question):
    """A question about the task, which is judged by all agents that meet it."""

    sentences: ClassVar[dict[str, str]]
    """What the chapter says for each verdict. It says nothing for `n/a`."""

    @abstractmethod
    def judge_task(self, agents: list[Evidence]) -> Finding:
        """Returns the answer for one variant of the task, given the agents that meet it."""

    def judge_all(self, agents: Sequence[Evidence]) -> Iterator[Finding]:
        for variant in dict.fromkeys(agent.audit.variant for agent in agents):
            meeting = [agent for agent in agents if agent.audit.variant == variant]
            yield replace(self.judge_task(meeting), question=self.name, variant=variant)

    def answer(self, results: Results) -> Iterable[str]:
        return []

    def say(self, results: Results) -> list[str]:
        """Gives one sentence if the variants agree, and else one for each."""
        texts = {
            finding.variant: self.sentences.get(finding.verdict, "")
            for finding in results.findings(self.name)
        }
        if len(set(texts.values())) == 1:
            return [next(iter(texts.values()))]
        qualified = []
        for variant, text in texts.items():
            if text:
                lead = f"Under {code(variant)}" if variant else "Without a variant"
                qualified.append(f"{lead}, {uncapitalised(text)}")
        return [" ".join(qualified)]
