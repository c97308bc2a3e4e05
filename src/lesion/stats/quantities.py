"""Estimates what a claim or a published figure names: a metric, or a difference of metrics.

A `Gap` names one agent's metric, less a rival's if it has `versus`. A `Quantity` is a Gap, less a
second one if it has `minus`.
"""

from lesion.stats.estimate import Estimate, difference
from lesion.stats.horizon import horizon, wipe_periods
from lesion.stats.measurements import Measurements
from lesion.study.claims import Gap, Quantity
from lesion.study.conditions import matches
from lesion.study.metrics import HORIZON

ByLevel = dict[str, Estimate | None]
"""An estimate for each level's label, or None where it was not measured."""


def estimate_quantity(data: Measurements, quantity: Quantity) -> ByLevel:
    """Estimates the quantity at each level that its `where` keeps."""
    estimates = _estimate_gap(data, quantity)
    if quantity.minus is None:
        return estimates
    subtracted = _estimate_gap(data, quantity.minus)
    # A single level is subtracted from every level.
    only = next(iter(subtracted.values())) if len(subtracted) == 1 else None
    return {
        level: _difference(estimate, subtracted.get(level, only))
        for level, estimate in estimates.items()
    }


def _estimate_gap(data: Measurements, gap: Gap) -> ByLevel:
    """Estimates the metric of `gap.agent`, less that of `gap.versus` if there is one."""
    if gap.is_history:
        estimate = data.history(gap.agent)
        return {"": _difference(estimate, data.history(gap.versus)) if gap.versus else estimate}
    if gap.metric == HORIZON.name and wipe_periods(data, gap.agent, gap.source):
        estimate = horizon(data, gap.agent, gap.source)
        if gap.versus:
            estimate = _difference(estimate, horizon(data, gap.versus, gap.source))
        return {"": estimate}
    estimates = {}
    for level in data.levels_of(gap.agent, gap.source):
        key = gap.agent, gap.source, level.level
        if not matches(level.settings, gap.where):
            continue
        if data.is_measured(key) and gap.metric not in data.metrics(*key):
            continue  # an analysis's metrics may each have levels of their own
        if gap.versus:
            rival = gap.versus, gap.source, level.level
            estimates[level.level] = data.difference(key, rival, gap.metric, gap.cue)
        else:
            estimates[level.level] = data.estimate(*key, gap.metric, gap.cue)
    return estimates


def _difference(first: Estimate | None, second: Estimate | None) -> Estimate | None:
    return difference(first, second) if first and second else None
