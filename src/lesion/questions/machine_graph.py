"""Draws a machine: a graph of its states, beside what leads to each and what the agent does."""

from textwrap import shorten

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from lesion.results import style
from lesion.results.witnesses import Machine

_NODE_POINTS = 20
_ROW_INCHES = 0.42
_MOST_CAUSES, _LINE_CHARACTERS = 3, 88
_COLOUR = "#0072b2"


def draw_machine(machine: Machine) -> Figure:
    """Returns the figure: the graph on the left, and a row for each state on the right."""
    height = max(1.6, _ROW_INCHES * machine.size)
    figure = Figure(figsize=(style.WIDTH, height), layout="constrained")
    graph, rows = figure.subplots(1, 2, width_ratios=[1, 2])
    _draw_graph(graph, machine)
    rows.set(xlim=(0, 1), ylim=(machine.size + 0.5, 0.5))
    for number, state in enumerate(machine.states, 1):
        _draw_node(rows, (0.03, number), str(number))
        lines = [_leading_to(machine, number), f"then {state.does}"]
        text = "\n".join(shorten(line, _LINE_CHARACTERS, placeholder=" …") for line in lines)
        rows.text(0.09, number, text, va="center", size=7.5, linespacing=1.4)
    for panel in (graph, rows):
        panel.set_axis_off()
    return figure


def _draw_graph(panel: Axes, machine: Machine) -> None:
    """Draws the start and the states on a circle, the start on its left."""
    angles = np.pi - 2 * np.pi * np.arange(machine.size + 1) / (machine.size + 1)
    places = list(zip(np.cos(angles), np.sin(angles), strict=True))
    most = max((move.count for move in machine.moves), default=1)
    for move in machine.moves:
        arrow = FancyArrowPatch(
            places[move.start],
            places[move.end],
            arrowstyle="-|>",
            connectionstyle="arc3,rad=0.12",
            mutation_scale=9,
            shrinkA=_NODE_POINTS * 0.65,
            shrinkB=_NODE_POINTS * 0.55,
            linewidth=0.4 + 1.2 * move.count / most,
            color="#444444",
        )
        panel.add_patch(arrow)
    panel.text(*places[0], "start", ha="center", va="center", size=7.5)
    for number, place in enumerate(places[1:], 1):
        _draw_node(panel, place, str(number))
    panel.set(xlim=(-1.3, 1.3), ylim=(-1.3, 1.3))


def _draw_node(panel: Axes, place: tuple[float, float], name: str) -> None:
    panel.plot(*place, "o", ms=_NODE_POINTS, mfc="white", mec=_COLOUR, mew=1.2, clip_on=False)
    panel.text(*place, name, ha="center", va="center", weight="bold", color=_COLOUR)


def _leading_to(machine: Machine, state: int) -> str:
    """Says how the state is most often entered. Moves with the same cause are said together."""
    starts_by_cause: dict[str, list[str]] = {}
    for move in sorted(machine.moves, key=lambda move: -move.count):
        if move.end == state:
            starts_by_cause.setdefault(move.cause, []).append(str(move.start or "the start"))
    ways = []
    for cause, starts in list(starts_by_cause.items())[:_MOST_CAUSES]:
        when = {"": "", "always": ", always"}.get(cause, f" on {cause}")
        ways.append(f"from {' or '.join(starts)}{when}")
    return "; ".join(ways)
