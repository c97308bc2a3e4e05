"""`do: profile`: how much each part of each past observation changes the action."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
from pydantic import Field

from lesion import chance
from lesion.agents.base import STATE
from lesion.errors import Unavailable
from lesion.experiments.analysis import Analysis, Exhibit, Measure, Missing, Yielded
from lesion.experiments.lab import Lab
from lesion.experiments.lags import LagSums, effects, gradients
from lesion.experiments.offline.recording import Recorded, first_episodes, stride_for
from lesion.experiments.offline.rerun import Offline
from lesion.experiments.offline.swaps import ALIKE, Swaps
from lesion.study.conditions import Point
from lesion.study.fields import Count
from lesion.study.metrics import Metric
from lesion.tasks.base import Task
from lesion.tasks.parts import OLDER_FRAMES, Part, by_name, remembered_parts
from lesion.tasks.spaces import flat_size

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from lesion.results.plot import Plot
    from lesion.results.result import Result

EFFECT = Metric("effect", "change of action", bounds=(0, None))
GRADIENT = Metric("gradient", "by the gradient", bounds=(0, None))
REMEMBERED = Metric("remembered", "effect over the lags tested", bounds=(0, None))
PEAK_LAG = Metric("peak_lag", "lag of most effect", "steps", (1, None), decimals=1)

_MOST_EPISODES, _MOST_STARTS, _MOST_NUMBERS = 1000, 100_000, 50_000_000
_PLAYS, _FEWEST_STEPS, _FEWEST_SINGLY = 1.4, 24_000, 6000  # the agent's steps to spend on swaps
_GRADIENT_SHARE, _RESAMPLES = 0.25, 200
_MOST_MAPS, _MOST_PANELS = 3, 12


class Profile(Analysis):
    """Swaps one part of one observation for another episode's, and runs the agent on over the
    recorded ones. `effect` is the change of its action `lag` steps later, as a share of the
    distance between two episodes' actions. `gradient` is the same to first order."""

    lags: Annotated[Count, Field(le=1024)] = 128
    """The longest one to measure."""
    site: Literal["state"] = "state"

    metrics = (EFFECT, GRADIENT, REMEMBERED, PEAK_LAG)
    categorical_options = ("part",)

    @property
    def names_read(self) -> tuple[str, ...]:
        return ("parts",)

    def levels(self) -> list[Point]:
        return []

    def levels_on(self, task: Task) -> list[Point]:
        lags: list[Point] = [{}, *({"lag": lag} for lag in range(self.lags + 1))]
        return [{"part": name} | one for name in remembered(task) for one in lags]

    def measure(self, lab: Lab) -> Iterator[Yielded]:
        split, parts = first_episodes(lab.test, _MOST_EPISODES), remembered(lab.task)
        size = lab.test.initial_state.size + flat_size(lab.task.observation_space)
        stride = stride_for(split, lab.test.control, min(_MOST_STARTS, _MOST_NUMBERS / size))
        offline = Offline(Recorded.of(split, STATE, stride))
        older = [
            name for name, one in parts.items() if lab.mode.stacked and not one.is_new(lab.task)
        ]
        yield from (Missing({"part": name}, Unavailable(OLDER_FRAMES)) for name in older)
        parts = {name: part for name, part in parts.items() if name not in older}
        swaps = Swaps.of(offline, list(parts.values()))
        fewest = _FEWEST_SINGLY if split.runner.singly else _FEWEST_STEPS
        budget = max(fewest, _PLAYS * offline.recorded.lengths.sum())
        swapped = effects(offline, swaps, self.lags, budget)
        nudged = gradients(swaps, self.lags, _GRADIENT_SHARE * budget)
        for number, name in enumerate(parts):
            if number not in swapped:
                yield Missing({"part": name}, Unavailable(ALIKE, "unchanged"))
                continue
            yield from _by_lag(swapped[number], name, EFFECT)
            yield from _by_lag(nudged[number], name, GRADIENT) if number in nudged else ()
            yield from _totals(swapped[number], name)
        yield Exhibit({name: swapped[n].shares() for n, name in enumerate(parts) if n in swapped})

    def draw_figure(self, plot: "Plot") -> "Figure | None":
        rows, (figure, _) = plot.estimates(), plot.panels(2, 2, 1)
        agents, parts = rows["agent"].unique()[:_MOST_MAPS], rows["part"].unique()
        shown = [one for one in (EFFECT, GRADIENT) if (rows["metric"] == one.name).any()]
        lines = -(-min(len(parts), _MOST_PANELS) // 4)
        heights = [len(agents) * min(2.4, 0.75 + 0.13 * len(parts)), 0.1 + 1.15 * lines]
        figure.clear()
        figure.set_figheight(sum(heights))
        grid = figure.add_gridspec(2, 1, height_ratios=heights)
        above, below = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
        for agent, row in zip(
            agents, above.subplots(len(agents), len(shown), squeeze=False), strict=True
        ):
            for panel, metric in zip(row, shown, strict=True):
                draw_map(plot, panel, agent, metric)
        panels = below.subplots(lines, min(4, len(parts)), sharey=True, squeeze=False).ravel()
        for panel, part in zip(panels, parts, strict=False):
            for metric in shown:
                own = rows[(rows["part"] == part) & (rows["metric"] == metric.name)]
                bare = own.assign(low=own["estimate"], high=own["estimate"])
                plot.line(panel, bare if metric is GRADIENT else own, "lag", metric is GRADIENT)
            top = max(1.05, 1.1 * plot.estimates(EFFECT.name)["estimate"].max())
            panel.set(title=part, xlabel="lag", ylim=(-0.03, top))
        for panel in panels[len(parts) :]:
            panel.remove()
        panels[0].set_ylabel(EFFECT.label)
        if rows["agent"].nunique() > 1:
            plot.legend(figure)
        return figure

    def figure_finding(self, result: "Result") -> Iterator[str]:
        for agent, rows in (
            result.estimates(EFFECT.name).query("lag > 0").groupby("agent", sort=False)
        ):
            most = rows.loc[rows["estimate"].idxmax()]
            if most["low"] > 0:
                yield (
                    f"Of its past, {most['part']} at lag {most['lag']:g} moves the action of "
                    f"`{agent}` most, by {most['estimate']:.2f}."
                )
            else:
                yield f"No past step clearly moves the action of `{agent}`."

    def figure_caption(self) -> str:
        return (
            "One part of one observation is swapped for another episode's, and the agent runs on "
            f"over the recorded observations. Shown is the change of its action up to {self.lags} "
            "steps later (the lag), where 1 is the distance between two episodes' actions. Bands "
            "are 95% intervals. The gradient (dashed), if there is one, is that of the logits or "
            "the action along the same swap: it shows sensitivity, which need not be use."
        )

    def summary_label(self, level: Point) -> str | None:
        return None if "lag" in level else str(level["part"])


def remembered(task: Task) -> dict[str, Part]:
    """The parts of a profile, by name."""
    return by_name(remembered_parts(task), task)


def _by_lag(sums: LagSums, part: str, metric: Metric) -> Iterator[Measure]:
    for lag in np.flatnonzero(sums.between.any(axis=0)).tolist():
        own = sums.changes[:, lag], sums.between[:, lag], sums.doubt[lag]
        yield Measure.ratio({"part": part, "lag": lag}, metric.name, *own)


def _totals(sums: LagSums, part: str) -> Iterator[Measure]:
    level, past, count = {"part": part}, sums.changes[:, 1:], len(sums.changes)
    doubt = sums.doubt[1:][sums.between[:, 1:].any(axis=0)].max(initial=0)  # at the rarest lag
    yield Measure.ratio(level, REMEMBERED.name, past.sum(axis=1), sums.between[:, 0], doubt)
    if past.any():
        spread = (_resamples(count) @ past).argmax(axis=1).std() * np.sqrt(count)
        yield Measure(level, PEAK_LAG.name, "mean", 1.0 + past.sum(0).argmax(), count, spread)


@cache
def _resamples(count: int) -> np.ndarray:
    """[resample, episode]: how often the bootstrap draws each."""
    return chance.generator("peak").multinomial(count, [1 / count] * count, _RESAMPLES)


def draw_map(plot: "Plot", panel: "Axes", agent: str, metric: Metric) -> None:
    """Part × lag, as far back as there is much to see."""
    rows = plot.estimates(metric.name, agent).astype({"lag": int})
    if rows.empty:
        panel.remove()
        return
    effect = plot.estimates(EFFECT.name, agent).groupby("lag")["estimate"].max()
    last = max([12, *(effect.index[effect > 0.1 * effect.iloc[1:].max()][-1:] + 2)])
    table = rows[rows["lag"] <= last].pivot_table("estimate", "part", "lag", sort=False)
    plot.heat_map(panel, table, power=0.5)
    panel.set(title=f"{agent}: {metric.label}", xlabel="lag")
