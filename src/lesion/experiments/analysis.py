"""The base class of analyses, and the records that they yield. An analysis is anything measured of
a run that is not a fork's outcome."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from lesion.errors import Unavailable
from lesion.experiments.abilities import Method
from lesion.experiments.lab import Lab
from lesion.methods.estimators import ratio_of_sums
from lesion.study.conditions import Point
from lesion.study.fields import ONE_OR_MORE
from lesion.study.registry import Registry
from lesion.tasks.base import Task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lesion.results.plot import Plot
    from lesion.results.result import Result

MARKS = "Bars are 95% intervals, and each small dot is a run."  # the default caption of a figure


@dataclass(frozen=True)
class Measure:
    """One number for one run, with what its interval needs."""

    level: Point
    metric: str
    kind: Literal["rate", "mean", "run"]
    """A share of episodes, a mean over them, or a fact about the whole run (1 or 0)."""
    value: float
    count: float
    """The number of episodes behind it."""
    spread: float = 0.0
    """Their standard deviation, for a mean."""
    cue: str = ""
    """The cue, if only that cue's episodes were measured."""

    def __post_init__(self) -> None:
        is_fraction = self.kind == "run" and self.value not in (0, 1)
        is_no_share = self.kind == "rate" and abs(self.value - 0.5) > 0.5 + 1e-6
        if is_fraction or is_no_share:
            raise ValueError(
                f"{self.metric} is {self.value:g}, but Measure.rate and Measure.of_run count what "
                "is true. For amounts, or a list of one amount of the run, use Measure.mean"
            )

    @classmethod
    def rate(cls, level: Point, metric: str, hits: ArrayLike, cue: str = "") -> Self:
        """The share of `hits` [episode] that are true."""
        hits = np.asarray(hits)
        return cls(level, metric, "rate", float(hits.mean()), len(hits), cue=cue)

    @classmethod
    def mean(cls, level: Point, metric: str, values: ArrayLike) -> Self:
        """The mean of `values` [episode]; of truth values, their rate."""
        values = np.asarray(values)
        if values.dtype == bool:
            return cls.rate(level, metric, values)
        return cls(level, metric, "mean", float(values.mean()), len(values), float(values.std()))

    @classmethod
    def ratio(
        cls, level: Point, metric: str, above: np.ndarray, below: np.ndarray, doubt: float = 0
    ) -> Self:
        """Σ `above` / Σ `below`, each [episode], with the delta method's variance. `doubt` is a
        further standard error of the upper sum."""
        value, spread = ratio_of_sums(above, below, doubt)
        return cls(level, metric, "mean", value, len(above), spread)

    @classmethod
    def of_run(cls, level: Point, metric: str, holds: bool) -> Self:
        """A yes or no about the run. The report counts the runs in which it holds."""
        return cls(level, metric, "run", float(holds), 0)


@dataclass(frozen=True)
class Exhibit:
    """One run's data for the analysis's figure; it gets no interval."""

    data: dict[str, Any]


@dataclass(frozen=True)
class Missing:
    """Why one level of an analysis is n/a, while others are measured."""

    level: Point
    reason: Unavailable


Yielded = Measure | Exhibit | Missing


class Analysis(Method):
    """Measures something of each run. A subclass declares its options as fields and its
    `metrics`, implements `measure`, and may draw its own figure."""

    def levels(self) -> list[Point]:
        """Returns the points at which it measures; a claim's `where` chooses among them.

        It may measure at further ones, which only a run can tell.
        """
        return [{}]

    def levels_on(self, task: Task) -> list[Point]:
        """Returns the levels that a claim can name on this task. By default they are `levels`."""
        return self.levels()

    @abstractmethod
    def measure(self, lab: Lab) -> Iterator[Yielded]:
        """Yields one run's Measure for each level and metric, and an Exhibit for the figure."""

    def draw_figure(self, plot: "Plot") -> "Figure | None":
        """Draws all runs' results. By default each metric gets a panel, along the levels;
        an analysis with a single level gets rows in a table instead."""
        return plot.by_metric()

    def figure_caption(self) -> str:
        """Says what the figure shows. A name in `backticks` is set as code."""
        return MARKS

    def figure_finding(self, result: "Result") -> Iterable[str]:
        """Returns the sentences above the figure. By default they are its `state_findings`, or else
        the extremes of its first metric."""
        findings = self.state_findings(result)
        sentences = [findings] if isinstance(findings, str) else list(findings)
        if sentences:
            return sentences
        metrics = result.estimates()["metric"]
        return (
            [] if metrics.empty else [f"The {result.spans(metrics.iloc[0]).removeprefix('the ')}."]
        )

    def summary_label(self, level: Point) -> str | None:
        """Returns the level's name in the report's table of totals, or None to leave it out."""
        return None


class LayerAnalysis(Analysis):
    """An analysis of several sites side by side."""

    sites: Annotated[list[str], Field(min_length=1), ONE_OR_MORE]

    @property
    def used_sites(self) -> dict[str, str]:
        return dict.fromkeys(self.sites, "sites")


ANALYSES = Registry[Analysis]("analysis", "do", Analysis)
