"""`do: difference`: how far each site lies from that of another episode."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from lesion.experiments.analysis import LayerAnalysis, Measure
from lesion.experiments.donors import Donors
from lesion.experiments.lab import Lab
from lesion.experiments.timing import Timing
from lesion.study.conditions import Moments, Point
from lesion.study.metrics import Metric

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lesion.results.plot import Plot
    from lesion.results.result import Result


class ActivationDifference(LayerAnalysis):
    """‖a − b‖ / √size at each site, for pairs of inputs a and b that a subclass chooses."""

    metrics: ClassVar[tuple[Metric | str, ...]] = (Metric("difference", bounds=(0, None)),)
    axis: ClassVar[tuple[str, str]]
    """The key of its levels besides `site`, and that key's label in the figure."""

    @staticmethod
    def size(differences: np.ndarray) -> np.ndarray:
        """Returns the root mean square [pair] of `differences` [pair, …]."""
        return np.sqrt(np.square(differences.reshape(len(differences), -1)).mean(axis=1))

    def draw_figure(self, plot: "Plot") -> "Figure":
        rows = plot.estimates("difference")
        key, label = self.axis
        figure, axes = plot.panels(rows["agent"].nunique(), 2, 2.0)
        for panel, (agent, agent_rows) in zip(axes, rows.groupby("agent", sort=False), strict=True):
            table = agent_rows.pivot_table("estimate", "site", key, sort=False)
            plot.heat_map(panel, table[self._in_order(list(table))], power=0.5)
            panel.set(title=str(agent), xlabel=label)
        return figure

    def figure_finding(self, result: "Result") -> Iterator[str]:
        for agent, rows in result.estimates("difference").groupby("agent", sort=False):
            most, key = rows.loc[rows["estimate"].idxmax()], self.axis[0]
            place = f"{most['site']} ({key} {most[key]})"
            yield f"In `{agent}` the mean difference is largest at {place}."

    @staticmethod
    def _in_order(values: list[int | str]) -> list[int | str]:
        """Sorts numbers, but leaves a list with any name in it as it is."""
        return values if any(isinstance(value, str) for value in values) else sorted(values)


class Difference(ActivationDifference):
    """‖own − donor's‖ / √size at each site and moment: how far the episodes set the site apart."""

    at: Moments = ["0%", "25%", "50%", "75%", "100%"]
    donor: Literal["twin", "same", "other", "any"] = "any"
    """With `twin`, the difference is the cue's alone."""

    axis = ("at", "moment of the episode")

    @property
    def needs_cues(self) -> bool:  # type: ignore[override]
        return self.donor != "any"

    def levels(self) -> list[Point]:
        return [{"site": site, "at": at} for site in self.sites for at in dict.fromkeys(self.at)]

    def measure(self, lab: Lab) -> Iterator[Measure]:
        for level in self.levels():
            site, timing = level["site"], Timing(at=level["at"])
            (reading,) = lab.test.read(site, [timing])
            donors = Donors(lab.test, self.donor, site, timing)
            episodes = np.flatnonzero(reading.found & donors.usable)
            if len(episodes):
                values = reading.values[episodes].astype(float)
                donor_values = donors.playback()(values, episodes, 0)
                yield Measure.mean(level, "difference", self.size(values - donor_values))

    def figure_caption(self) -> str:
        return (
            f"How far each site lies from that of a donor episode ({self.donor}), as "
            "‖own − donor's‖ / √size; the mean over runs, on a square-root scale."
        )
