"""`profile.csv` and `units.csv`, which are gathered from the analyses that measure them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lesion.experiments.analyses.profile import EFFECT, GRADIENT
from lesion.experiments.offline.patches import Ranking
from lesion.results.records import ExperimentRecord
from lesion.results.study import Results
from lesion.results.wording import code, listing
from lesion.stats.join import Run

_KEY = ["agent", "analysis", "part", "lag"]
_EFFECT = ["estimate", "low", "high"]
_GRADIENT = ["gradient", "gradient_low", "gradient_high"]
_PROFILE_COLUMNS = [
    *("agent", "part", "lag", *_EFFECT, *_GRADIENT, "disagree"),
    *("runs", "episodes", "scope", "analysis"),
]
_UNIT_COLUMNS = ["agent", "run", "site", "unit", "rank", "effect", "part", "analysis"]
_FACTOR = 3  # by which a swap's effect and the gradient's must differ to disagree
_MOST_LAGS_NAMED = 4
Experiments = Mapping[str, ExperimentRecord]


def profile_table(analyses: pd.DataFrame, experiments: Experiments, margin: float) -> pd.DataFrame:
    """Sets the swaps' effect beside the gradient's, for each agent, part and lag. The column
    `disagree` names the one that is clearly above the margin and three times the other."""
    rows = analyses[analyses["analysis"].isin(_analyses_by(experiments, "profile"))]
    effects = rows[rows["metric"] == EFFECT.name]
    if effects.empty:
        return pd.DataFrame(columns=_PROFILE_COLUMNS)
    gradients = rows[rows["metric"] == GRADIENT.name][_KEY + _EFFECT]
    gradients = gradients.set_axis(_KEY + _GRADIENT, axis=1)
    table = effects.merge(gradients, "left", _KEY).astype({"lag": int})

    def clearly_larger(low: str, others_high: str) -> pd.Series:
        return (table[low] > margin) & (table[low] > _FACTOR * table[others_high])

    larger = [clearly_larger("low", "gradient_high"), clearly_larger("gradient_low", "high")]
    return table.assign(disagree=np.select(larger, ["swap", "gradient"], ""))[_PROFILE_COLUMNS]


def disagreements(results: Results) -> Iterator[str]:
    """Yields a sentence on the column `disagree`, for each agent that has gradients."""
    table = results.table("profile").dropna(subset="gradient")
    for agent, rows in table.groupby("agent", sort=False):
        clauses = []
        if missed := _describe_parts_and_lags(rows[rows["disagree"] == "swap"]):
            clauses.append(f"misses the effect of {missed}")
        if overstated := _describe_parts_and_lags(rows[rows["disagree"] == "gradient"]):
            clauses.append(f"overstates {'that' if missed else 'the effect'} of {overstated}")
        subject = f"For {code(agent)} the gradient"
        if clauses:
            yield f"{subject} {'; it '.join(clauses)}, by a factor of {_FACTOR} or more."
        else:
            yield f"{subject} and the swaps nowhere clearly differ threefold."


def unit_table(exhibits: Mapping[Run, Mapping[str, Any]], experiments: Experiments) -> pd.DataFrame:
    """Lists each run's ranking of units. A unit means nothing across runs, so none is averaged."""
    rows = []
    for (agent, run), by_analysis in exhibits.items():
        for name in _analyses_by(experiments, "units", "layers"):
            rankings = by_analysis[name]["rankings"] if name in by_analysis else []
            for ranking in map(Ranking.model_validate, rankings):
                ranked = zip(ranking.units, ranking.effects, strict=True)
                for rank, (unit, effect) in enumerate(ranked, 1):
                    rows.append((agent, run, ranking.site, unit, rank, effect, ranking.part, name))
    return pd.DataFrame(rows, columns=_UNIT_COLUMNS)


def _analyses_by(experiments: Experiments, *built_in: str) -> list[str]:
    """Returns the names of the analyses whose `do` is one of `built_in`."""
    return [
        name
        for name, record in experiments.items()
        if record.kind == "analysis" and record.entry["do"] in built_in
    ]


def _describe_parts_and_lags(rows: pd.DataFrame) -> str:
    """Returns a text like "a at lags 1 and 2 and b at lag 3", or "" for no rows."""
    texts = []
    for part, column in rows.groupby("part", sort=False)["lag"]:
        lags = [str(lag) for lag in column]
        if len(lags) > _MOST_LAGS_NAMED:
            texts.append(f"{code(part)} at {len(lags)} lags from {lags[0]} to {lags[-1]}")
        else:
            texts.append(f"{code(part)} at {'lags' if len(lags) > 1 else 'lag'} {listing(lags)}")
    return listing(texts) if texts else ""
