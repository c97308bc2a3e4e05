"""The figure of the score beside the use of memory, at each checkpoint."""

from collections.abc import Iterator
from textwrap import fill
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from lesion.results.indexes import FigureEntry, numbered
from lesion.results.study import Results
from lesion.results.style import FLOOR, Drawn, Look, add_legend, looks, panels, scale_rate
from lesion.results.wording import plain, with_detail
from lesion.study.conditions import CONTROL

_EDITS_PER_FIGURE, _PER_ROW, _TITLE_CHARACTERS = 8, 3, 34


def draw_over_training(results: Results) -> Iterator[Drawn]:
    """Yields figures with a panel for the score, and one for what each condition's level costs."""
    means = results.table("over_training_means")
    if means.empty:
        return
    edits = list(losses(means, results.headline).groupby(["condition", "level"], sort=False).groups)
    for index, start in enumerate(range(0, max(1, len(edits)), _EDITS_PER_FIGURE)):
        shown = edits[start : start + _EDITS_PER_FIGURE]
        yield _figure(results, shown, numbered("over-training", index))


def losses(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Returns the rows of the metric's change under a condition, with their signs turned."""
    rows = table[table["metric"] == f"{metric}_change"]
    return rows.assign(estimate=-rows["estimate"], low=-rows["high"], high=-rows["low"])


def _figure(results: Results, edits: list[tuple[str, str]], name: str) -> Drawn:
    metric = results.metric(results.headline)
    tables = [results.table(table) for table in ("over_training_means", "over_training")]
    figure, (score, *others) = panels(1 + len(edits), _PER_ROW, 1.9, sharex=True)
    is_score = f"condition == '{CONTROL}' and metric == '{metric.name}'"
    _draw_agents(score, results, *(table.query(is_score) for table in tables))
    score.set(title="untouched", ylabel=metric.label)
    score.axhline(results.floor(results.variants[0]), **FLOOR)
    if metric.is_rate:
        scale_rate(score)
    for panel, (condition, level) in zip(others, edits, strict=True):
        lost = (losses(table, metric.name) for table in tables)
        rows = (t[(t["condition"] == condition) & (t["level"] == level)] for t in lost)
        _draw_agents(panel, results, *rows)
        title = f"with {plain(with_detail(results.label(condition), level))}"
        panel.set(title=fill(title, _TITLE_CHARACTERS), ylabel=f"{metric.label} lost")
        panel.axhline(0, **FLOOR)
        if metric.is_rate:
            panel.set_ylim(max(-0.5, min(-0.04, panel.get_ylim()[0])), 1.04)
            panel.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    agents = list(tables[0]["agent"].unique())
    add_legend(figure, results.agents, agents)
    shown = [(condition, level, metric.name) for condition, level in edits]
    return figure, FigureEntry(
        name=name, kind="over-training", metrics=[metric.name], agents=agents, panels=shown
    )


def _draw_agents(panel: Axes, results: Results, means: pd.DataFrame, runs: pd.DataFrame) -> None:
    styles = looks(results.agents)
    for agent, rows in means.groupby("agent", sort=False):
        _draw_agent(panel, rows, runs[runs["agent"] == agent], styles[agent])
    panel.set_xlabel("training steps")
    panel.xaxis.set(major_formatter=EngFormatter(sep=""), major_locator=MaxNLocator(4))
    panel.tick_params(labelbottom=True)


def _draw_agent(panel: Axes, means: pd.DataFrame, runs: pd.DataFrame, look: Look) -> None:
    """Draws the mean over runs with its interval as a band, and each run as a thin line."""
    band = means["step"], means["low"], means["high"]
    panel.fill_between(*band, color=look.colour, alpha=0.13, lw=0)
    for _, run in runs.groupby("run"):
        panel.plot(run["step"], run["estimate"], color=look.colour, lw=0.4, alpha=0.6)
    marks: Any = {"marker": look.marker, "ms": 2.5, "mfc": look.face}
    panel.plot(means["step"], means["estimate"], color=look.colour, ls=look.line, **marks)
