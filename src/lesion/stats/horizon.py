"""The memory horizon: how seldom the state must be wiped for half of the loss to go.

The whole loss is that of a wipe at every step. The horizon's interval runs from the longest
tested period that clearly loses more than half of it, to the shortest from which all clearly lose
less. So it covers runs and episodes, and the gaps between the tested periods too.
"""

from collections.abc import Iterator

import numpy as np

from lesion.stats.estimate import mean
from lesion.stats.measurements import Measurements, Outcomes
from lesion.stats.rows import EstimateRow
from lesion.stats.summary import estimate_row
from lesion.study.conditions import CONTROL
from lesion.study.metrics import HORIZON


def horizons(data: Measurements) -> Iterator[EstimateRow]:
    """A row for each agent and each condition that resets the state at several periods, from 1."""
    for agent, entries in data.levels.items():
        sweeps: dict[str, dict[int, str]] = {}
        for entry in entries:
            if entry.do == "reset" and list(entry.settings) == ["every"] and entry.swept:
                sweeps.setdefault(entry.name, {})[entry.swept["every"]] = entry.level
        for name, levels in sweeps.items():
            if 1 in levels and data.outcomes((agent, name, levels[1])):
                yield _horizon(data, agent, name, levels)


def _horizon(data: Measurements, agent: str, name: str, levels: dict[int, str]) -> EstimateRow:
    control = data.outcomes((agent, CONTROL, ""))
    assert control is not None
    longest = int(control.values("length").max())  # a period this long wipes nothing
    periods = np.array([*sorted(k for k in levels if k < longest), longest])
    metric = "return" if np.isnan(control.values("success")).all() else "success"

    def loss(period: int) -> np.ndarray:
        return _loss(control, data.outcomes((agent, name, levels.get(period, ""))), metric)

    whole = loss(1)
    if mean(whole).interval()[0] <= 0:
        return {
            **estimate_row((agent, name, ""), HORIZON.name, None),
            "note": "n/a: a wipe at every step has no clear cost.",
        }
    excesses = [mean(loss(period) - whole / 2) for period in periods]
    values, lows, highs = np.array([(one.value, *one.interval()) for one in excesses]).T
    last = np.flatnonzero(values > 0)[-1]
    crossing = np.interp(0, values[[last + 1, last]], np.log(periods[[last + 1, last]]))
    return {
        **estimate_row((agent, name, ""), HORIZON.name, excesses[0]),
        "estimate": float(np.exp(crossing)),
        "low": periods[np.flatnonzero(lows > 0)[-1]],
        "high": periods[np.flatnonzero(highs >= 0)[-1] + 1],
    }


def _loss(control: Outcomes, wiped: Outcomes | None, metric: str) -> np.ndarray:
    """[run, episode]. An episode too short to be wiped loses nothing, and counts."""
    loss = np.zeros_like(control.values(metric))
    if wiped:
        lost = wiped.values(f"control_{metric}") - wiped.values(metric)
        loss[np.isin(control.runs, wiped.runs)] = lost
    return loss
