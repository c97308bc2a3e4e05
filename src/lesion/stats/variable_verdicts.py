"""Whether a site holds a variable, and whether the agent uses it from there.

docs/statistics.md gives the rules and the reason for each.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from lesion.agents.base import STATE
from lesion.errors import LesionError
from lesion.experiments.analyses.variables import metrics as probes
from lesion.experiments.battery import uses_name
from lesion.results.records import LevelRecord, Source
from lesion.stats.contents import named
from lesion.stats.estimate import Estimate
from lesion.stats.evidence import ONE_EPISODE, Evidence
from lesion.stats.harm import OWN_RETURN, Answer
from lesion.stats.measurements import Key, Measurements
from lesion.study.conditions import label
from lesion.study.metrics import Metric

_GAIN = "share of the error of a probe on the observation that the site removes"
_IN_PART = (
    "but a few of its steps or numbers can be read: make those a variable, with None at other steps"
)
_TRACE, _VISIBLE, _SURVIVES, _COMPARABLE = 0.02, 0.99, 0.8, 0.6
_BASELINES = (probes.R2, probes.R2_SEEN, probes.UNTRAINED, probes.SHUFFLED)


class Asked(NamedTuple):
    """A row of `variables.csv`."""

    agent: str
    variable: str
    site: str
    question: str
    analysis: str
    level: str


def judge_variables(
    agents: Sequence[Evidence], sources: Mapping[str, Source], names: Sequence[str]
) -> dict[Asked, Answer]:
    """For the variables of these `names`; with none, for the past observations."""
    found: dict[Asked, Answer] = {}
    for analysis in named(sources, "variables"):
        site = sources[analysis].entry.get("site", STATE)
        for agent in agents:
            for name, one in _variables(agent, analysis, names):
                holds = one.holds()
                found[Asked(agent.name, name, site, "holds", analysis, one.entry.level)] = holds
                if names and uses_name(analysis) in sources:
                    found[Asked(agent.name, name, site, "uses", analysis, "")] = one.uses(
                        name, holds
                    )
    for name in names:
        own = [a for key, a in found.items() if key.variable == name and a.cause != "stateless"]
        if own and all(answer.cause == "constant" for answer in own):
            raise LesionError(own[0].basis)
    return found


def variable_table(data: Measurements, answers: Mapping[Asked, Answer]) -> pd.DataFrame:
    """`variables.csv`. A row for `holds` has the R² of its probe and of the baselines too."""
    rows = []
    for key, answer in answers.items():
        scores = (data.estimate(key.agent, key.analysis, key.level, m.name) for m in _BASELINES)
        values = [None if one is None else one.value for one in scores]
        rows.append([*key[:4], *answer.row().values(), *values, key.analysis])
    columns = [*Asked._fields[:4], *Answer("", "").row(), *(m.name for m in _BASELINES), "analysis"]
    return pd.DataFrame(rows, columns=columns)


def _variables(
    agent: Evidence, analysis: str, names: Sequence[str]
) -> Iterator[tuple[str, "_Variable"]]:
    entries = {one.level: one for one in agent.data.levels[agent.name] if one.name == analysis}
    for name in names if entries else ():
        yield name, _Variable(agent, entries.get(label({"variable": name})) or entries[""])
    for one in (one for one in entries.values() if "lag" in one.swept):
        yield f"{one.swept['part']} at lag {one.swept['lag']}", _Variable(agent, one)


@dataclass(frozen=True)
class _Variable:
    agent: Evidence
    entry: LevelRecord

    def holds(self) -> Answer:
        agent, gain = self.agent, self._estimate(probes.GAIN)
        if self.entry.cause == "stateless" and not (agent.unchecked or agent.unreachable):
            return Answer("no", "the agent has no state.", cause="stateless")
        if gain is None:
            return Answer.unavailable(self.entry)
        if agent.one_episode:
            return Answer("n/a", ONE_EPISODE)
        (low, high), margin = gain.interval(), agent.margin
        if low > margin:
            return self._beyond_time(Answer("yes", _GAIN, gain), "")
        moments = {at: self._estimate(probes.OVER_TIME[probes.GAIN], at) for at in probes.MOMENTS}
        timed = {at: one for at, one in moments.items() if one}
        for at, one in timed.items():
            if one.interval(0.05 / len(moments))[0] > margin:
                when = "at decisions" if at == "decision" else f"in the quarter that ends at {at}"
                return self._beyond_time(Answer("yes", f"{_GAIN}, {when}", one), at)
        answer, planted = Answer("no", _GAIN, gain), self._estimate(probes.PLANTED)
        if high >= margin or any((one.per_run > margin).any() for one in (gain, *timed.values())):
            return answer.but("inconclusive", "more episodes or runs may settle it")
        if self._value(probes.R2_SEEN) >= _VISIBLE:
            return answer.but("no", "the observation alone tells it")
        if low > _TRACE:
            return answer.but("inconclusive", "a trace of it can be read")
        if (local := self._estimate(probes.LOCAL_GAIN)) and local.interval()[0] > margin:
            return answer.but("inconclusive", _IN_PART)
        if planted is None or planted.interval()[0] <= margin:
            return answer.but("inconclusive", "a planted copy was not found either: add episodes")
        return answer

    def uses(self, name: str, holds: Answer) -> Answer:
        agent, source = self.agent, uses_name(self.entry.name)
        if holds.verdict == "n/a" or holds.cause == "stateless":
            return holds
        edit, probe, random = (
            agent.key(source, label({"variable": name, "along": along}))
            for along in ("strongest", "probe", "random")
        )
        answer = agent.harm(edit)
        if edit not in agent.data.played:
            if answer.cause == "unread" and holds.verdict == "no" and self._is_absent():
                return Answer("no", "the site does not hold it.")
            unsettled = answer.cause in ("unread", "entangled")
            return Answer("inconclusive", answer.basis) if unsettled else answer
        if agent.unchanged(edit):
            return Answer("n/a", "the edit changed nothing.", cause="unchanged")
        doubts = {
            "yes": self._against_yes(holds, edit, probe, random),
            "no": self._against_no(probe),
        }
        doubt = next(doubts.get(answer.verdict, iter(())), None)
        return answer.but("inconclusive", doubt) if doubt else answer

    def _beyond_time(self, holds: Answer, at: str) -> Answer:
        """A site with a clock tells something of any variable that has a trend."""
        own = self._estimate(probes.OVER_TIME[probes.OWN_GAIN] if at else probes.OWN_GAIN, at)
        if own and own.interval()[0] > self.agent.margin / 2:
            return holds
        if self._value(probes.SHUFFLED) >= _VISIBLE:
            return holds.but("yes", "it follows from the step, so any episode's site tells it")
        return holds.but(
            "inconclusive", "but another episode's does about as well, as a clock would"
        )

    def _against_yes(self, holds: Answer, edit: Key, probe: Key, random: Key) -> Iterator[str]:
        if holds.verdict != "yes":
            yield "but the site may tell no more of it than the observation does"
        if self._is_residue(edit):
            yield "but that return is near 0, and so small a loss may be the edit's own error"
        beyond = self.agent.harm(edit, random)
        if beyond.verdict != "yes" and beyond.cause != "no-room":
            yield "but not clearly more than a random subspace of equal rank and norm"
        sizeable = self._value(probes.PROBE_SIZE, 1) > _COMPARABLE
        if sizeable and self.agent.harm(probe).verdict == "no":
            yield "but not along its probe alone, so what is used may only go with it"
        if self._value(probes.KEPT, 1) < _SURVIVES:
            yield "but another variable does not survive the edit"

    def _against_no(self, probe: Key) -> Iterator[str]:
        if self.agent.harm(probe).verdict != "no":
            yield "but the edit along the probe alone may do harm"
        if self._value(probes.LEFT, 1) >= self.agent.margin:
            yield "but a probe still reads it after the edit (if its values are ids, give text)"

    def _is_residue(self, edit: Key) -> bool:
        """No edit spares the rest of the site exactly, which shows in a cost that is nearly 0."""
        agent, change = self.agent, self.agent.data.estimate(*edit, "return_change")
        lead = agent.skill.lead or agent.skill.lead_over_random or 0
        slight = change is not None and -change.value < agent.margin**2 * lead
        return slight and agent.harm(edit).basis == OWN_RETURN

    def _is_absent(self) -> bool:
        """Where the observation tells a variable, a `no` to `holds` leaves room for a copy."""
        return self._value(probes.R2_SITE, 1) < self.agent.margin

    def _estimate(self, metric: Metric, at: str = "") -> Estimate | None:
        level = label(self.entry.swept | ({"at": at} if at else {}))
        return self.agent.data.estimate(self.agent.name, self.entry.name, level, metric.name)

    def _value(self, metric: Metric, default: float = 0) -> float:
        estimate = self._estimate(metric)
        return estimate.value if estimate else default
