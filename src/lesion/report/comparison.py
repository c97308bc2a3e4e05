"""The comparison of agents over tasks and swept settings, as tables and sentences."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from lesion.report import blocks
from lesion.report.blocks import Block
from lesion.results.study import Results
from lesion.results.wording import as_given, code, counted, listing, names, value, with_interval
from lesion.stats.comparison import (
    FEW_RUNS,
    HORIZON,
    IMPROVEMENT,
    IQM,
    NO_SCALE,
    OWED,
    PARTIAL,
    SCORE,
    STATELESS,
    WIPED,
)
from lesion.study import metrics
from lesion.study.comparison import RANDOM, Comparison
from lesion.study.metrics import Metric

SHARE = Metric(OWED, "owed to memory", "%")
_TASKS_PER_TABLE = 4


class Compared:
    """A study's `comparison.csv`."""

    def __init__(self, results: Results) -> None:
        self._results, self._table = results, results.table("comparison")
        self.agents: list[str] = list(self._table["agent"].unique())
        self.tasks: list[str] = list(self.rows(SCORE)["task"].unique())
        self.metric = results.metric(self._table["metric"].iloc[0])
        normalized = (self._table["measure"] == "normalized").any()
        self.scale = Metric(f"normalised {self.metric.label}") if normalized else self.metric
        """That of the aggregates."""

    def rows(self, measure: str, **wanted: str) -> pd.DataFrame:
        return self._results.find("comparison", measure=measure, **wanted)

    def row(self, measure: str, **wanted: str) -> Any:
        """The one that has these values, or None."""
        return next(self.rows(measure, **wanted).itertuples(), None)

    @property
    def leader(self) -> str | None:
        """The agent that is likeliest to improve on the others."""
        chances = self.rows(IMPROVEMENT).groupby("agent", sort=False)["estimate"].mean()
        return chances.idxmax() if len(chances) else None

    def findings(self) -> Iterator[str]:
        """Who leads, and over whom clearly; then what they owe to their memory."""
        if leader := self.leader:
            rivals = self.rows(IMPROVEMENT, agent=leader)
            ahead = list(rivals[rivals["low"] > 0.5]["versus"])
            level = [name for name in rivals["versus"] if name not in ahead]
            over = f"Over {counted(len(self.tasks), 'task')}, " * (len(self.tasks) > 1)
            apart = list(rivals[rivals["note"] == FEW_RUNS]["versus"])
            if ahead:
                rest = f", but not clearly one of {names(level, 'or')}" if level else ""
                text = (
                    f"a run of {code(leader)} is likely to beat one of {names(ahead, 'or')}{rest}."
                )
            elif apart:
                text = (
                    f"every run of {code(leader)} clearly outscores those of {names(apart)}, "
                    "but it takes more runs to say so of new ones."
                )
            else:
                text = f"these runs do not show {code(leader)}, or any agent, to be the best."
            yield over + text if over else text[0].upper() + text[1:]
        yield from self._aggregates()

    def by_task(self, tasks: list[str]) -> Iterator[str]:
        """On each, the highest score, and how much of it is owed to memory."""
        for task in tasks:
            if (rows := self.rows(SCORE, task=task).dropna(subset="estimate")).empty:
                continue
            score = value(rows["estimate"].max(), self.metric)
            best = [r.agent for r in rows.itertuples() if value(r.estimate, self.metric) == score]
            text = f"{names(best)} {'share' if best[1:] else 'has'} the highest mean "
            text += f"{self.metric.label}, {score}"
            if len(best) == 1 and (owed := self.row(OWED, agent=best[0], task=task)).runs:
                text += f", and owes {value(owed.estimate, SHARE)} of its lead to its memory"
            yield f"On {code(task)}, {text}." if task else f"{text}."

    def _aggregates(self) -> Iterator[str]:
        rows = self.rows(IQM)
        if rows["note"].str.contains(NO_SCALE, regex=False).any():
            yield f"Scores are not averaged: {NO_SCALE}"
        for best in rows.dropna(subset="estimate").nlargest(1, "estimate").itertuples():
            text = f"The highest interquartile mean of {self.scale.label} is {code(best.agent)}'s, "
            text += with_interval(best, self.scale)
            wiped, owed = (self.row(measure, agent=best.agent) for measure in (WIPED, OWED))
            if wiped and STATELESS not in owed.note:
                text += f"; wiped at every step, it has {with_interval(wiped, self.scale)}"
            yield f"{text}."
        if left_out := list(rows[rows["note"].str.contains(PARTIAL, regex=False)]["agent"]):
            yield f"That leaves out {names(left_out)}, for lack of a score on some of the tasks."

    def tables(self, settings: Comparison) -> Iterator[Block]:
        """Agents by tasks; a table holds a few of the tasks, and the last their aggregate."""
        averaged = self.rows(IQM)["estimate"].notna().any() and len(self.tasks) > 1
        caption = (
            f"Test {self.metric.label} on each task. Owed to memory is the share of an agent's "
            "lead over the best trivial policy that a wipe at every step takes away; above 100% "
            "it then does worse than that policy. Wipes that are a horizon apart cost half as "
            "much. Neither is given where there is no clear lead."
        )
        caption += f" IQM is the interquartile mean{_scale_text(settings)}." * bool(averaged)
        for start in range(0, len(self.tasks), _TASKS_PER_TABLE):
            tasks = self.tasks[start : start + _TASKS_PER_TABLE]
            last = averaged and tasks[-1] == self.tasks[-1]
            header = ["agent", "", *(task or "the task" for task in tasks), *["IQM"] * bool(last)]
            rows = [row for agent in self.agents for row in self._lines(agent, tasks, last)]
            name = f"comparison-{start // _TASKS_PER_TABLE + 1}" if start else "comparison"
            yield blocks.table(name, caption, header, rows)

    def _lines(self, agent: str, tasks: list[str], averaged: bool) -> Iterator[list[str]]:
        for measure, metric in ((SCORE, self.metric), (OWED, SHARE), (HORIZON, metrics.HORIZON)):
            rows = [self.row(measure, agent=agent, task=task) for task in tasks]
            if measure == SCORE or any(row and row.runs for row in rows):
                cells = [with_interval(row, metric) if row else "" for row in rows]
                if averaged:
                    over = self.row(IQM, agent=agent) if measure == SCORE else None
                    cells.append(with_interval(over, self.scale) if over else "")
                yield [agent * (measure == SCORE), metric.label, *cells]


def _scale_text(settings: Comparison) -> str:
    def ends(low: float | str, high: float) -> str:
        start = "a random policy's score" if low == RANDOM else as_given(float(low), Metric(""))
        return f"from {start} to {as_given(high, Metric(''))}"

    if isinstance(own := settings.normalize, dict):
        spans = listing([f"{ends(*one)} on {code(task)}" for task, one in own.items()])
        return f", on a scale of 0 to 1 that runs {spans}"
    return f", on a scale of 0 to 1 that runs {ends(*own)}" if own else ""
