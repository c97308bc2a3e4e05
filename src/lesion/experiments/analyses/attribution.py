"""`do: attribution`"""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np

from lesion.agents.memory import SOURCES
from lesion.experiments.abilities import Unavailable
from lesion.experiments.analysis import Analysis, Measure
from lesion.experiments.donors import twin_readings
from lesion.experiments.lab import Lab

__all__ = ["Attribution"]


class Attribution(Analysis):
    """Splits the difference between twins' retrievals at the decision among its sources.

    With Δ that difference, a source's share is ⟨Δ_source, Δ⟩ / ‖Δ‖², averaged over pairs. The
    shares sum to 1, and one may be negative. They say where Δ lies, not what the choice rests on.
    """

    site: Literal["sources"] = "sources"

    metrics: ClassVar[tuple[str, ...]] = ("share",)

    @property
    def needs_cues(self) -> bool:
        return True

    def levels(self) -> list[dict[str, Any]]:
        return [{"source": source} for source in SOURCES]

    def measure(self, lab: Lab) -> Iterator[Measure]:
        own, twin, paired = twin_readings(lab.test, self.site)
        parts = own.values[paired].astype(float) - twin.values[paired]
        whole = parts.sum(axis=1)
        size = np.square(whole).sum(axis=1)
        if not size.any():
            raise Unavailable("twins retrieve the same, so there is no difference to attribute.")
        shares = np.einsum("nsd,nd->sn", parts, whole)[:, size > 0] / size[size > 0]
        for level, values in zip(self.levels(), shares, strict=True):
            yield Measure.mean(level, "share", values)
