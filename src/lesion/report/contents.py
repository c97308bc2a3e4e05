"""What an agent remembers, in sentences that are computed from its tables."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest

import numpy as np
import pandas as pd

from lesion.agents.base import STATE
from lesion.experiments.analyses.profile import Profile
from lesion.results.result import Result
from lesion.results.study import Results
from lesion.results.wording import code, counted, listing, names
from lesion.stats.contents import named

_MOSTLY, _FAINT, _TAIL = 0.6, 0.02, 0.1
_MOST_NAMED = 4
_OF_VARIABLES = {
    ("yes", "yes"): "holds and uses {}",
    ("yes", "no"): "holds but does not use {}",
    ("yes", ""): "holds {}",
    ("yes", "open"): "holds {}, whose use is not settled",
    ("no", ""): "does not hold {} beyond what it sees",
    ("no", "open"): "holds no more of {} than it sees, but may act on a copy of that",
}


def remembered(results: Results) -> Iterator[str]:
    """For each agent, the parts whose memory its score depends on, and from how far back."""
    edits = results.reliance().query("into == 'memory' and do == 'swap' and during == 'all'")
    for agent in results.agents:
        rows, shares = edits[edits["agent"] == agent], _Shares(results, agent)
        relied = list(dict.fromkeys(rows[rows["verdict"] == "yes"]["part"]))
        idle = [p for p in dict.fromkeys(rows[rows["verdict"] == "no"]["part"]) if p not in relied]
        if relied:
            rest = f" It does without its memory of {names(idle)}." if idle else ""
            what = shares.described(relied) + by_return(results, rows, names)
            yield f"{subject(agent)} relies on its memory of {what}.{rest}"
        elif len(rows) and len(idle) == rows["part"].nunique():
            singly = ", taken one at a time" * (len(idle) > 1)
            yield f"{subject(agent)} does without its memory of {names(idle)}{singly}."
        elif parts := shares.largest():
            yield (
                f"{subject(agent)} acts on its memory of {shares.described(parts)}, but it is not "
                "settled whether its score depends on that."
            )


def by_return(results: Results, edits: pd.DataFrame, listed: Callable[[list[str]], str]) -> str:
    """Names the parts whose `yes` a figure of success would not bear out."""
    harmful = edits[edits["verdict"] == "yes"].groupby("part", sort=False)["in_points"].any()
    parts = list(harmful.index[~harmful.astype(bool)]) if results.headline == "success" else []
    whose = f"for {listed(parts)}, " if 0 < len(parts) < len(harmful) else ""
    return f" ({whose}judged by its return)" if parts else ""


def variables(results: Results) -> Iterator[str]:
    """For each agent and site, the verdicts on the study's own variables."""
    for (agent, site), rows in named_variables(results).groupby(["agent", "site"], sort=False):
        groups, unsettled = defaultdict(list), []
        for name, own in rows.groupby("variable", sort=False):
            found = dict(zip(own["question"], own["verdict"], strict=True))
            holds, uses = found["holds"], found.get("uses", "")
            if holds == "no":
                uses = "open" if uses == "inconclusive" else ""
            elif uses in ("inconclusive", "n/a"):
                uses = "open"
            groups[holds, uses].append(name)
            unsettled += [name] * (holds == "inconclusive")
        said = [
            text.format(names(groups[key], "or" if key[0] == "no" else "and"))
            for key, text in _OF_VARIABLES.items()
            if groups[key]
        ]
        where = f"In its {site if site == STATE else code(site)}"
        if said:
            yield f"{where}, {subject(agent)[0].lower()}{subject(agent)[1:]} {'; it '.join(said)}."
        if unsettled:
            yield f"It is not settled whether {code(agent)} holds {names(unsettled, 'or')}."


def named_variables(results: Results) -> pd.DataFrame:
    """The rows of `variables.csv` that are of `task.variables`, for agents that have the site."""
    levels = results.sources("analysis").values()
    own = {swept.get("variable") for found in levels for swept in found.values()}
    rows = results.verdicts("variables")
    return rows[rows["variable"].isin(own) & ~rows["cause"].isin(["stateless", "no-site"])]


