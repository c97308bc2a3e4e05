"""How an analysis is written: anything measured of a run that is not a fork's outcome."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from lesion.experiments.abilities import Method
from lesion.experiments.lab import Lab
from lesion.study.family import Family
from lesion.study.fields import ONE_OR_MORE


@dataclass(frozen=True)
class Measure:
    """One number for one run, with what its interval needs."""

    level: dict[str, Any]
    metric: str
    kind: Literal["rate", "mean", "run"]
    """A share of episodes, a mean over them, or a fact about the whole run (1 or 0)."""
    value: float
    count: float
    """The episodes behind it."""
    spread: float = 0.0
    """Their standard deviation, for a mean."""
    cue: str = ""
    """Set where it is of one cue's episodes only."""

    @classmethod
    def rate(cls, level: dict[str, Any], metric: str, hits: np.ndarray, cue: str = "") -> Self:
        return cls(level, metric, "rate", float(hits.mean()), len(hits), cue=cue)

    @classmethod
    def mean(cls, level: dict[str, Any], metric: str, values: np.ndarray) -> Self:
        return cls(level, metric, "mean", float(values.mean()), len(values), float(values.std()))

    @classmethod
    def of_run(cls, level: dict[str, Any], metric: str, holds: bool) -> Self:
        return cls(level, metric, "run", float(holds), 0)


@dataclass(frozen=True)
class Exhibit:
    """One run's data for the analysis's figure; it gets no interval."""

    data: dict[str, Any]


class Analysis(Method):
    metrics: ClassVar[tuple[str, ...]]

    def levels(self) -> list[dict[str, Any]]:
        """The points at which it measures; a claim's `where` chooses among them.

        It may measure at further ones, which only a run can tell.
        """
        return [{}]

    @abstractmethod
    def measure(self, lab: Lab) -> Iterator[Measure | Exhibit]: ...


class LayerAnalysis(Analysis):
    """An analysis of several sites side by side."""

    sites: Annotated[list[str], Field(min_length=1), ONE_OR_MORE]

    @property
    def used_sites(self) -> dict[str, str]:
        return dict.fromkeys(self.sites, "sites")


ANALYSES = Family[Analysis]("analysis", "do", "lesion.experiments.analyses", Analysis)
