"""`how-long`: over how many steps does the agent's memory matter?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from lesion.questions.question import Default, Question
from lesion.results.findings import Finding
from lesion.results.wording import code, listing, with_interval
from lesion.study.metrics import HORIZON

if TYPE_CHECKING:
    from lesion.questions.evidence import Evidence
    from lesion.results.study import Results
    from lesion.tasks.base import Task


class HowLong(Question):
    """Wipes (resets) the state at several periods. An agent to which that matters gets a `yes`,
    whose effect is its horizon: the period at which wipes cost half as much as at every step."""

    title = "For how long?"
    table = "horizons"

    def defaults(self, task: Task) -> list[Default]:
        periods = [2**power for power in range(9)]
        return [Default("condition", "wiped", {"do": "reset", "every": periods})]

    def judge(self, agent: Evidence) -> Iterator[Finding]:
        from lesion.stats.horizon import horizons

        for condition, horizon in horizons(agent.data, agent.name):
            if horizon:
                yield replace(agent.finding("yes", HORIZON.label, horizon), experiment=condition)

    def say(self, results: Results) -> Iterator[str]:
        """Yields one sentence for the report, with each agent's horizon."""
        levels = results.experiments("condition")
        findings = [f for f in results.findings(self.name) if len(levels[f.experiment]) > 1]
        if not findings:
            return
        several = len(results.agents) > 1
        horizons = []
        for finding in findings:
            steps = f"{with_interval(finding.effect, HORIZON)} steps"
            horizons.append(f"{steps} for {code(finding.agent)}" if several else steps)
        text = (
            f"{'The' if several else 'Its'} memory horizon is {listing(horizons)}: "
            "wipes that far apart cost half as much as a wipe at every step."
        )
        if any(results.facts.cut[finding.agent] for finding in findings):
            text += " Episodes were cut at the step limit, so it may be longer."
        yield text
