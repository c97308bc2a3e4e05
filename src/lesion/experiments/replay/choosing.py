"""Which episode a replay shows. Whatever is left open goes to the clearest case."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lesion.errors import LesionError, unknown
from lesion.provenance.tables import Groups, Key


@dataclass(frozen=True)
class Request:
    agent: str | None = None
    condition: str | None = None
    level: str | None = None
    run: int | None = None
    episode: int | None = None


def choose(episodes: Groups, levels: list[Key], request: Request) -> dict[str, Any]:
    """A row of episodes.parquet: of the level with the largest harm, in its first run, the
    first episode that the condition spoils."""
    keys = pd.DataFrame(levels, columns=["agent", "condition", "level"])
    for key in keys.columns:
        keys = _narrowed(keys, key, getattr(request, key))

    def harmed(key: Key, columns: list[str] | None = None) -> pd.DataFrame:
        rows = episodes.read(key, columns).to_pandas()
        score = "return" if rows["success"].isna().all() else "success"
        return rows.assign(harm=rows[f"control_{score}"].astype(float) - rows[score].astype(float))

    def harm(key: Key) -> float:
        rows = harmed(key, ["run", "success", "return", "control_success", "control_return"])
        own = rows if request.run is None else rows[rows["run"] == request.run]
        return float(np.nan_to_num(own["harm"].mean(), nan=-np.inf))

    rows = _narrowed(harmed(max(map(tuple, keys.to_numpy()), key=harm)), "run", request.run)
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
