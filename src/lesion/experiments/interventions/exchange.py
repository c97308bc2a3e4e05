"""`do: exchange`"""

from typing import Literal

import numpy as np

from lesion.agents.memory import SOURCES
from lesion.experiments.donors import DonorKind
from lesion.experiments.intervention import Trial
from lesion.experiments.interventions.patch import Patch
from lesion.rollout.hooks import Visit

__all__ = ["Exchange"]


class Exchange(Patch):
    """Takes one source of the retrieval from a donor, then rescales to the old norm.

    Any effect is then one of direction, not of size.
    """

    source: Literal["real", "padding"]
    donor: DonorKind = "twin"
    site: Literal["sources"] = "sources"

    def edit(self, trial: Trial) -> Visit:
        from_donor, chosen = super().edit(trial), SOURCES.index(self.source)

        def visit(sources: np.ndarray, episodes: np.ndarray, step: int) -> np.ndarray:
            mixed = sources.astype(float)
            mixed[:, chosen] = np.asarray(from_donor(sources, episodes, step))[:, chosen]
            old, new = (np.linalg.norm(parts.sum(axis=1), axis=1) for parts in (sources, mixed))
            scale = np.divide(old, new, out=np.zeros_like(new), where=new > 0)
            return mixed * scale[:, None, None]

        return visit
