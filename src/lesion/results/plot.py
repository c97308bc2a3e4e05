"""What an analysis is handed to draw its figure with."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from lesion.experiments.analyses.profile import EFFECT, draw_map
from lesion.results import style
from lesion.results.indexes import FigureEntry
from lesion.results.result import Result
from lesion.results.study import Results
from lesion.stats.contents import named
from lesion.study.conditions import label, spell
from lesion.study.metrics import Metric

_CHARACTERS_PER_PANEL = 34
_PROFILE = "How much its action depends on each thing that it saw so many steps ago."


def draw_analyses(results: Results) -> Iterator[style.Drawn]:
    """Each analysis's own figure, if it has one."""
    for name in results.sources("analysis"):
        analysis = results.analysis(name)
        if figure := analysis.draw_figure(Plot(results, name)):
            file, caption = f"analysis-{name}", analysis.figure_caption()
            entry = FigureEntry(name=file, kind="analysis", analysis=name, caption=caption)
            yield figure.figure, entry  # a panel stands for its figure


def draw_profiles(results: Results) -> Iterator[style.Drawn]:
    """For page one: each agent's profile alone, as a map."""
    for name in named(results.facts.sources, "profile")[:1]:
        if name not in results.sources("analysis"):
            continue
        plot = Plot(results, name)
        for agent, rows in plot.estimates(EFFECT.name).groupby("agent", sort=False):
            figure, (panel,) = style.panels(1, 1, min(2.4, 0.8 + 0.14 * rows["part"].nunique()))
            figure.set_figwidth(0.85 * style.WIDTH)
            draw_map(plot, panel, agent, EFFECT)
            panel.set(title="", xlabel="steps ago")
            entry = FigureEntry(name=f"profile-{agent}", kind="profile", agents=[agent])
            yield figure, entry.model_copy(update={"caption": _PROFILE})


def axis_label(metric: Metric) -> str:
    """The metric's label, with its unit unless the axis shows percent."""
    return metric.label if metric.unit in ("", "%") else f"{metric.label} ({metric.unit})"


class Plot(Result):
    """A result, with helpers that draw it in the report's style. Panels are Matplotlib's Axes."""

    panels = staticmethod(style.panels)
    offsets = staticmethod(style.offsets)
    scale_rate = staticmethod(style.scale_rate)

    def by_metric(self) -> Figure | None:
        """A panel for each metric, along the levels; None if there is a single level."""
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
        evenly in their order; with a line for each value of the setting `series`. Returns the
        agents that had any."""
        rows, runs = self.estimates(metric), self.per_run(metric)
        rows = rows if agents is None else rows[rows["agent"].isin(agents)]
        levels = {
            name: {key: value for key, value in swept.items() if key != series}
            for name, swept in self.levels.items()
            if name in set(rows["level"])
        }
        points = list(dict.fromkeys(map(label, levels.values())))
        places = {name: points.index(label(swept)) for name, swept in levels.items()}
        shown = list(rows["agent"].unique())
        lines = self._lines(panel, rows, shown, series)
        joined = all(map(self.is_amount, levels.values()))
        for (own, look), shift in zip(
            lines, self.offsets(len(lines), 0.06 * len(points)), strict=True
        ):
            if dashed:
                look, shift = replace(look, line="--"), shift + 0.06 * len(points)
            if joined:
                along = own["level"].map(places) + shift
                panel.plot(along, own["estimate"], c=look.colour, ls=look.line)
            for row in own.itertuples():
                values = runs[(runs["agent"] == row.agent) & (runs["level"] == row.level)]["value"]
                style.mark(panel, places[row.level] + shift, row, values.to_numpy(), look, False)
        by_place = {places[name]: swept for name, swept in levels.items()}
        ticks = [", ".join(map(spell, swept.values())) for swept in by_place.values()] or [""]
        panel.set_xticks(range(len(ticks)), ticks)
        if len(ticks) * max(map(len, ticks)) > _CHARACTERS_PER_PANEL:
            angle = 30 if len(ticks) < 10 else 55
            for text in panel.get_xticklabels():
                text.set(rotation=angle, ha="right", rotation_mode="anchor")
        keys = [key for key in next(iter(self.levels.values())) if key != series]
        panel.set(xlabel=", ".join(keys), xlim=(-0.5, len(ticks) - 0.5))
        panel.grid(axis="x", visible=False)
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
        for agent, own in rows.sort_values(along).groupby("agent", sort=False):
            x, colour, line = own[along].astype(float), looks[agent].colour, "--" if dashed else "-"
            face, marker = "white" if dashed else colour, looks[agent].marker * (len(own) < 12)
            marks: dict[str, Any] = {"marker": marker, "ms": 4, "mfc": face, "mew": 0.5}
            panel.plot(x, own["estimate"], c=colour, ls=line, **marks)
            band = panel.fill_between if len(own) > 1 else panel.vlines
            band(
                x, own["low"], own["high"], color=colour, alpha=0.15 if len(own) > 1 else 1, lw=0.6
            )
        if doubling and len(rows):
            panel.set_xscale("symlog", base=2, linthresh=1, linscale=0.5)
            panel.xaxis.set_major_formatter("{x:g}")
            last = panel.dataLim.x1
            ticks = [0, *2 ** np.arange(0, np.log2(max(last, 1)) + 0.01, 1 + (last > 32))]
            panel.set_xticks([tick for tick in ticks if tick >= rows[along].min()])

    def heat_map(self, panel: Axes, table: pd.DataFrame, power: float = 1) -> None:
        """Draws a table with a row for each site. Colours go by the values to that `power`."""
        norm = PowerNorm(power, vmin=0, vmax=table.max(axis=None) or 1)
        every = max(1, -(-table.shape[1] // 7))
        image = panel.imshow(
            table.to_numpy(float), "Purples", norm, aspect="auto", interpolation="none"
        )
        panel.set_xticks(range(0, table.shape[1], every), map(str, table.columns[::every]))
        self.label_sites(panel, table.index)
        panel.grid(visible=False)
        panel.figure.colorbar(image, ax=panel, aspect=10)

    def legend(self, figure: Figure) -> None:
        """Names the agents, as `sweep` marks them."""
        style.add_legend(figure, self._results, list(self.estimates()["agent"]))

    @staticmethod
    def key(figure: Figure, colours: dict[str, str]) -> None:
        """A legend of colours, by their labels."""
        handles = [Patch(color=colour, label=name) for name, colour in colours.items()]
        figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))

    @staticmethod
    def ramp(count: int) -> Any:
        """Colours for so many ordered amounts, from light to dark."""
        return colormaps["viridis"](np.linspace(0.88, 0, count))

    @staticmethod
    def label_sites(panel: Axes, sites: Iterable[str]) -> None:
        """Names the rows 0, 1, … after sites, in a short form."""
        short = [site.removeprefix("embedder.").removesuffix(".resadd_out") for site in sites]
        panel.set_yticks(range(len(short)), short, size=7)

    def _lines(
        self, panel: Axes, rows: pd.DataFrame, agents: list[str], series: str | None
    ) -> list[tuple[pd.DataFrame, style.Look]]:
        """The rows of each line, with its look. A series gets a legend in the panel."""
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
