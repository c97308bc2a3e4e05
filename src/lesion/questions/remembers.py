"""`remembers`: on its memory of which parts of the observation does the agent rely?

Swapping a part for another episode's, in what the state takes in, shows what the score depends on.
The analysis `profile` shows from how many steps back (the lag).
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from lesion.experiments.analyses.profile import EFFECT, Profile, draw_map
from lesion.experiments.stored import analysis_of
from lesion.questions.question import Default, Question
from lesion.questions.sight import EDITS_OF_SIGHT, judged_by_return
from lesion.results.findings import Finding
from lesion.results.indexes import FigureEntry
from lesion.results.result import Result
from lesion.results.wording import counted, names, the_agent
from lesion.tasks.parts import remembered_parts

if TYPE_CHECKING:
    from lesion.questions.evidence import Evidence
    from lesion.results.study import Results
    from lesion.results.style import Drawn
    from lesion.tasks.base import Task

_MOSTLY = 0.6  # the share of the effect that "mostly" stands for
_FAINT = 0.02  # an effect over all lags that is not worth a word
_TAIL = 0.1  # with this share of its effect in the last quarter of the lags, a memory lasts
_CAPTION = "How much its action depends on each thing that it saw so many steps ago."


class Remembers(Question):
    """The agent acts on the true observation, while its state takes in a swapped one."""

    title = "What does it remember?"
    table = "reliance"
    method = (
        "With into: memory, as in remembers, the agent acts on the true observation, and only its "
        "state takes in the edit."
    )

    def defaults(self, task: Task) -> list[Default]:
        swap = {"do": "swap", "during": "all", "into": "memory", **remembered_parts(task)}
        return [
            Default("condition", "remembers", swap, "stateful"),
            Default("analysis", "profile", {"do": "profile"}, "stateful"),
        ]

    def judge(self, agent: Evidence) -> Iterator[Finding]:
        for level in agent.played:
            if level.do in EDITS_OF_SIGHT and level.settings.get("into") == "memory":
                yield agent.harm_at(level)

    def say(self, results: Results) -> Iterator[str]:
        """Yields a sentence for each agent on which parts it remembers, and from how far back."""
        for agent in results.agents:
            swaps = [
                finding
                for finding in results.findings(self.name, agent)
                if finding.about["do"] == "swap" and finding.about["during"] == "all"
            ]
            relied = _parts(finding for finding in swaps if finding.verdict == "yes")
            harmless = _parts(finding for finding in swaps if finding.verdict == "no")
            unneeded = [part for part in harmless if part not in relied]
            profile, subject = _LagProfile(results, agent), the_agent(agent)
            if relied:
                what = profile.described(relied) + judged_by_return(results, swaps, names)
                rest = f" It does without its memory of {names(unneeded)}." if unneeded else ""
                yield f"{subject} relies on its memory of {what}.{rest}"
            elif unneeded and len(unneeded) == len(_parts(swaps)):
                singly = ", taken one at a time" if len(unneeded) > 1 else ""
                yield f"{subject} does without its memory of {names(unneeded)}{singly}."
            elif largest := profile.largest_parts():
                yield (
                    f"{subject} acts on its memory of {profile.described(largest)}, but it is not "
                    "settled whether its score depends on that."
                )

    def figures(self, results: Results) -> Iterator[Drawn]:
        """Yields each agent's profile alone, as a map for page one."""
        from lesion.results import style
        from lesion.results.plot import Plot

        if not (profiles := results.analyses_by("profile")):
            return
        plot = Plot(results, profiles[0])
        for agent, rows in plot.estimates(EFFECT.name).groupby("agent", sort=False):
            figure, (panel,) = style.panels(1, 1, min(2.4, 0.8 + 0.14 * rows["part"].nunique()))
            figure.set_figwidth(0.85 * style.WIDTH)
            draw_map(plot, panel, agent, EFFECT)
            panel.set(title="", xlabel="steps ago")
            name = f"profile-{agent}"
            yield figure, FigureEntry(name=name, kind="profile", agents=[agent], caption=_CAPTION)


def _parts(findings: Iterable[Finding]) -> list[str]:
    return list(dict.fromkeys(str(finding.about["part"]) for finding in findings))


class _LagProfile:
    """How much each part's past moves an agent's actions, as the first profile measured it."""

    def __init__(self, results: Results, agent: str) -> None:
        self._effects: dict[str, np.ndarray] = {}
        """By part, the mean over runs for each lag from 1."""
        if not (profiles := results.analyses_by("profile")):
            return
        analysis = analysis_of(results, profiles[0])
        assert isinstance(analysis, Profile)
        self._longest_lag = analysis.lags
        runs = Result(results, profiles[0]).exhibits.get(agent, {}).values()
        for part in dict.fromkeys(part for run in runs for part in run):
            self._effects[part] = _padded_sum([run.get(part, [])[1:] for run in runs]) / len(runs)

    def largest_parts(self) -> list[str]:
        """Returns the fewest parts that make up most of the effect."""
        totals = {part: effects.sum() for part, effects in self._effects.items()}
        totals = {part: total for part, total in totals.items() if total > _FAINT}
        parts, covered = [], 0.0
        for part in sorted(totals, key=lambda part: -totals[part]):
            if covered < _MOSTLY * sum(totals.values()):
                parts.append(part)
                covered += totals[part]
        return parts

    def described(self, parts: Sequence[str]) -> str:
        """Returns a text like "a and b, mostly from the last 4 steps"."""
        effects = {part: self._effects.get(part, np.zeros(0)) for part in parts}
        if all(lags.sum() > _FAINT and main_lags(lags)[0] == 1 for lags in effects.values()):
            return names(parts) + self._when(_padded_sum(list(effects.values())))
        parts_by_when = defaultdict(list)
        for part, lags in effects.items():
            parts_by_when[self._when(lags)].append(part)
        return "; and of ".join(names(alike) + when for when, alike in parts_by_when.items())

    def _when(self, effects: np.ndarray) -> str:
        """Returns a clause on how far back the effects lie."""
        if effects.sum() <= _FAINT:
            return ""
        lasts = effects[len(effects) * 3 // 4 :].sum() > _TAIL * effects.sum()
        first, last = main_lags(effects)
        if lasts and len(effects) == self._longest_lag:
            return f", from as far back as was tested ({counted(self._longest_lag, 'step')})"
        if lasts and first == 1 and last < len(effects):
            return f", from as far back as its episodes go ({counted(len(effects), 'step')})"
        if first == 1:
            return (
                f", mostly from the last {last} steps"
                if last > 1
                else ", mostly from the last step"
            )
        lags = f"{first} to {last}" if first < last else last
        return f", mostly from {lags} steps back"


def _padded_sum(rows: Sequence[Sequence[float] | np.ndarray]) -> np.ndarray:
    """Adds rows of unequal lengths, as if the short ones ended in zeros."""
    return np.array([sum(column) for column in zip_longest(*rows, fillvalue=0.0)])


def main_lags(effects: np.ndarray) -> tuple[int, int]:
    """Returns the first and last lag of the shortest range that holds most of the `effects`, which
    start at lag 1. Of equally short ranges it takes the nearest."""
    sums = np.concatenate([[0], effects.cumsum()])
    ends = np.searchsorted(sums, sums + _MOSTLY * sums[-1])  # for each start, where most is reached
    widths = np.where(ends < len(sums), ends - np.arange(len(sums)), len(sums))
    start = int(widths.argmin())
    return start + 1, int(ends[start])
