"""A study's result files, read for the figures and the report."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from lesion.errors import unknown
from lesion.results.labels import level_text
from lesion.results.study import ALONG, Results
from lesion.results.wording import listing, names, value, with_interval
from lesion.study.conditions import Point, spell
from lesion.study.metrics import Metric


class Result:
    """One condition's or analysis's results over all agents and runs, as its part is handed them.

    Its tables have the columns `agent`, `level` and `metric`, and one for each swept setting.
    """

    def __init__(self, results: Results, name: str) -> None:
        self.name, self._results = name, results
        self.levels = results.sources(results.facts.sources[name].kind)[name]
        """The levels with a result: each one's swept settings, by its label."""

    def estimates(self, metric: str = "", agent: str = "") -> pd.DataFrame:
        """The means over runs, as `estimate`, `low`, `high` and `runs`; by default all of them."""
        rows = self._results.find(source=self.name).dropna(subset="estimate")
        return self._chosen(rows, ["estimate", "low", "high", "runs", "scope"], metric, agent)

    def per_run(self, metric: str = "", agent: str = "", by_cue: bool = False) -> pd.DataFrame:
        """Each `run`'s `value`; with `by_cue`, for each `cue` apart if it was measured so."""
        rows = self._results.find("per_run", source=self.name, cue=None)
        apart = rows["cue"] != ""
        rows = rows[apart if by_cue and apart.any() else ~apart]
        return self._chosen(rows, ["run", "value", "cue"], metric, agent)

    @cached_property
    def exhibits(self) -> dict[str, dict[str, Any]]:
        """The data of the analysis's Exhibit, by agent and run."""
        found: dict[str, dict[str, Any]] = {}
        for name, own in self._results.facts.exhibits.items():
            if self.name in own:
                agent, run = name.split("/")
                found.setdefault(agent, {})[run] = own[self.name]
        return found

    def metric(self, name: str) -> Metric:
        """The declaration of one of its metrics."""
        return self._results.metric(name, self.name)

    def by_agent(self, metric: str, level: str | None = None) -> str:
        """As in "95.0% [93.1, 96.4] for gru and lstm, …", at that level, or the only one."""
        groups: dict[str, list[str]] = {}
        rows = self.estimates(metric)
        for row in (rows if level is None else rows[rows["level"] == level]).itertuples():
            runs = len(self._results.locks[row.agent])
            some = f" (in {row.runs} of {runs} runs)" * (row.runs != runs)
            groups.setdefault(with_interval(row, self.metric(metric)) + some, []).append(row.agent)
        several = len(self._results.agents) > 1
        return ", ".join(score + f" for {names(own)}" * several for score, own in groups.items())

    def relied_on(self, agent: str) -> list[str]:
        """The parts of the observation of which some edit harms it."""
        return list(self._results.reliance().query("agent == @agent and verdict == 'yes'")["part"])

    def spans(
        self, metric: str, agents: Sequence[str] | None = None, series: str | None = None
    ) -> str:
        """As in "success runs from 100% (sigma 0) to 76% (sigma 2) for gru": the extremes over the
        levels, for each agent and each value of the setting `series`."""
        declared, rows, groups = self.metric(metric), self.estimates(metric), dict[str, list[str]]()
        rows = rows if agents is None else rows[rows["agent"].isin(agents)]
        for agent, own in rows.groupby("agent", sort=False):
            lines = own.groupby(own[series].map(spell), sort=False) if series else [("", own)]
            texts = [
                self._span(line, declared, series)
                + f"{' with' * (series != ALONG)} {level_text({series or '': name})}" * bool(series)
                for name, line in lines
            ]
            groups.setdefault(listing(texts), []).append(agent.partition(".")[0])
        several = len(self._results.agents) > 1
        said = (text + f" for {names(own)}" * several for text, own in groups.items())
        return f"{declared.label} {'; it '.join(said)}"

    def _span(self, rows: pd.DataFrame, metric: Metric, series: str | None) -> str:
        """Levels are named only if the intervals at the extremes do not meet."""
        places = rows["estimate"].argmin(), rows["estimate"].argmax()
        least, most = (rows.iloc[place] for place in places)
        if least["high"] >= most["low"]:
            ends = dict.fromkeys(value(row["estimate"], metric) for row in (least, most))
            return f"is {' to '.join(ends)}"

        def end(row: pd.Series) -> str:
            swept = {key: own for key, own in self.levels[row["level"]].items() if key != series}
            return f"{value(row['estimate'], metric)} ({level_text(swept)})"

        first, last = (end(rows.iloc[place]) for place in sorted(places))
        return f"runs from {first} to {last}"

    @property
    def series_key(self) -> str | None:
        """Of two swept settings, the one that is a name, if the other is an amount."""
        keys, swept = list(next(iter(self.levels.values()))), self.levels.values()
        named = [k for k in keys if not all(self.is_amount({k: one.get(k)}) for one in swept)]
        return named[0] if len(keys) == 2 and len(named) == 1 else None

    def is_amount(self, swept: Point) -> bool:
        """Only amounts are joined by a line: between two names there is nothing."""
        part = self._results.part(self.name)
        named = len(swept) != 1 or (part and swept.keys() & set(part.categorical_options))
        return not named and spell(*swept.values()).lstrip("-")[:1].isdigit()

    @staticmethod
    def names(items: Iterable[str]) -> str:
        """As in "a, b and c", each set as code."""
        return names(items)

    def _chosen(self, rows: pd.DataFrame, own: list[str], metric: str, agent: str) -> pd.DataFrame:
        rows = rows[["agent", "level", "metric", *own]]
        declared = [one.name for one in self._results.facts.sources[self.name].metrics]
        if metric and metric not in {*declared, *self._results.find(source=self.name)["metric"]}:
            raise ValueError(unknown("metric", metric, declared).rstrip("."))
        for column, wanted in (("metric", metric), ("agent", agent)):
            rows = rows[rows[column] == wanted] if wanted else rows
        keys = dict.fromkeys(key for swept in self.levels.values() for key in swept)
        swept = [self.levels.get(level, {}) for level in rows["level"]]
        return rows.assign(
            **{key: [one.get(key) for one in swept] for key in keys if key not in rows}
        )
