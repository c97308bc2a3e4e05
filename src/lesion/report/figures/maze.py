"""The cheese maze's figures: vector fields, top-k probes and activation differences."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from lesion.report.figures import style
from lesion.report.figures.sweeps import Levels, draw_sweep
from lesion.report.results import Results


def field(results: Results, name: str, levels: Levels) -> Figure:
    """The first run's fields, and every run's pull by distance."""
    agent, runs = next(iter(results.exhibits(name).items()))
    seed, maze = next(iter(runs.items()))
    figure, axes = style.panels(8, 4, 1.6)
    blank, *placed = np.array(maze["fields"])
    _arrows(axes[0], maze, blank, None, f"{agent} {seed}: no cheese")
    for column, (place, vectors) in enumerate(zip(maze["places"], placed, strict=True), start=1):
        _arrows(axes[column], maze, vectors, place, f"cheese at {tuple(place)}")
        _arrows(axes[4 + column], maze, (vectors - blank) / 2, place, "difference")
    rows = results.find(source=name, metric="pull")
    draw_sweep(axes[4], results, rows, {k: v for k, v in levels.items() if v["distance"] != "all"})
    axes[4].set(ylabel="pull", title="all runs", ylim=(0, None))
    for label in axes[4].get_xticklabels()[1::2]:
        label.set_visible(False)
    style.add_legend(figure, results, list(rows["agent"]))
    return figure


def top_k(results: Results, name: str, levels: Levels) -> Figure:
    """A row per agent: the score and its two baselines by layer and k, and where it errs."""
    exhibits = results.exhibits(name)
    figure, axes = style.panels(4 * len(exhibits), 4, 1.95)
    for row, (agent, runs) in enumerate(exhibits.items()):
        rows = _with_levels(results.find(source=name, agent=agent), levels)
        metrics = [m for m in rows["metric"].unique() if m != "units"]
        panels = axes[4 * row : 4 * row + 4]
        for panel, metric in zip(panels, metrics, strict=False):
            _by_layer(panel, rows, metric)
        for unused in panels[len(metrics) : 3]:
            unused.set_axis_off()
        first = next(iter(runs.values()))
        errors = np.mean([list(run["errors"].values()) for run in runs.values()], axis=0)
        _heat(panels[3], errors, first["distances"], list(first["errors"]))
        panels[3].set(title=f"error at k = {first['k']}", xlabel="distance to the cheese")
        for panel in panels[1:]:
            panel.tick_params(labelleft=False)
        panels[0].set_ylabel(agent)
    handles, labels = axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), columnspacing=1)
    return figure


def difference(results: Results, name: str, levels: Levels) -> Figure:
    rows = _with_levels(results.find(source=name, metric="difference"), levels)
    figure, axes = style.panels(rows["agent"].nunique(), 2, 2.0)
    for panel, (agent, own) in zip(axes, rows.groupby("agent", sort=False), strict=True):
        table = own.pivot_table("estimate", "site", "cells", sort=False).sort_index(axis=1)
        _heat(panel, table.to_numpy(), list(table.columns), list(table.index), power=0.5)
        panel.set(title=str(agent), xlabel="cells along the diagonal from the cheese")
    return figure


def _with_levels(rows: pd.DataFrame, levels: Levels) -> pd.DataFrame:
    """Each swept setting as a column of its own type, in the order of the levels."""
    settings = pd.DataFrame.from_dict(levels, orient="index").rename_axis("level").reset_index()
    return settings.merge(rows[["agent", "level", "metric", "estimate", "low", "high"]])


def _by_layer(panel: Axes, rows: pd.DataFrame, metric: str) -> None:
    sites, ks = list(rows["site"].unique()), list(rows["k"].unique())
    units = rows[rows["metric"] == "units"].set_index("level")["estimate"]
    colours = colormaps["viridis"](np.linspace(0.88, 0, len(ks)))
    for k, colour, shift in zip(ks, colours, style.offsets(len(ks), 0.6), strict=True):
        own = rows[(rows["metric"] == metric) & (rows["k"] == k)]
        places, capped = own["site"].map(sites.index) + shift, own["level"].map(units) < k
        panel.hlines(places, own["low"], own["high"], colour, lw=0.5, alpha=0.45)
        panel.plot(own["estimate"], places, ".-", color=colour, lw=0.8, ms=4, label=f"k = {k:,}")
        panel.plot(
            own["estimate"][capped], places[capped], "o", ms=3.2, mfc="white", mec=colour, mew=0.7
        )
    panel.set_yticks(range(len(sites)), map(_short, sites), size=7)
    panel.set(title=metric, ylim=(len(sites) - 0.5, -0.5))
    if metric.startswith("r2"):
        panel.set_xlim(-0.25, 1.05)
    else:
        style.scale_rate(panel, across=True)
        panel.set(xlim=(0.3, 1.04), xticks=[0.5, 0.75, 1])


def _heat(
    panel: Axes, values: np.ndarray, columns: list[int], sites: list[str], power: float = 1
) -> None:
    image = panel.imshow(
        values, "Purples", PowerNorm(power, vmin=0), aspect="auto", interpolation="none"
    )
    every = -(-len(columns) // 8)
    panel.set_xticks(range(0, len(columns), every), map(str, columns[::every]))
    panel.set_yticks(range(len(sites)), map(_short, sites), size=7)
    panel.grid(visible=False)
    panel.figure.colorbar(image, ax=panel)


def _arrows(
    panel: Axes, maze: dict[str, Any], vectors: np.ndarray, cheese: Any, title: str
) -> None:
    cells = np.array(maze["cells"])
    panel.imshow(
        np.transpose(maze["walls"]),
        cmap="Greys",
        vmin=0,
        vmax=2,
        origin="lower",
        interpolation="none",
    )
    kept = (cells != cheese).any(axis=1) if cheese else np.ones(len(cells), bool)
    if cheese:
        panel.plot(*cheese, "s", color="#e69f00", ms=60 / len(maze["walls"]))
    arrows: dict[str, Any] = {
        "angles": "xy",
        "scale_units": "xy",
        "scale": 1.15,
        "pivot": "mid",
        "width": 0.014,
    }
    panel.quiver(*cells[kept].T, *vectors[kept].T, **arrows)
    panel.set(title=title, xticks=[], yticks=[])
    panel.spines[:].set_visible(True)


def _short(site: str) -> str:
    return site.removeprefix("embedder.").removesuffix(".resadd_out")
