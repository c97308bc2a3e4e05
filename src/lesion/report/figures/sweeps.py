"""A panel for each swept condition, and for each metric of an analysis."""

from collections.abc import Iterator
from typing import Any

from matplotlib.axes import Axes

from lesion.report.figures import style
from lesion.report.results import Results
from lesion.study.sweeps import spell

Levels = dict[str, dict[str, Any]]
_PANELS_PER_FIGURE = 8
_CHARACTERS_PER_PANEL = 34


def draw(results: Results) -> Iterator[style.Drawn]:
    sweeps = [(n, levels) for n, levels in results.sources("condition").items() if len(levels) > 1]
    for start in range(0, len(sweeps), _PANELS_PER_FIGURE):
        part = sweeps[start : start + _PANELS_PER_FIGURE]
        figure, axes = style.panels(len(part), 2, 1.6, sharey=True)
        shown = []
        for panel, (name, levels) in zip(axes, part, strict=True):
            shown += draw_sweep(panel, results, name, levels, results.headline)
            panel.axhline(results.floor(), color=style.GUIDE, ls="--", lw=0.8)
            panel.set_title(name)
        for panel in axes[::2]:
            panel.set_ylabel(results.headline)
        style.add_legend(figure, results, shown)
        suffix = f"-{start // _PANELS_PER_FIGURE + 1}" if start else ""
        yield style.Drawn(f"sweeps{suffix}", "sweeps", figure, {"metric": results.headline})
    for name, levels in results.sources("analysis").items():
        yield _analysis(results, name, levels)


def _analysis(results: Results, name: str, levels: Levels) -> style.Drawn:
    rows = results.find(source=name).dropna(subset="estimate")
    metrics = list(rows["metric"].unique())
    figure, axes = style.panels(len(metrics), 3, 1.75)
    for panel, metric in zip(axes, metrics, strict=True):
        draw_sweep(panel, results, name, levels, metric)
        panel.set_title(metric)
    style.add_legend(figure, results, list(rows["agent"]))
    return style.Drawn(f"analysis-{name}", "analysis", figure, {"analysis": name})


def draw_sweep(
    panel: Axes, results: Results, source: str, levels: Levels, metric: str
) -> list[str]:
    """Levels are spaced evenly, in the study's order. Returns the agents that it shows."""
    rows = results.find(source=source, metric=metric)
    agents = list(rows["agent"].unique())
    looks, places = style.looks(results.agents), {level: i for i, level in enumerate(levels)}
    for agent, shift in zip(agents, style.offsets(len(agents), 0.05 * len(levels)), strict=True):
        own, look = rows[rows["agent"] == agent], looks[agent]
        if all(map(_is_amount, levels.values())):
            panel.plot(
                own["level"].map(places) + shift, own["estimate"], c=look.colour, ls=look.line
            )
        for row in own.itertuples():
            runs = results.find(
                "per_run", agent=agent, source=source, level=row.level, metric=metric
            )
            style.mark(panel, places[row.level] + shift, row, runs["value"].to_numpy(), look, False)
    ticks = [", ".join(map(spell, swept.values())) for swept in levels.values()]
    crowded = len(ticks) * max(map(len, ticks)) > _CHARACTERS_PER_PANEL
    panel.set_xticks(range(len(ticks)), ticks, rotation=45 if crowded else 0)
    panel.set(xlabel=", ".join(next(iter(levels.values()))), xlim=(-0.5, len(ticks) - 0.5))
    panel.grid(axis="x", visible=False)
    if metric != "return" and rows["low"].min() >= 0 and rows["high"].max() <= 1:
        style.scale_rate(panel)
    return agents


def _is_amount(swept: dict[str, Any]) -> bool:
    """Only amounts are joined by a line: between two names there is nothing."""
    return len(swept) == 1 and spell(*swept.values()).lstrip("-")[:1].isdigit()
