"""A panel for each swept condition; in a study with variants, one for each of those."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from lesion.report.figures import style
from lesion.report.results import Results
from lesion.study.conditions import RATES
from lesion.study.sweeps import spell

Levels = dict[str, dict[str, Any]]
_PANELS_PER_FIGURE = 8
_CHARACTERS_PER_PANEL = 34


def draw(results: Results) -> Iterator[style.Drawn]:
    swept = {n: levels for n, levels in results.sources("condition").items() if len(levels) > 1}
    everything = [
        (name, variant, metric)
        for name, variant in product(swept, results.audit["variants"])
        for metric in _metrics(results, name)
    ]
    for start in range(0, len(everything), _PANELS_PER_FIGURE):
        part = everything[start : start + _PANELS_PER_FIGURE]
        figure, axes = style.panels(len(part), 2, 1.6 if len(part) > 4 else 2.0)
        shown = []
        for panel, (name, variant, metric) in zip(axes, part, strict=True):
            rows = results.find(source=name, metric=metric)
            rows = rows[[agent.partition(".")[2] == variant for agent in rows["agent"]]]
            shown += list(rows["agent"])
            draw_sweep(panel, results, rows, swept[name])
            panel.set(title=f"{name}, {variant}" if variant else name, ylabel=metric)
            if metric != "at_target":
                panel.axhline(results.floor(), color=style.GUIDE, ls="--", lw=0.8)
        style.add_legend(figure, results, shown)
        suffix = f"-{start // _PANELS_PER_FIGURE + 1}" if start else ""
        metrics = list(dict.fromkeys(metric for *_, metric in part))
        yield style.Drawn(f"sweeps{suffix}", "sweeps", figure, {"metrics": metrics})


def _metrics(results: Results, condition: str) -> list[str]:
    """The headline; and where success would mislead, what the agent chose or where it went."""
    rows = results.find(source=condition).pivot_table("estimate", ["agent", "level"], "metric")
    more = ["at_target"] if "at_target" in rows else []
    if {"success", "p_correct"} <= set(rows) and (rows["p_correct"] - rows["success"]).max() > 0.25:
        more.append("p_correct")
    return [results.headline, *more]


def draw_sweep(panel: Axes, results: Results, rows: pd.DataFrame, levels: Levels) -> None:
    """`rows` are estimates of one metric. Levels are spaced evenly, in the study's order."""
    agents = list(rows["agent"].unique())
    looks, places = style.looks(results.agents), {level: i for i, level in enumerate(levels)}
    for agent, shift in zip(agents, style.offsets(len(agents), 0.06 * len(levels)), strict=True):
        own, look = rows[rows["agent"] == agent], looks[agent]
        if all(map(_is_amount, levels.values())):
            panel.plot(
                own["level"].map(places) + shift, own["estimate"], c=look.colour, ls=look.line
            )
        for row in own.itertuples():
            style.mark(panel, places[row.level] + shift, row, results.runs(row), look, False)
    ticks = [", ".join(map(spell, swept.values())) for swept in levels.values()]
    crowded = len(ticks) * max(map(len, ticks)) > _CHARACTERS_PER_PANEL
    slant: dict[str, Any] = {
        "rotation": 30 if len(ticks) < 10 else 55,
        "ha": "right",
        "rotation_mode": "anchor",
    }
    panel.set_xticks(range(len(ticks)), ticks, **(slant if crowded else {}))
    panel.set(xlabel=", ".join(next(iter(levels.values()))), xlim=(-0.5, len(ticks) - 0.5))
    panel.grid(axis="x", visible=False)
    if rows["metric"].isin(RATES).all():
        style.scale_rate(panel)


def _is_amount(swept: dict[str, Any]) -> bool:
    """Only amounts are joined by a line: between two names there is nothing."""
    named = len(swept) != 1 or swept.keys() & {"key", "channel", "slice"}
    return not named and spell(*swept.values()).lstrip("-")[:1].isdigit()
