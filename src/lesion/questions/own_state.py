"""`own-state`: does the agent need its own episode's state, or will another episode's do?"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lesion.agents.base import STATE
from lesion.experiments.units import UNITS
from lesion.questions.needs_memory import NEEDS_MEMORY
from lesion.questions.question import Default, Question
from lesion.questions.remembers import Remembers
from lesion.questions.sight import EDITS_OF_SIGHT
from lesion.results.findings import Finding
from lesion.results.wording import the_agent

if TYPE_CHECKING:
    from lesion.questions.evidence import Evidence
    from lesion.results.study import Results
    from lesion.tasks.base import Task


class OwnState(Question):
    """Judges each condition that patches in a value from any other episode."""

    title = Remembers.title
    table = "reliance"
    method = "A patch tests whether a site has to hold its own episode's value."

    def defaults(self, task: Task) -> list[Default]:
        return [Default("condition", "donor", {"do": "patch", "donor": "any", "during": "all"})]

    def judge(self, agent: Evidence) -> Iterator[Finding]:
        for level in agent.played:
            if level.settings.get("donor") == "any" and level.do not in EDITS_OF_SIGHT:
                yield agent.harm_at(level)

    def say(self, results: Results) -> Iterator[str]:
        """Yields a sentence for each agent that needs a state, but does as well with another's."""
        for needs in results.findings(NEEDS_MEMORY):
            findings = results.findings(self.name, needs.agent)
            whole = [finding for finding in findings if _replaces_whole_state(results, finding)]
            harmless = all(f.verdict == "no" or f.cause == "unchanged" for f in whole)
            if needs.verdict == "yes" and whole and harmless:
                yield (
                    f"{the_agent(needs.agent)} does as well with another episode's state, so what "
                    "it keeps there is common to episodes, as a clock is."
                )


def _replaces_whole_state(results: Results, finding: Finding) -> bool:
    entry = results.facts.experiments[finding.experiment].entry
    patches_state = entry["do"] == "patch" and entry.get("site", STATE) == STATE
    return patches_state and entry.get("during") == "all" and UNITS not in entry
