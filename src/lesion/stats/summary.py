"""The tables of estimates: one row per agent, level and metric, and the same run by run."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
import pandas as pd

from lesion.stats.estimate import Estimate, mean
from lesion.stats.measurements import Key, Measurements, Outcomes, swept_column
from lesion.stats.rows import EstimateRow, RunRow, describe
from lesion.study.conditions import CONTROL, spell
from lesion.study.metrics import HORIZON, P_CORRECT, SMIN, SUCCESS

_MOST_CUES = 8
_NUMBERS = ["metric", "estimate", "low", "high", "runs", "episodes"]


def summarise(
    data: Measurements, kind: str, test_size: int, further: Iterable[EstimateRow] = ()
) -> tuple[pd.DataFrame, list[RunRow]]:
    """The table of all conditions, or of all analyses, and its values run by run."""
    rows: list[EstimateRow] = []
    per_run: list[RunRow] = []
    swept: list[dict[str, str]] = []
    for agent, entries in data.levels.items():
        for entry in (entry for entry in entries if entry.kind == kind):
            key = agent, entry.name, entry.level
            if entry.unavailable:
                rows.append({**estimate_row(key, "n/a", None), "note": f"n/a: {entry.unavailable}"})
            for metric in () if entry.unavailable else data.metrics(*key):
                if estimate := data.estimate(*key, metric):
                    rows.append(row := estimate_row(key, metric, estimate))
                    counted = kind == "condition" and metric != SMIN.name
                    row["missing"] = test_size - row["episodes"] if counted else None
                    per_run += _runs(row, estimate)
            values = {swept_column(name): spell(value) for name, value in entry.swept.items()}
            swept += [values] * (len(rows) - len(swept))
    names = dict.fromkeys(name for values in swept for name in values)
    columns = ["agent", "source", *_NUMBERS, *names, "level", "missing", "scope", "note"]
    whole = [*({**row, **values} for row, values in zip(rows, swept, strict=True)), *further]
    return pd.DataFrame(whole, columns=columns).rename(columns={"source": kind}), per_run


def summarise_by_cue(data: Measurements) -> tuple[pd.DataFrame, list[RunRow]]:
    """Choices and analyses for each cue apart, unless the cue has too many values."""
    rows: list[EstimateRow] = []
    per_run: list[RunRow] = []
    for agent, entries in data.levels.items():
        for entry in (entry for entry in entries if not entry.unavailable):
            key = agent, entry.name, entry.level
            cues, is_condition = data.cues(*key), entry.kind == "condition"
            metrics = [SUCCESS.name, P_CORRECT.name] if is_condition else data.metrics(*key)
            for cue, metric in product(cues if len(cues) <= _MOST_CUES else [], metrics):
                if estimate := data.estimate(*key, metric, cue):
                    rows.append({**estimate_row(key, metric, estimate), "cue": cue})
                    per_run += _runs(rows[-1], estimate)
    columns = ["agent", "source", "level", "cue", *_NUMBERS, "scope"]
    return pd.DataFrame(rows, columns=columns), per_run


def estimate_row(key: Key, metric: str, estimate: Estimate | None) -> EstimateRow:
    """The row of one metric at one level."""
    agent, source, level = key
    return EstimateRow(agent=agent, source=source, level=level, metric=metric, **describe(estimate))


def _runs(row: EstimateRow, estimate: Estimate) -> Iterator[RunRow]:
    agent, source, level, metric = row["agent"], row["source"], row["level"], row["metric"]
    for run, value in zip(estimate.seeds, estimate.per_run, strict=True):
        cue = row.get("cue", "")
        yield RunRow(
            agent=agent, source=source, level=level, cue=cue, metric=metric, run=run, value=value
        )


def horizons(data: Measurements) -> Iterator[EstimateRow]:
    """A row for each agent and each condition that resets the state at several periods, from 1.

    The horizon is the period at which wipes cost half of what a wipe at every step does. Its
    interval runs from the longest period that clearly costs more, to the shortest from which all
    clearly cost less. So it covers runs, episodes, and the gaps between the tested periods.
    """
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
        note = "n/a: a wipe at every step has no clear cost."
        return {**estimate_row((agent, name, ""), HORIZON.name, None), "note": note}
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
