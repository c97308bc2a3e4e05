"""`sight`: on which parts of its observation does the agent rely?"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from lesion.questions.question import Default, Question
from lesion.results.findings import Finding
from lesion.results.wording import code, part_names, the_agent
from lesion.study.conditions import CONTROL
from lesion.tasks.parts import seen_parts

if TYPE_CHECKING:
    from lesion.questions.evidence import Evidence
    from lesion.results.study import Results
    from lesion.tasks.base import Task

EDITS_OF_SIGHT = {"swap": "swapped", "occlude": "hidden"}
"""The interventions on a part of the observation, each with what it does to the part."""
_CLAUSES = {
    "yes": "relies on {}",
    "presence": "needs {} to be there, but does as well with another episode's",
    "no": "does not rely on {}",
}
_MOST_BARS = 8


class Sight(Question):
    """Hides each part, and swaps it for another episode's. A part gets `no` only if neither
    hurts."""

    title = "What does it look at?"
    table = "reliance"
    method = (
        "An occluded input may be one that the agent never met, and a swap cannot show a part that "
        "is alike in all episodes."
    )

    def defaults(self, task: Task) -> list[Default]:
        return [
            Default("condition", do, {"do": do, "during": "all", **seen_parts(task)})
            for do in EDITS_OF_SIGHT
        ]

    def judge(self, agent: Evidence) -> Iterator[Finding]:
        constant = [level for level in agent.data.levels[agent.name] if level.cause == "constant"]
        for level in agent.played + constant:
            if level.do in EDITS_OF_SIGHT and level.settings.get("into") != "memory":
                yield agent.harm_at(level)

    def say(self, results: Results) -> Iterator[str]:
        """Yields sentences on which parts each agent relies on, and which are not settled."""
        for agent in results.agents:
            findings = results.findings(self.name, agent)
            parts = _parts_by_outcome(findings)
            clauses = [
                clause.format(part_names(parts[outcome]))
                for outcome, clause in _CLAUSES.items()
                if parts[outcome]
            ]
            if parts["yes"]:
                clauses[0] += judged_by_return(results, findings, part_names)
            if clauses:
                singly = ", taken one at a time" if len(parts["no"]) > 1 else ""
                yield f"{the_agent(agent)} {'; it '.join(clauses)}{singly}."
            who = code(agent) if len(results.agents) > 1 else "it"
            if unsettled := parts["inconclusive"]:
                yield f"It is not settled whether {who} relies on {part_names(unsettled)}."
            if constant := parts["constant"]:
                yield f"Nothing changes in {part_names(constant)}, so that tells {who} nothing."

    def bars(self, results: Results) -> dict[str, tuple[str, str]]:
        """Its score with each part swapped, or else hidden, if the parts are few."""
        for do, done in EDITS_OF_SIGHT.items():
            bars: dict[str, tuple[str, str]] = {}
            for finding in results.findings(self.name):
                edit = finding.about
                if edit["do"] == do and edit["during"] == "all" and finding.verdict != "n/a":
                    bars.setdefault(f"{edit['part']} {done}", (finding.experiment, finding.level))
            if 0 < len(bars) <= _MOST_BARS:
                return {f"{results.headline} with no edit": (CONTROL, ""), **bars}
        return {}


def judged_by_return(
    results: Results, findings: list[Finding], listed: Callable[[list[str]], str]
) -> str:
    """Returns a remark on the parts whose harm shows in return alone, since a reader would look
    for it in a figure of success. `listed` puts the parts' names into words."""
    harmful = [finding for finding in findings if finding.verdict == "yes"]
    parts = list(dict.fromkeys(str(finding.about["part"]) for finding in harmful))
    in_success = {finding.about["part"] for finding in harmful if finding.in_points}
    in_return = [part for part in parts if part not in in_success]
    if results.headline != "success" or not in_return:
        return ""
    if in_return == parts:
        return " (judged by its return)"
    return f" (for {listed(in_return)}, judged by its return)"


def _parts_by_outcome(findings: list[Finding]) -> dict[str, list[str]]:
    """Joins the findings of both edits of each part, and returns the parts' names by outcome: a
    verdict, or `presence` if hiding the part hurts but swapping it does not."""
    by_level: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        by_level[finding.level].append(finding)
    parts = defaultdict(list)
    for edits in by_level.values():
        parts[_outcome(edits)].append(str(edits[0].about["label"]))
    return parts


def _outcome(edits: list[Finding]) -> str:
    """Returns a verdict, `constant`, or `presence` for a part that only has to be there."""
    verdicts = {finding.verdict for finding in edits}
    of_swaps = {finding.verdict for finding in edits if finding.about["do"] == "swap"}
    if any(finding.cause == "constant" for finding in edits):
        return "constant"
    if "yes" in verdicts and of_swaps == {"no"}:
        return "presence"
    return next(verdict for verdict in ("yes", "inconclusive", "n/a", "no") if verdict in verdicts)
