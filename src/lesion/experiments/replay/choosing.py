"""Which episode a replay shows. Whatever is left open goes to the clearest case."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from lesion.errors import LesionError, unknown


@dataclass(frozen=True)
class Request:
    agent: str | None = None
    condition: str | None = None
    level: str | None = None
    run: int | None = None
    episode: int | None = None


def choose(episodes: pd.DataFrame, request: Request) -> dict[str, Any]:
    """A row of episodes.parquet: of the level with the largest harm, in its first run, the
    first episode that the condition spoils."""
    rows = episodes
    for key in ("agent", "condition", "level", "run"):
        rows = _narrowed(rows, key, getattr(request, key))
    score = "return" if rows["success"].isna().all() else "success"
    rows = rows.assign(harm=rows[f"control_{score}"].astype(float) - rows[score].astype(float))
    keys = ["agent", "condition", "level"]
    worst = rows.groupby(keys, sort=False, observed=True)["harm"].mean().idxmax()
    rows = rows[(rows[keys] == list(worst)).all(axis=1)]
    rows = rows[rows["run"] == rows["run"].iloc[0]]
    if request.episode is None:
        return rows.loc[(2 * (rows["harm"] > 0) + rows["paired"]).idxmax()].to_dict()
    if request.episode not in rows["episode"].to_numpy():
        first, last = rows["episode"].min(), rows["episode"].max()
        raise LesionError(
            f"unknown episode {request.episode}. The test seeds are {first} to {last}."
        )
    return rows[rows["episode"] == request.episode].iloc[0].to_dict()


def _narrowed(rows: pd.DataFrame, key: str, wanted: str | int | None) -> pd.DataFrame:
    if wanted is None:
        return rows
    valid = list(rows[key].unique())
    if key == "level":  # `sigma=1` may be given as `1`
        wanted = next((one for one in valid if one.partition("=")[2] == wanted), wanted)
    if wanted not in valid:
        scope = "" if key == "agent" else " for this agent" if key == "condition" else " here"
        raise LesionError(unknown(f"{key}{scope}:" if scope else key, wanted, filter(str, valid)))
    return rows[rows[key] == wanted]
