"""The conditions that have one level each, as rows of intervals."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from lesion.report.figures import style
from lesion.report.results import Results

_ROWS_PER_FIGURE = 12


def draw(results: Results) -> Iterator[style.Drawn]:
    single = [
        (name, next(iter(levels)))
        for name, levels in results.sources("condition").items()
        if len(levels) == 1
    ]
    for start in range(0, len(single), _ROWS_PER_FIGURE):
        name = f"effects-{start // _ROWS_PER_FIGURE + 1}" if start else "effects"
        figure, metrics = _figure(results, single[start : start + _ROWS_PER_FIGURE])
        yield style.Drawn(name, "effects", figure, {"metrics": metrics})


def _figure(results: Results, conditions: list[tuple[str, str]]) -> tuple[Figure, list[str]]:
    metrics = [results.headline, *["smin"] * (len(results.find(metric="smin")) > 0)]
    height = 0.55 + len(conditions) * (0.14 + 0.065 * len(results.agents))
    figure, axes = style.panels(len(metrics), 2, height, sharey=True)
    looks = style.looks(results.agents)
    for panel, metric in zip(axes, metrics, strict=True):
        for place, (name, level) in enumerate(conditions):
            for agent, shift in zip(looks, style.offsets(len(looks), 0.8), strict=True):
                key = {"agent": agent, "source": name, "level": level, "metric": metric}
                for row in results.find(**key).itertuples():
                    runs = results.find("per_run", **key)["value"].to_numpy()
                    style.mark(panel, place + shift, row, runs, looks[agent], across=True)
            panel.axhspan(
                place - 0.5, place + 0.5, color="#f5f5f5", lw=0, zorder=0, visible=place % 2 == 0
            )
        panel.set_xlabel("success on the worst cue (smin)" if metric == "smin" else metric)
        panel.grid(axis="y", visible=False)
        if metric != "return":
            style.scale_rate(panel, across=True)
    axes[0].axvline(results.floor(), color=style.GUIDE, ls="--", lw=0.8)
    axes[0].set_yticks(range(len(conditions)), [name for name, _ in conditions])
    axes[0].set_ylim(len(conditions) - 0.5, -0.5)
    style.add_legend(figure, results, results.agents)
    return figure, metrics
