"""How an analysis is written: anything measured of a run that is not a fork's outcome."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from lesion.experiments.abilities import Method
from lesion.experiments.lab import Lab
from lesion.parts import find_part
from lesion.study.conditions import Analysis as AnalysisSettings
from lesion.study.fields import blame


@dataclass(frozen=True)
class Measure:
    """One number for one run, with what its interval needs."""

    level: dict[str, Any]
    metric: str
    value: float
    count: float
    """The episodes behind it."""
    spread: float | None = None
    """Their standard deviation, for a mean; None marks a rate."""


class Analysis(Method):
    metrics: ClassVar[tuple[str, ...]]

    def levels(self) -> list[dict[str, Any]]:
        """The points at which it measures; a claim's `where` chooses among them."""
        return [{}]

    @abstractmethod
    def measure(self, lab: Lab) -> Iterator[Measure]: ...


def analysis_class(name: str) -> type[Analysis]:
    return find_part("analysis", "lesion.experiments.analyses", name, Analysis)


def analysis_of(settings: AnalysisSettings) -> Analysis:
    with blame("do"):
        kind = analysis_class(settings.do)
    return kind.parse(settings.part_options(kind))
