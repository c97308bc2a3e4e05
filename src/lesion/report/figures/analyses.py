"""A figure for each analysis: its own kind where it has one, else a panel per metric."""

from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from lesion.report.figures import maze, style
from lesion.report.figures.sweeps import Levels, draw_sweep
from lesion.report.results import Results

# Parts of a whole. Their colours are not among the agents'.
_FAILURES = {
    "right": ("right", "#d9d9d9"),
    "type_1": ("Type I (readout)", "#ddcc77"),
    "type_2": ("Type II (aggregation)", "#882255"),
    "unreached": ("no decision", "#332288"),
}
_SLOTS = {
    "on_cue": ("steps that showed the cue", "#882255"),
    "on_others": ("other steps", "#ddcc77"),
    "on_padding": ("padding", "#bbbbbb"),
}


def draw(results: Results) -> Iterator[style.Drawn]:
    own: dict[str, Callable[[Results, str, Levels], Figure | None]] = {
        "failures": _failures,
        "signature": _signature,
        "attention": _attention,
        "field": maze.field,
        "top-k": maze.top_k,
        "difference": maze.difference,
    }
    for name, levels in results.sources("analysis").items():
        do = results.method(name)
        if figure := own.get(do, _by_metric)(results, name, levels):
            yield style.Drawn(f"analysis-{name}", "analysis", figure, {"analysis": name})


def _by_metric(results: Results, name: str, levels: Levels) -> Figure | None:
    """An analysis with a single level is a row of the report's table instead."""
    if len(levels) == 1:
        return None
    rows = results.find(source=name).dropna(subset="estimate")
    metrics = list(rows["metric"].unique())
    figure, axes = style.panels(len(metrics), 3, 1.75)
    for panel, metric in zip(axes, metrics, strict=True):
        draw_sweep(panel, results, rows[rows["metric"] == metric], levels)
        panel.set_title(metric)
    style.add_legend(figure, results, list(rows["agent"]))
    return figure


def _failures(results: Results, name: str, levels: Levels) -> Figure:
    """A bar for each run and cue."""
    rows = results.find("per_run", source=name, cue=None)
    rows = rows[rows["cue"] != ""] if rows["cue"].any() else rows
    bars = list(dict.fromkeys(zip(rows["agent"], rows["run"], rows["cue"], strict=True)))
    figure, axes = style.panels(len(levels), 3, 0.75 + 0.115 * len(bars), sharey=True)
    for panel, (level, swept) in zip(axes, levels.items(), strict=True):
        shares = rows[rows["level"] == level].set_index(["metric", "agent", "run", "cue"])["value"]
        left = np.zeros(len(bars))
        for metric, (_, colour) in _FAILURES.items():
            widths = np.array([shares.get((metric, *bar), 0) for bar in bars])
            panel.barh(range(len(bars)), widths, left=left, color=colour)
            left += widths
        panel.set(title=f"{swept['checkpoint']} checkpoint", xlabel="share of episodes")
        panel.grid(visible=False)
        style.scale_rate(panel, across=True)
    axes[0].set_yticks(
        range(len(bars)), [f"{agent} {run}, {cue}" for agent, run, cue in bars], size=7
    )
    axes[0].set_ylim(len(bars) - 0.4, -0.6)
    _key(figure, _FAILURES)
    return figure


def _signature(results: Results, name: str, levels: Levels) -> Figure | None:
    """For each solved run, a source's attributed share beside the effect of exchanging it."""
    rows = results.find("per_run", source=name)
    runs = list(dict.fromkeys(rows[rows["metric"] == "share"][["agent", "run"]].itertuples(False)))
    if not runs:
        return None
    values = rows.set_index(["metric", "level", "agent", "run"])["value"]
    sources = {"real": ("real transitions", "#882255"), "padding": ("padding", "#bbbbbb")}
    titles = {
        "share": "attribution: share of Δr",
        "flips": "causation: choices flipped by exchange",
    }
    figure, axes = style.panels(2, 2, 0.55 + 0.24 * len(runs), sharey=True)
    for panel, (metric, title) in zip(axes, titles.items(), strict=True):
        for shift, (source, (_, colour)) in zip((-0.2, 0.2), sources.items(), strict=True):
            widths = [values[metric, f"source={source}", *run] for run in runs]
            bars = panel.barh(np.arange(len(runs)) + shift, widths, 0.38, color=colour)
            panel.bar_label(bars, [f"{round(100 * w)}%" for w in widths], padding=2, size=6.5)
        panel.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        panel.update_datalim([(0, 0), (1, 0)])
        panel.margins(x=0.14)
        panel.set_xlabel(title)
        panel.grid(axis="y", visible=False)
    axes[0].set_yticks(range(len(runs)), [f"{agent} {run}" for agent, run in runs])
    axes[0].set_ylim(len(runs) - 0.5, -0.5)
    _key(figure, sources)
    return figure


def _attention(results: Results, name: str, levels: Levels) -> Figure:
    """The mean over runs, with a line for each run's total."""
    ages = {level: swept["age"] for level, swept in levels.items() if swept["age"] != "all"}
    rows = results.find("per_run", source=name)
    rows = rows.assign(age=rows["level"].map(ages)).dropna(subset="age")
    figure, axes = style.panels(rows["agent"].nunique(), 2, 1.8, sharey=True)
    for panel, (agent, own) in zip(axes, rows.groupby("agent", sort=False), strict=True):
        means = own.pivot_table("value", "age", "metric")
        bottom = np.zeros(len(means))
        for metric, (_, colour) in _SLOTS.items():
            panel.bar(means.index, means[metric], bottom=bottom, color=colour)
            bottom += means[metric].to_numpy()
        panel.plot(own.pivot_table("value", "age", "run", "sum"), color="black", lw=0.4, alpha=0.6)
        panel.set(title=str(agent), xlabel="steps before the decision")
        panel.grid(axis="x", visible=False)
    axes[0].set_ylabel("attention weight")
    _key(figure, _SLOTS)
    return figure


def _key(figure: Figure, parts: dict[str, tuple[str, str]]) -> None:
    handles = [Patch(color=colour, label=label) for label, colour in parts.values()]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))
