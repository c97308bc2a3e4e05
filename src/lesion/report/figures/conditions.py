"""The conditions' figures: rows of intervals for those with one level, and panels for sweeps."""

from collections.abc import Collection, Iterator
from itertools import product
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lesion.results import style
from lesion.results.indexes import FigureEntry
from lesion.results.plot import Plot, axis_label
from lesion.results.study import Results

Conditions = list[tuple[str, str]]
_ROWS_PER_FIGURE, _MARKS_PER_FIGURE = 12, 96
_PANELS_PER_FIGURE, _SHORT_LEVEL = 4, 14


def draw_effects(results: Results) -> Iterator[style.Drawn]:
    """A row for each unswept condition: its scores, and P(correct) for each cue."""
    sources = results.sources("condition").items()
    single = [(name, next(iter(levels))) for name, levels in sources if len(levels) == 1]
    rows = max(1, min(_ROWS_PER_FIGURE, _MARKS_PER_FIGURE // len(results.agents)))
    for start in range(0, len(single) * (len(single) * len(results.agents) > 1), rows):
        part = single[start : start + rows]
        names = [name for name, _ in part]
        suffix = f"-{start // rows + 1}" if start else ""
        has_smin = len(results.find("estimates", metric="smin")) > 0
        metrics = [results.headline, *["smin"] * has_smin, *results.task_metrics[:2]]
        labels = [results.metric(metric).label for metric in metrics]
        figure = _figure(results, part, [(metric, "") for metric in metrics])
        yield (
            figure,
            FigureEntry(name=f"effects{suffix}", kind="effects", metrics=labels, sources=names),
        )
        cues = results.find(source="control", metric="p_correct", cue=None)["cue"].unique()
        if panels := [("p_correct", cue) for cue in cues if cue]:
            figure = _figure(results, part, panels)
            yield figure, FigureEntry(name=f"choices{suffix}", kind="choices", sources=names)


def _figure(results: Results, conditions: Conditions, panels: list[tuple[str, str]]) -> Figure:
    height = 0.55 + len(conditions) * max(0.3, 0.1 + 0.06 * len(results.agents))
    figure, axes = style.panels(len(panels), 4, height, sharey=True)
    for panel, (metric, cue) in zip(axes, panels, strict=True):
        _draw_rows(panel, results, conditions, metric, cue)
        panel.set_xlabel(f"P(correct | {cue})" if cue else results.metric(metric).label)
        panel.grid(axis="y", visible=False)
        if results.metric(metric).is_rate:
            style.scale_rate(panel, across=True)
        if metric in (results.headline, "p_correct"):
            for floor in dict.fromkeys(map(results.floor, results.audit.variants)):
                panel.axvline(floor, **style.FLOOR)
    axes[0].set_yticks(
        range(len(conditions)), [fill(results.label(name), 26) for name, _ in conditions]
    )
    axes[0].set_ylim(len(conditions) - 0.5, -0.5)
    style.add_legend(figure, results, results.agents)
    return figure


def _draw_rows(
    panel: Axes, results: Results, conditions: Conditions, metric: str, cue: str
) -> None:
    looks = style.looks(results.agents)
    for place, (name, level) in enumerate(conditions):
        if place % 2 == 0:
            panel.axhspan(place - 0.5, place + 0.5, color="#f5f5f5", lw=0, zorder=0)
        shifts = dict(zip(looks, style.offsets(len(looks), 0.8), strict=True))
        for row in results.find(source=name, level=level, metric=metric, cue=cue).itertuples():
            height, look = place + shifts[row.agent], looks[row.agent]
            style.mark(panel, height, row, results.runs(row), look, across=True)


def draw_sweeps(results: Results, featured: Collection[str] = ()) -> Iterator[style.Drawn]:
    """A panel for each swept condition, variant and metric, which also holds its random control.
    The `featured` ones stay together."""
    swept = {n: levels for n, levels in results.sources("condition").items() if len(levels) > 1}
    controls = {
        name: own
        for name in swept
        if not Plot(results, name).series_key and (own := results.random_control(name))
    }
    everything = [
        (name, variant, metric)
        for name, variant in product(swept, results.audit.variants)
        if name not in controls.values()
        and results.find(source=name)
        .dropna(subset="estimate")["agent"]
        .isin(results.agents_under(variant))
        .any()
        for metric in _metrics(results, name)
    ]
    groups = ([one for one in everything if (one[0] in featured) == own] for own in (True, False))
    size = _PANELS_PER_FIGURE
    parts = [own[start : start + size] for own in groups for start in range(0, len(own), size)]
    for number, part in enumerate(parts, 1):
        worded = any(len(level) > _SHORT_LEVEL for name, _, _ in part for level in swept[name])
        figure, axes = style.panels(len(part), 2, 1.95 if worded else 1.65)
        shown, panels = [], []
        for panel, (name, variant, metric) in zip(axes, part, strict=True):
            plot = Plot(results, name)
            shown += plot.sweep(panel, metric, results.agents_under(variant), plot.series_key)
            panels.append((name, variant, metric))
            if control := controls.get(name):
                Plot(results, control).sweep(
                    panel, metric, results.agents_under(variant), dashed=True
                )
                style.name_lines(panel, {"the edit": "-", "at random": "--"})
                panels.append((control, variant, metric))
            declared = results.metric(metric, name)
            title = ", ".join(filter(None, [results.label(name), variant]))
            panel.set(title=fill(title, 48), ylabel=axis_label(declared))
            if not declared.plotted:
                floors = [results.floor(variant, name, level) for level in swept[name]]
                if len(set(floors)) == 1:
                    panel.axhline(floors[0], **style.FLOOR)
                elif not plot.series_key:
                    panel.plot(floors, **style.FLOOR)
        style.add_legend(figure, results, shown)
        metrics = list(
            dict.fromkeys(results.metric(metric, name).label for name, _, metric in part)
        )
        name = f"sweeps-{number}" if number > 1 else "sweeps"
        yield figure, FigureEntry(name=name, kind="sweeps", metrics=metrics, panels=panels)


def _metrics(results: Results, condition: str) -> list[str]:
    """The headline; and where success would mislead, what the agent chose or where it went."""
    rows = results.find(source=condition).pivot_table("estimate", ["agent", "level"], "metric")
    declared = results.facts.sources[condition].metrics
    more = [metric.name for metric in declared if metric.plotted and metric.name in rows]
    if {"success", "p_correct"} <= set(rows) and (rows["p_correct"] - rows["success"]).max() > 0.25:
        more.append("p_correct")
    return [results.headline, *more]
