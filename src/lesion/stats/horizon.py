"""The memory horizon: the period at which wipes cost half of what a wipe at every step does.

Its interval runs from the longest period that clearly costs more, to the shortest from which all
clearly cost less. So it covers runs, episodes, and the gaps between the tested periods.
"""

from dataclasses import dataclass, replace

import numpy as np

from lesion.stats.estimate import Estimate, mean
from lesion.stats.intervals import Interval

NO_COST = "a wipe at every step has no clear cost."


@dataclass(frozen=True)
class _Pooled(Estimate):
    """Its value is of all runs together, and `sampling` is its whole interval."""

    offset: float = 0.0
    """From the mean of the runs' own values."""

    @property
    def value(self) -> float:
        return super().value + self.offset

    @property
    def sampling_is_whole(self) -> bool:
        return True

    def transformed(self, scale: float = 1.0, shift: float = 0.0) -> Estimate:
        return replace(super().transformed(scale, shift), offset=self.offset * scale)  # type: ignore[call-arg]


def horizon(periods: np.ndarray, losses: np.ndarray, seeds: tuple[int, ...]) -> Estimate | None:
    """From `losses` [period, run, episode]. The first period is 1, and the last wipes nothing."""
    if mean(losses[0]).interval()[0] <= 0:
        return None
    excesses = [mean(loss - losses[0] / 2) for loss in losses]
    value = _crossing(periods, np.array([one.value for one in excesses]))
    by_run = np.column_stack([one.per_run for one in excesses])
    per_run = np.array([_crossing(periods, own) for own in by_run])

    def sampling(alpha: float) -> Interval:
        lows, highs = np.array([one.interval(alpha) for one in excesses]).T
        low = periods[lows > 0].max(initial=1)
        high = periods[min(np.flatnonzero(highs >= 0)[-1] + 1, len(periods) - 1)]
        return value - low, high - value

    offset, episodes = value - float(per_run.mean()), excesses[0].episodes
    return _Pooled(per_run, episodes, sampling, seeds=seeds, offset=offset)


def _crossing(periods: np.ndarray, excesses: np.ndarray) -> float:
    if excesses[0] <= 0:  # a run that needs no memory
        return 1.0
    last = np.flatnonzero(excesses > 0)[-1]
    return float(
        np.exp(np.interp(0, excesses[[last + 1, last]], np.log(periods[[last + 1, last]])))
    )
