"""The memory horizon: the period at which wipes cost half of what a wipe at every step does.

A wipe resets the agent's state. The horizon's interval runs from the longest period that clearly
costs more, to the shortest from which all clearly cost less. So it covers runs, episodes, and the
gaps between the tested periods.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lesion.stats.estimate import Estimate, mean
from lesion.stats.intervals import Interval
from lesion.stats.measurements import Measurements
from lesion.study.conditions import CONTROL

NO_COST = "a wipe at every step has no clear cost."


@dataclass(frozen=True)
class _Pooled(Estimate):
    """An estimate whose value is of all runs together, and not the mean of the runs' values."""

    offset: float = 0.0
    """The pooled value minus the mean of the runs' values."""

    @property
    def value(self) -> float:
        return super().value + self.offset

    @property
    def sampling_covers_runs(self) -> bool:
        return True

    def transformed(self, scale: float = 1.0, shift: float = 0.0) -> Estimate:
        return replace(super().transformed(scale, shift), offset=self.offset * scale)  # type: ignore[call-arg]


def wipe_periods(data: Measurements, agent: str, condition: str) -> dict[int, str]:
    """Returns each level's label by its period, if the condition does nothing but reset the state
    at several periods, starting from 1. Any other condition has no horizon, and gives none."""
    labels = {
        level.swept["every"]: level.level
        for level in data.levels_of(agent, condition)
        if level.do == "reset" and list(level.settings) == list(level.swept) == ["every"]
    }
    return labels if (agent, condition, labels.get(1)) in data.played else {}


def horizons(data: Measurements, agent: str) -> Iterator[tuple[str, Estimate | None]]:
    """Yields each condition that can have a horizon, with the agent's horizon under it."""
    for condition in dict.fromkeys(level.name for level in data.levels[agent]):
        if wipe_periods(data, agent, condition):
            yield condition, horizon(data, agent, condition)


def horizon(data: Measurements, agent: str, condition: str) -> Estimate | None:
    """Estimates the horizon; None if the condition has none, or wipes have no clear cost."""
    labels, control = wipe_periods(data, agent, condition), data.outcomes((agent, CONTROL, ""))
    if not (labels and control):
        return None
    longest = int(control.values("length").max())  # a period this long wipes nothing
    periods = [*sorted(period for period in labels if period < longest), longest]
    metric = "return" if np.isnan(control.values("success")).all() else "success"
    # An episode too short to be wiped counts as a loss of 0.
    losses = np.zeros((len(periods), *control.values(metric).shape))
    for loss, period in zip(losses, periods, strict=True):
        if wiped := data.outcomes((agent, condition, labels.get(period, ""))):
            lost = wiped.values(f"control_{metric}") - wiped.values(metric)
            loss[np.isin(control.runs, wiped.runs)] = lost
    return _half_cost_period(np.array(periods), losses, tuple(control.runs.tolist()))


def _half_cost_period(
    periods: np.ndarray, losses: np.ndarray, seeds: tuple[int, ...]
) -> Estimate | None:
    """Estimates the period at which the excess, the loss minus half the loss at period 1, is 0.

    `losses` is [period, run, episode]. The first period is 1, and the last wipes nothing.
    """
    if mean(losses[0]).interval()[0] <= 0:
        return None
    excesses = [mean(loss - losses[0] / 2) for loss in losses]
    value = _crossing(periods, np.array([excess.value for excess in excesses]))
    by_run = np.column_stack([excess.per_run for excess in excesses])
    per_run = np.array([_crossing(periods, of_run) for of_run in by_run])

    def half_widths(alpha: float) -> Interval:
        lows, highs = np.array([excess.interval(alpha) for excess in excesses]).T
        low = periods[lows > 0].max(initial=1)
        high = periods[min(np.flatnonzero(highs >= 0)[-1] + 1, len(periods) - 1)]
        return value - low, high - value

    offset = value - float(per_run.mean())
    return _Pooled(per_run, excesses[0].episodes, half_widths, seeds=seeds, offset=offset)


def _crossing(periods: np.ndarray, excesses: np.ndarray) -> float:
    """Interpolates, on a log scale, the last period at which the excess falls through 0."""
    if excesses[0] <= 0:  # a run that needs no memory
        return 1.0
    last = np.flatnonzero(excesses > 0)[-1]
    around = [last + 1, last]
    return float(np.exp(np.interp(0, excesses[around], np.log(periods[around]))))
