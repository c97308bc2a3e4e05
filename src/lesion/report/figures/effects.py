"""The conditions that have one level each, as rows of intervals."""

from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lesion.report.figures import style
from lesion.report.results import Results
from lesion.study.conditions import RATES

Conditions = list[tuple[str, str]]
_ROWS_PER_FIGURE = 12


def draw(results: Results) -> Iterator[style.Drawn]:
    sources = results.sources("condition").items()
    single = [(name, next(iter(levels))) for name, levels in sources if len(levels) == 1]
    for start in range(0, len(single), _ROWS_PER_FIGURE):
        part = single[start : start + _ROWS_PER_FIGURE]
        suffix = f"-{start // _ROWS_PER_FIGURE + 1}" if start else ""
        metrics = [results.headline, *["smin"] * (len(results.find(metric="smin")) > 0)]
        metrics += results.task_metrics[:2]
        figure = _figure(results, part, [(metric, "") for metric in metrics])
        yield style.Drawn(f"effects{suffix}", "effects", figure, {"metrics": metrics})
        cues = results.find(metric="p_correct", cue=None)["cue"].unique()
        if panels := [("p_correct", cue) for cue in cues if cue]:
            yield style.Drawn(f"choices{suffix}", "choices", _figure(results, part, panels), {})


def _figure(results: Results, conditions: Conditions, panels: list[tuple[str, str]]) -> Figure:
    height = 0.55 + len(conditions) * (0.1 + 0.06 * len(results.agents))
    figure, axes = style.panels(len(panels), 4, height, sharey=True)
    for panel, (metric, cue) in zip(axes, panels, strict=True):
        _draw_rows(panel, results, conditions, metric, cue)
        titles = {"smin": "success on the worst cue (smin)", "p_correct": f"P(correct | {cue})"}
        panel.set_xlabel(titles.get(metric, metric))
        panel.grid(axis="y", visible=False)
        if metric in RATES:
            style.scale_rate(panel, across=True)
        if metric in (results.headline, "p_correct"):
            panel.axvline(results.floor(), color=style.GUIDE, ls="--", lw=0.8)
    axes[0].set_yticks(range(len(conditions)), [name for name, _ in conditions])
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
            style.mark(
                panel, place + shifts[row.agent], row, results.runs(row), looks[row.agent], True
            )
