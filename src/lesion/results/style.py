"""What all figures share: size, colours, marks, and files that are the same bytes each time."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import offset_copy

from lesion.results.indexes import FigureEntry
from lesion.results.study import Results

WIDTH = 6.5  # inches: the report's text width
GUIDE = "#888888"
# Okabe and Ito's palette. The usual agents keep their colours from study to study.
_USUAL = {
    "none": ("#555555", "s"),
    "history": ("#e69f00", "^"),
    "gru": ("#0072b2", "o"),
    "lstm": ("#009e73", "D"),
    "transformer": ("#d55e00", "v"),
}
Drawn = tuple[Figure, FigureEntry]
_SPARE = [("#cc79a7", "P"), ("#56b4e9", "X"), ("#000000", "*")]
_DOTS = {False: (2.6, 0), True: (0, -2.6)}  # points from an interval to the dots of its runs
_LEGEND_CHARACTERS = 40  # what a figure of one panel has room for
FLOOR: Any = {"color": GUIDE, "ls": "--", "lw": 0.8}
LINES = ["-", "--", ":", "-."]
SETTINGS: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "text.parse_math": False,  # users' names stay text
    "svg.hashsalt": "lesion",
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Look:
    """How one agent is drawn."""

    colour: str
    marker: str
    line: str

    @property
    def face(self) -> str:
        return self.colour if self.line == "-" else "white"


def looks(agents: list[str]) -> dict[str, Look]:
    """A colour and a marker per agent; its variants differ in their lines."""
    bases = list(dict.fromkeys(agent.partition(".")[0] for agent in agents))
    variants = list(dict.fromkeys(agent.partition(".")[2] for agent in agents))
    spare = cycle([*_SPARE, *(look for name, look in _USUAL.items() if name not in bases)])
    marks = {base: _USUAL.get(base) or next(spare) for base in bases}
    lines = dict(zip(variants, cycle(LINES), strict=False))
    return {a: Look(*marks[a.partition(".")[0]], lines[a.partition(".")[2]]) for a in agents}


def panels(count: int, per_row: int, height: float, **sharing: Any) -> tuple[Figure, list[Axes]]:
    """A figure of the text's width with `count` panels, each `height` inches high."""
    columns = min(count, per_row)
    rows = -(-count // columns)
    width = WIDTH if count > 1 else 0.62 * WIDTH
    figure = Figure(figsize=(width, height * rows + 0.25), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def add_legend(figure: Figure, results: Results, agents: list[str]) -> None:
    """Names these agents above the figure, if the study has several."""
    if len(results.agents) == 1:
        return
    style = looks(results.agents)
    handles = [
        Line2D(
            [],
            [],
            color=look.colour,
            marker=look.marker,
            ls=look.line,
            ms=4,
            mfc=look.face,
            label=agent,
        )
        for agent, look in style.items()
        if agent in agents
    ]
    columns = min(len(handles), 5 if max(map(len, agents)) < 12 else 3)
    if columns * max(map(len, agents)) > _LEGEND_CHARACTERS:
        figure.set_figwidth(WIDTH)
    figure.legend(handles=handles, loc="outside upper center", ncols=columns)


def name_lines(panel: Axes, lines: dict[str, str]) -> None:
    """A legend in the panel, of line styles by their labels."""
    handles = [
        Line2D(
            [],
            [],
            c="black",
            ls=line,
            marker="o",
            ms=3,
            mfc=Look("black", "", line).face,
            label=name,
        )
        for name, line in lines.items()
    ]
    box: Any = {"frameon": True, "edgecolor": "none", "framealpha": 0.85}
    panel.legend(handles=handles, fontsize=6.5, labelspacing=0.1, handlelength=2.6, **box)


def mark(axes: Axes, place: float, row: Any, runs: np.ndarray, look: Look, across: bool) -> None:
    """An estimate with its interval and a dot per run; `across` lays it on its side."""

    def plot(places: Any, values: Any, **style: Any) -> None:
        axes.plot(*((values, places) if across else (places, values)), color=look.colour, **style)

    plot([place] * 2, [row.low, row.high], lw=1)
    plot([place], [row.estimate], marker=look.marker, ms=3.8, mfc=look.face, ls="")
    beside = offset_copy(axes.transData, axes.get_figure(root=True), *_DOTS[across], "points")
    plot([place] * len(runs), runs, marker=".", ms=3.4, mew=0, ls="", alpha=0.7, transform=beside)
    axes.update_datalim([(run, place) if across else (place, run) for run in runs])


def scale_rate(axes: Axes, across: bool = False) -> None:
    """Runs the y axis, or with `across` the x axis, from 0 to 100%."""
    (axes.set_xlim if across else axes.set_ylim)(-0.04, 1.04)
    (axes.xaxis if across else axes.yaxis).set_major_formatter(PercentFormatter(1, decimals=0))


def offsets(count: int, span: float) -> np.ndarray:
    """Small shifts that keep agents with equal values from hiding one another."""
    return (np.arange(count) - (count - 1) / 2) * span / max(count, 2)


def save(figure: Figure, stem: Path) -> None:
    """Writes it as `stem.svg` and `stem.pdf`, with no date in them."""
    figure.get_layout_engine().execute(figure)  # type: ignore[union-attr]
    figure.set_layout_engine(None)  # laid out once, for both files
    figure.savefig(f"{stem}.svg", metadata={"Date": None})
    figure.savefig(f"{stem}.pdf", metadata={"CreationDate": None})


def use_style(fonts: Iterable[Path] = ()) -> None:
    """From the defaults, so that a user's matplotlibrc cannot change the bytes."""
    mpl.rcdefaults()
    mpl.rcParams.update(SETTINGS)
    for font in fonts:
        font_manager.fontManager.addfont(font)
        family = font_manager.FontProperties(fname=font).get_name()
        mpl.rcParams["font.family"] = [*mpl.rcParams["font.family"], family]
    warnings.filterwarnings("ignore", "Glyph .* missing")  # the PDF's step says it once
