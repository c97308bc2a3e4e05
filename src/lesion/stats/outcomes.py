"""The episodes of one agent under one level of a condition, as arrays [run, episode]."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


class Outcomes:
    """Holds those rows of `episodes.parquet`. Every run has the same episodes."""

    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows
        self.runs = rows["run"].unique().to_numpy()
        """The runs' seeds."""
        self._paired = rows["paired"].to_numpy().reshape(len(self.runs), -1)
        self.cues: list[str] = sorted(rows["cue"].unique().drop_null().to_pylist())

    @cached_property
    def cue_indices(self) -> np.ndarray:
        """Each episode's place in `cues`, or −1 if it has no cue."""
        places = pc.index_in(self._rows["cue"], pa.array(self.cues, pa.string())).fill_null(-1)
        return places.to_numpy().reshape(self._paired.shape)

    @cached_property
    def cue_hidden(self) -> np.ndarray | None:
        """Whether each control decided with the cue out of sight; None if the task does not say."""
        hidden = self.values("cue_hidden")
        return None if np.isnan(hidden).all() else hidden == 1

    @property
    def unchanged(self) -> bool:
        """Whether there was an edit, and it changed no value in any episode."""
        return bool((self.values("edit_changed") == 0).all())

    def values(self, column: str) -> np.ndarray:
        """Returns a column, with NaN where the task gives no value."""
        return self._rows[column].cast(pa.float64()).to_numpy().reshape(self._paired.shape)

    def matrix(self, column: str, cue: str = "") -> np.ndarray:
        """Returns a column, with NaN also where the edit could not be made, and where the episode
        has another cue than the given one."""
        kept = self._paired
        if cue:
            has_cue = pc.equal(self._rows["cue"], cue).fill_null(False)
            kept = kept & has_cue.to_numpy().reshape(kept.shape)
        return np.where(kept, self.values(column), np.nan)
