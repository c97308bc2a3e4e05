"""The conditions' figures: rows of intervals for those with one level, and panels for sweeps.

P(correct) is the probability that the agent gives the correct action at its first decision. A floor
is the score of a baseline policy, drawn as a dashed line.
"""

from collections.abc import Collection, Iterator
from textwrap import fill
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lesion.results import style
from lesion.results.indexes import FigureEntry, numbered
from lesion.results.plot import Plot, axis_label
from lesion.results.study import Results
from lesion.study.conditions import CONTROL

_ROWS_PER_FIGURE, _MARKS_PER_FIGURE = 12, 96
_PANELS_PER_FIGURE = 4
_SHORT_LEVEL = 14  # characters; longer labels of levels take a higher panel
_MISLEADING_GAP = 0.25  # between P(correct) and success


class _Sweep(NamedTuple):
    """What one panel shows."""

    condition: str
    variant: str
    metric: str


def draw_effects(results: Results) -> Iterator[style.Drawn]:
    """Yields figures with a row for each condition that has one level: its scores, and P(correct)
    for each cue. A single agent's control alone gets none."""
    conditions = results.experiments("condition").items()
    single = [(name, next(iter(levels))) for name, levels in conditions if len(levels) == 1]
    if len(single) * len(results.agents) <= 1:
        return
    metrics = [results.headline]
    if len(results.find("estimates", metric="smin")):
        metrics.append("smin")
    metrics += results.task_metrics[:2]
    labels = [results.metric(metric).label for metric in metrics]
    cues = results.find(source=CONTROL, metric="p_correct", cue=None)["cue"].unique()
    by_cue = [("p_correct", cue) for cue in cues if cue]
    rows = max(1, min(_ROWS_PER_FIGURE, _MARKS_PER_FIGURE // len(results.agents)))
    for index, start in enumerate(range(0, len(single), rows)):
        shown = dict(single[start : start + rows])
        figure = _rows_figure(results, shown, [(metric, "") for metric in metrics])
        name = numbered("effects", index)
        yield figure, FigureEntry(name=name, kind="effects", metrics=labels, sources=list(shown))
        if by_cue:
            figure, name = _rows_figure(results, shown, by_cue), numbered("choices", index)
            yield figure, FigureEntry(name=name, kind="choices", sources=list(shown))


def _rows_figure(results: Results, levels: dict[str, str], panels: list[tuple[str, str]]) -> Figure:
    """Draws a figure with a row for each condition. `levels` gives each condition's only level.
    Each of the `panels` is a metric and a cue."""
    height = 0.55 + len(levels) * max(0.3, 0.1 + 0.06 * len(results.agents))
    figure, axes = style.panels(len(panels), 4, height, sharey=True)
    for panel, (metric, cue) in zip(axes, panels, strict=True):
        _draw_rows(panel, results, levels, metric, cue)
        panel.set_xlabel(f"P(correct | {cue})" if cue else results.metric(metric).label)
        panel.grid(axis="y", visible=False)
        if results.metric(metric).is_rate:
            style.scale_rate(panel, across=True)
        if metric in (results.headline, "p_correct"):
            for floor in dict.fromkeys(map(results.floor, results.audit.variants)):
                panel.axvline(floor, **style.FLOOR)
    axes[0].set_yticks(range(len(levels)), [fill(results.label(name), 26) for name in levels])
    axes[0].set_ylim(len(levels) - 0.5, -0.5)
    style.add_legend(figure, results.agents, results.agents)
    return figure


def _draw_rows(
    panel: Axes, results: Results, levels: dict[str, str], metric: str, cue: str
) -> None:
    """Draws each agent's estimate of the metric, with its interval, in each condition's row."""
    looks = style.looks(results.agents)
    shifts = dict(zip(looks, style.offsets(len(looks), 0.8), strict=True))
    for place, (name, level) in enumerate(levels.items()):
        if place % 2 == 0:
            panel.axhspan(place - 0.5, place + 0.5, color="#f5f5f5", lw=0, zorder=0)
        for row in results.find(source=name, level=level, metric=metric, cue=cue).itertuples():
            height = place + shifts[row.agent]
            style.mark(panel, height, row, results.runs(row), looks[row.agent], across=True)


def draw_sweeps(results: Results, featured: Collection[str] = ()) -> Iterator[style.Drawn]:
    """Yields figures with a panel for each swept condition, variant and metric. The `featured`
    conditions share no figure with the others."""
    levels = results.experiments("condition")
    swept = [name for name in levels if len(levels[name]) > 1]
    controls = {name: control for name in swept if (control := _companion(results, name))}
    sweeps = [
        _Sweep(name, variant, metric)
        for name in swept
        for variant in results.audit.variants
        if name not in controls.values() and _was_played(results, name, variant)
        for metric in _metrics(results, name)
    ]
    groups = []
    for is_featured in (True, False):
        alike = [sweep for sweep in sweeps if (sweep.condition in featured) == is_featured]
        starts = range(0, len(alike), _PANELS_PER_FIGURE)
        groups += [alike[start : start + _PANELS_PER_FIGURE] for start in starts]
    for index, group in enumerate(groups):
        yield _sweeps_figure(results, group, controls, numbered("sweeps", index))


def _sweeps_figure(
    results: Results, sweeps: list[_Sweep], controls: dict[str, str], name: str
) -> style.Drawn:
    """Draws a panel for each sweep, and returns the figure with its entry for the index. `controls`
    gives, for some conditions, the one to draw dashed in the same panel."""
    levels = results.experiments("condition")
    longest = max(len(level) for sweep in sweeps for level in levels[sweep.condition])
    figure, axes = style.panels(len(sweeps), 2, 1.95 if longest > _SHORT_LEVEL else 1.65)
    agents, drawn, labels = [], [], []
    for panel, (condition, variant, metric) in zip(axes, sweeps, strict=True):
        plot, declared = Plot(results, condition), results.metric(metric, condition)
        agents += plot.sweep(panel, metric, results.agents_under(variant), plot.series_key)
        drawn.append((condition, variant, metric))
        labels.append(declared.label)
        if control := controls.get(condition):
            Plot(results, control).sweep(panel, metric, results.agents_under(variant), dashed=True)
            is_fault = results.facts.experiments[condition].entry.get("do") == "fault"
            lines = ("the agent", "its stand-in") if is_fault else ("the edit", "at random")
            style.name_lines(panel, dict(zip(lines, ("-", "--"), strict=True)))
            drawn.append((control, variant, metric))
        title = ", ".join(filter(None, [results.label(condition), variant]))
        panel.set(title=fill(title, 48), ylabel=axis_label(declared))
        if not declared.plotted:  # an intervention's own metric has no floor
            floors = [results.floor(variant, condition, level) for level in levels[condition]]
            if len(set(floors)) == 1:
                panel.axhline(floors[0], **style.FLOOR)
            elif not plot.series_key:
                panel.plot(floors, **style.FLOOR)
    style.add_legend(figure, results.agents, agents)
    metrics = list(dict.fromkeys(labels))
    return figure, FigureEntry(name=name, kind="sweeps", metrics=metrics, panels=drawn)


def _companion(results: Results, condition: str) -> str | None:
    """Finds the condition that differs from this one only in moving along a random direction, or
    for a fault only in that the stand-in meets it."""
    if Plot(results, condition).series_key:
        return None
    records = results.facts.experiments
    entry = records[condition].entry
    change = {"checkpoint": "stand-in"} if entry.get("do") == "fault" else {"along": "random"}
    wanted = entry | change
    others = (name for name in results.experiments("condition") if name != condition)
    return next((name for name in others if records[name].entry == wanted), None)


def _was_played(results: Results, condition: str, variant: str) -> bool:
    agents = results.find(source=condition).dropna(subset="estimate")["agent"]
    return bool(agents.isin(results.agents_under(variant)).any())


def _metrics(results: Results, condition: str) -> list[str]:
    """Returns the main score, the intervention's plotted metrics, and P(correct) where success
    alone would hide that the agent still chooses rightly."""
    rows = results.find(source=condition).pivot_table("estimate", ["agent", "level"], "metric")
    declared = results.facts.experiments[condition].metrics
    metrics = [results.headline, *(m.name for m in declared if m.plotted and m.name in rows)]
    has_both = {"success", "p_correct"} <= set(rows)
    if has_both and (rows["p_correct"] - rows["success"]).max() > _MISLEADING_GAP:
        metrics.append("p_correct")
    return metrics
