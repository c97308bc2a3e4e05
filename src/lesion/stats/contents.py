"""`profile.csv` and `units.csv`, gathered from the analyses that measure them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lesion.experiments.analyses.profile import EFFECT, GRADIENT
from lesion.experiments.offline.patches import Ranking
from lesion.results.records import Source
from lesion.stats.join import Run

_KEY, _VALUES = ["agent", "analysis", "part", "lag"], ["estimate", "low", "high"]
_GRADIENT = ["gradient", "gradient_low", "gradient_high"]
_PROFILE = ["agent", "part", "lag", *_VALUES, *_GRADIENT, "disagree"]
_PROFILE += ["runs", "episodes", "scope", "analysis"]
_UNITS = ["agent", "run", "site", "unit", "rank", "effect", "part", "analysis"]
_FACTOR = 3


def named(sources: Mapping[str, Source], *parts: str) -> list[str]:
    """The analyses that are made by one of these built-in parts."""
    return [n for n, one in sources.items() if one.kind == "analysis" and one.entry["do"] in parts]


def profile_table(
    analyses: pd.DataFrame, sources: Mapping[str, Source], margin: float
) -> pd.DataFrame:
    """`disagree` names the measure that is clearly above the margin and three times the other."""
    rows = analyses[analyses["analysis"].isin(named(sources, "profile"))]
    effects, gradients = (rows[rows["metric"] == one.name] for one in (EFFECT, GRADIENT))
    if effects.empty:
        return pd.DataFrame(columns=_PROFILE)
    gradients = gradients[_KEY + _VALUES].set_axis(_KEY + _GRADIENT, axis=1)
    table = effects.merge(gradients, "left", _KEY).astype({"lag": int})
    leads = [
        (table[low] > margin) & (table[low] > _FACTOR * table[high])
        for low, high in (("low", "gradient_high"), ("gradient_low", "high"))
    ]
    return table.assign(disagree=np.select(leads, ["swap", "gradient"], ""))[_PROFILE]


def unit_table(
    exhibits: Mapping[Run, Mapping[str, Any]], sources: Mapping[str, Source]
) -> pd.DataFrame:
    """From each run's exhibits. A unit means nothing across runs, so none is averaged."""
    rows = []
    for (agent, run), own in exhibits.items():
        for name in filter(own.__contains__, named(sources, "units", "layers")):
            for one in map(Ranking.model_validate, own[name]["rankings"]):
                ranked = enumerate(zip(one.units, one.effects, strict=True), 1)
                rows += [(agent, run, one.site, u, r, x, one.part, name) for r, (u, x) in ranked]
    return pd.DataFrame(rows, columns=_UNITS)
