"""`do: attention`: which past steps a Transformer attends to at the decision."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

import numpy as np

from lesion.agents.hooks import Hook
from lesion.experiments.analysis import Analysis, Measure
from lesion.experiments.episodes import Activations
from lesion.experiments.lab import Lab
from lesion.experiments.timing import DECISION, CueSteps
from lesion.study.conditions import Point
from lesion.study.metrics import Metric

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lesion.results.plot import Plot
    from lesion.results.result import Result

_COLOURS = {
    Metric.rate("on_cue", "steps that showed the cue"): "#882255",
    Metric.rate("on_others", "other steps"): "#ddcc77",
    Metric.rate("on_padding", "padding"): "#bbbbbb",
}


class Attention(Analysis):
    """Where the retrieval attends at the decision, averaged over heads.

    The weight on steps that showed the cue, on other steps and on padding: in total (`age: all`),
    and for each slot by how many steps back it lies.
    """

    site: Literal["attention"] = "attention"

    metrics = tuple(_COLOURS)

    def levels(self) -> list[Point]:
        return [{"age": "all"}]

    def measure(self, lab: Lab) -> Iterator[Measure]:
        count = len(lab.test.schedule)
        cue, by_kind = CueSteps(count), Activations(count)

        def keep_by_kind(weights: np.ndarray, episodes: np.ndarray, step: int) -> None:
            """Stores the mean over heads of `weights` [row, head, slot] as [row, kind, slot]."""
            window = weights.shape[-1]
            shown = cue.in_window(episodes, step, window)
            empty = np.arange(window) < window - step
            kinds = np.stack(np.broadcast_arrays(shown, ~shown & ~empty, empty), axis=1)
            by_kind.keep(weights.mean(axis=1, keepdims=True) * kinds, episodes, step)

        when = DECISION.firing(lab.test.control.decision)
        lab.test.observe([cue.hook, Hook(self.site, when, keep_by_kind)])
        if not by_kind.found.any():
            return
        for kind, metric in enumerate(_COLOURS):
            weights = by_kind.values[by_kind.found][:, kind]
            yield Measure.mean({"age": "all"}, metric.name, weights.sum(axis=1))
            for age in range(1, weights.shape[1] + 1):
                yield Measure.mean({"age": age}, metric.name, weights[:, -age])

    def summary_label(self, level: Point) -> str | None:
        return "" if level["age"] == "all" else None

    def draw_figure(self, plot: "Plot") -> "Figure":
        rows = plot.per_run().query("age != 'all'").astype({"age": float})
        figure, axes = plot.panels(rows["agent"].nunique(), 2, 1.8, sharey=True)
        for panel, (agent, agent_rows) in zip(axes, rows.groupby("agent", sort=False), strict=True):
            means = agent_rows.pivot_table("value", "age", "metric")
            bottom = np.zeros(len(means))
            for metric, colour in _COLOURS.items():
                panel.bar(means.index, means[metric.name], bottom=bottom, color=colour)
                bottom += means[metric.name].to_numpy()
            totals = agent_rows.pivot_table("value", "age", "run", "sum")
            panel.plot(totals, color="black", lw=0.4, alpha=0.6)
            panel.set(title=str(agent), xlabel="steps before the decision")
            panel.grid(axis="x", visible=False)
        axes[0].set_ylabel("attention weight")
        plot.key(figure, {metric.label: colour for metric, colour in _COLOURS.items()})
        return figure

    def figure_finding(self, result: "Result") -> Iterator[str]:
        totals = (
            result.estimates()
            .query("age == 'all'")
            .pivot_table("estimate", "agent", "metric", sort=False)
        )
        for agent, row in totals.iterrows():
            yield (
                f"At the decision, `{agent}` gives {row['on_cue']:.0%} of its attention to the "
                f"steps that showed the cue, and {row['on_padding']:.0%} to padding."
            )

    def figure_caption(self) -> str:
        return (
            "Where the retrieval attends at the decision, over heads and episodes. Bars are the "
            "mean over runs, and each line is one run."
        )