def disagreements(results: Results) -> Iterator[str]:
    """For each agent that has gradients, where they and the swaps tell otherwise."""
    table = results.table("profile").dropna(subset="gradient")
    for agent, rows in table.groupby("agent", sort=False):
        said: list[str] = []
        for larger, text in (("swap", "misses the effect of"), ("gradient", "overstates that of")):
            cells = rows[rows["disagree"] == larger].groupby("part", sort=False)["lag"]
            found = [f"{code(part)} at {_lags(list(lags))}" for part, lags in cells]
            text = text if said or larger == "swap" else "overstates the effect of"
            said += [f"{text} {listing(found)}"] if found else []
        if said:
            yield f"For {code(agent)} the gradient {'; it '.join(said)}, by a factor of 3 or more."
        else:
            yield f"For {code(agent)} the gradient and the swaps nowhere clearly differ threefold."


def subject(agent: str) -> str:
    """To begin a sentence about it."""
    return "The agent" if agent == "agent" else f"The agent {code(agent)}"


def _lags(lags: Sequence[int]) -> str:
    if len(lags) > _MOST_NAMED:
        return f"{len(lags)} lags from {lags[0]} to {lags[-1]}"
    return f"lag{'s' * (len(lags) > 1)} {listing([str(lag) for lag in lags])}"


class _Shares:
    """How much of an agent's actions each part's past explains: by part, [lag − 1]."""

    def __init__(self, results: Results, agent: str) -> None:
        self._by_part: dict[str, np.ndarray] = {}
        for name in named(results.facts.sources, "profile")[:1]:
            analysis = results.analysis(name)
            if name not in results.sources("analysis") or not isinstance(analysis, Profile):
                continue
            self._longest = analysis.lags
            runs = Result(results, name).exhibits.get(agent, {}).values()
            for part in dict.fromkeys(part for run in runs for part in run):
                self._by_part[part] = _sum([run.get(part, [])[1:] for run in runs]) / len(runs)

    def largest(self) -> list[str]:
        """The fewest parts that make up most of the effect."""
        sums = pd.Series({part: one.sum() for part, one in self._by_part.items()}, dtype=float)
        sums = sums[sums > _FAINT].sort_values(ascending=False, kind="stable")
        return list(sums.index[sums.cumsum() - sums < _MOSTLY * sums.sum()])

    def described(self, parts: Sequence[str]) -> str:
        """As in "a and b, mostly from the last 4 steps"."""
        own = {part: self._by_part.get(part, np.zeros(0)) for part in parts}
        if all(one.sum() > _FAINT and _window(one)[0] == 1 for one in own.values()):
            return names(parts) + self._when(_sum(list(own.values())))
        groups = defaultdict(list)
        for part, one in own.items():
            groups[self._when(one)].append(part)
        return "; and of ".join(names(found) + when for when, found in groups.items())

    def _when(self, shares: np.ndarray) -> str:
        if shares.sum() <= _FAINT:
            return ""
        lasting = shares[len(shares) * 3 // 4 :].sum() > _TAIL * shares.sum()
        first, last = _window(shares)
        if lasting and len(shares) == self._longest:
            return f", from as far back as was tested ({counted(self._longest, 'step')})"
        if lasting and first == 1 and last < len(shares):
            return f", from as far back as its episodes go ({counted(len(shares), 'step')})"
        if first == 1:
            return f", mostly from the last {f'{last} steps' if last > 1 else 'step'}"
        return f", mostly from {f'{first} to ' * (first < last)}{last} steps back"


def _sum(rows: Sequence[Sequence[float] | np.ndarray]) -> np.ndarray:
    return np.array([sum(one) for one in zip_longest(*rows, fillvalue=0.0)])


def _window(shares: np.ndarray) -> tuple[int, int]:
    """The shortest range of lags that holds most of the effect; the nearest, of equals."""
    sums = np.concatenate([[0], shares.cumsum()])
    ends = np.searchsorted(sums, sums + _MOSTLY * sums[-1])
    widths = np.where(ends < len(sums), ends - np.arange(len(sums)), len(sums))
    return int(widths.argmin()) + 1, int(ends[widths.argmin()])
