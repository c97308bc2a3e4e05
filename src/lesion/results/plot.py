"""What an analysis is handed to draw its figure with."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import cycle
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from lesion.results import style
from lesion.results.labels import short_site
from lesion.results.result import Result
from lesion.study.conditions import Point, label, spell
from lesion.study.metrics import Metric

_CHARACTERS_PER_PANEL = 34  # tick labels that are longer in all are slanted
_MOST_MARKERS = 11  # a line of more points gets no markers
_MOST_COLUMN_TICKS = 7


def axis_label(metric: Metric) -> str:
    """Returns the metric's label, with its unit unless the axis shows percent."""
    return metric.label if metric.unit in ("", "%") else f"{metric.label} ({metric.unit})"


class Plot(Result):
    """A result, with helpers that draw it in the report's style. Panels are Matplotlib's Axes."""

    panels = staticmethod(style.panels)
    offsets = staticmethod(style.offsets)
    scale_rate = staticmethod(style.scale_rate)

    def by_metric(self) -> Figure | None:
        """Draws a panel for each metric, along the levels. A single level gets no figure."""
        if len(self.levels) == 1:
            return None
        metrics = self.estimates()["metric"].unique()
        figure, axes = self.panels(len(metrics), 3, 1.75)
        for panel, metric in zip(axes, metrics, strict=True):
            self.sweep(panel, metric)
            panel.set_title(axis_label(self.metric(metric)))
        self.legend(figure)
        return figure

    def sweep(
        self,
        panel: Axes,
        metric: str,
        agents: Sequence[str] | None = None,
        series: str | None = None,
        dashed: bool = False,
    ) -> list[str]:
        """Draws a metric's estimates, intervals and runs along the levels, which are spaced
        evenly. Each value of the setting `series` gets a line. Returns the agents that it drew."""
        rows, runs = self.estimates(metric), self.per_run(metric)
        if agents is not None:
            rows = rows[rows["agent"].isin(agents)]
        levels = {
            name: {key: value for key, value in swept.items() if key != series}
            for name, swept in self.levels.items()
            if name in set(rows["level"])
        }
        points = {label(swept): swept for swept in levels.values()}
        places = {name: list(points).index(label(swept)) for name, swept in levels.items()}
        shown = list(rows["agent"].unique())
        lines = self._lines(panel, rows, shown, series)
        joined = all(map(self.is_amount, levels.values()))
        spread = 0.06 * len(points)
        for (line, look), shift in zip(lines, self.offsets(len(lines), spread), strict=True):
            if dashed:
                look, shift = replace(look, line="--"), shift + spread
            if joined:
                along = line["level"].map(places) + shift
                panel.plot(along, line["estimate"], c=look.colour, ls=look.line)
            for row in line.itertuples():
                values = runs[(runs["agent"] == row.agent) & (runs["level"] == row.level)]["value"]
                style.mark(
                    panel, places[row.level] + shift, row, values.to_numpy(), look, across=False
                )
        self._label_levels(panel, list(points.values()), series)
        if self.metric(metric).is_rate:
            self.scale_rate(panel)
        elif self.metric(metric).unit == "%":
            panel.yaxis.set_major_formatter(PercentFormatter(1))
        return shown

    def line(
        self,
        panel: Axes,
        rows: pd.DataFrame,
        along: str,
        dashed: bool = False,
        doubling: bool = True,
    ) -> None:
        """Draws rows of `estimates` against their column `along`: for each agent a line in a band,
        or a lone point. With `doubling`, the axis is spaced as 0, 1, 2, 4 and 8 are."""
        looks = style.looks(self._results.agents)
        for agent, line in rows.sort_values(along).groupby("agent", sort=False):
            x, look = line[along].astype(float), looks[agent]
            panel.plot(
                x,
                line["estimate"],
                c=look.colour,
                ls="--" if dashed else "-",
                marker=look.marker if len(line) <= _MOST_MARKERS else "",
                ms=4,
                mfc="white" if dashed else look.colour,
                mew=0.5,
            )
            band = panel.fill_between if len(line) > 1 else panel.vlines
            alpha = 0.15 if len(line) > 1 else 1
            band(x, line["low"], line["high"], color=look.colour, alpha=alpha, lw=0.6)
        if doubling and len(rows):
            panel.set_xscale("symlog", base=2, linthresh=1, linscale=0.5)
            panel.xaxis.set_major_formatter("{x:g}")
            last = max(panel.dataLim.x1, 1)
            powers = np.arange(0, np.log2(last) + 0.01, 2 if last > 32 else 1)
            panel.set_xticks([tick for tick in (0, *2**powers) if tick >= rows[along].min()])

    def heat_map(self, panel: Axes, table: pd.DataFrame, power: float = 1) -> None:
        """Draws a table with a row for each site. Colours go by the values to that `power`."""
        norm = PowerNorm(power, vmin=0, vmax=table.max(axis=None) or 1)
        every = max(1, ceil(table.shape[1] / _MOST_COLUMN_TICKS))
        image = panel.imshow(
            table.to_numpy(float), "Purples", norm, aspect="auto", interpolation="none"
        )
        panel.set_xticks(range(0, table.shape[1], every), map(str, table.columns[::every]))
        self.label_sites(panel, table.index)
        panel.grid(visible=False)
        panel.figure.colorbar(image, ax=panel, aspect=10)

    def legend(self, figure: Figure) -> None:
        """Names the agents, as `sweep` marks them."""
        style.add_legend(figure, self._results.agents, list(self.estimates()["agent"]))

    @staticmethod
    def key(figure: Figure, colours: dict[str, str]) -> None:
        """Adds a legend of colours, which are given by their labels."""
        handles = [Patch(color=colour, label=name) for name, colour in colours.items()]
        figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))

    @staticmethod
    def ramp(count: int) -> Any:
        """Returns `count` colours for ordered amounts, from light to dark."""
        return colormaps["viridis"](np.linspace(0.88, 0, count))

    @staticmethod
    def label_sites(panel: Axes, sites: Iterable[str]) -> None:
        """Names the rows 0, 1, … after sites, in a short form."""
        short = [short_site(site) for site in sites]
        panel.set_yticks(range(len(short)), short, size=7)

    def _label_levels(self, panel: Axes, points: list[Point], series: str | None) -> None:
        """Puts the levels' settings on the x axis, slanted if they would not fit."""
        ticks = [", ".join(map(spell, swept.values())) for swept in points] or [""]
        panel.set_xticks(range(len(ticks)), ticks)
        if len(ticks) * max(map(len, ticks)) > _CHARACTERS_PER_PANEL:
            angle = 30 if len(ticks) < 10 else 55
            for text in panel.get_xticklabels():
                text.set(rotation=angle, ha="right", rotation_mode="anchor")
        keys = [key for key in next(iter(self.levels.values())) if key != series]
        panel.set(xlabel=", ".join(keys), xlim=(-0.5, len(ticks) - 0.5))
        panel.grid(axis="x", visible=False)

    def _lines(
        self, panel: Axes, rows: pd.DataFrame, agents: list[str], series: str | None
    ) -> list[tuple[pd.DataFrame, style.Look]]:
        """Returns the rows of each line, with its look. A series gets a legend in the panel."""
        looks = style.looks(self._results.agents)
        if series is None:
            return [(rows[rows["agent"] == agent], looks[agent]) for agent in agents]
        values = rows["level"].map(lambda level: spell(self.levels[level][series]))
        dashes = dict(zip(values.unique(), cycle(style.LINES), strict=False))
        style.name_lines(panel, dashes)
        return [
            (rows[(rows["agent"] == agent) & (values == name)], replace(looks[agent], line=line))
            for agent in agents
            for name, line in dashes.items()
        ]
