"""A project's results in one small table, and how two such tables differ."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from lesion.results.csv_files import read_csv
from lesion.study.model import RESERVED_PREFIX

# By table, the columns that name a row.
NAMING = {
    "verdicts": ["agent", "question"],
    "reliance": ["agent", "condition", "level"],
    "variables": ["agent", "variable", "site", "question"],
    "claims": ["claim"],
    "estimates": ["agent", "condition", "level", "metric"],
    "analyses": ["agent", "analysis", "level", "metric"],
}
LATER = {"variables"}
"""The tables that results of format 1 may lack."""
KEY = ["study", "table", "row"]
_VALUES = ["verdict", "estimate", "low", "high", "standing"]
_TEXTS = ["verdict", "standing"]
_OPPOSITE = [{"yes", "no"}, {"supported", "contradicted"}]


def summary(studies: Mapping[str, Mapping[str, Path]]) -> pd.DataFrame:
    """Returns `summary.csv`, given the files of each study's tables."""
    tables = [
        _summary_rows(study, name, read_csv(files[name]))
        for study, files in studies.items()
        for name in NAMING
        if name not in LATER or files[name].exists()
    ]
    whole = pd.concat([table for table in tables if len(table)], ignore_index=True)
    return whole.fillna(dict.fromkeys(_TEXTS, ""))


def _summary_rows(study: str, name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Names each row in one column, and drops the experiments that only serve a verdict."""
    parts_of_names = table[NAMING[name]].to_numpy()
    names = pd.Series([" ".join(filter(None, parts)) for parts in parts_of_names], dtype=str)
    repeat = names.groupby(names).cumcount()  # a question about the task has a row per variant
    unique_names = names.where(repeat == 0, names + " " + repeat.astype(str))
    rows = table.assign(study=study, table=name, row=unique_names)
    rows = rows[~names.str.contains(f" {RESERVED_PREFIX}").to_numpy(bool)]
    return rows.reindex(columns=[*KEY, *_VALUES]).astype(dict.fromkeys(_TEXTS, object))


@dataclass(frozen=True)
class Comparison:
    """Two summaries side by side: this project's, and another one."""

    shared: pd.DataFrame
    """The rows that both have. The other's values are in columns that end in `_then`."""
    unmatched: pd.DataFrame
    """The rows that only one side has. The column `here` says which."""

    @classmethod
    def of(cls, now: pd.DataFrame, then: pd.DataFrame) -> "Comparison":
        shared = now.merge(then, on=KEY, suffixes=("", "_then"))
        both = pd.concat([now.assign(here=True), then.assign(here=False)])
        return cls(shared, both.drop_duplicates(KEY, keep=False))

    @property
    def changed(self) -> pd.DataFrame:
        """The rows whose verdicts differ. The column `reversed` marks opposite verdicts."""
        rows = self.shared[self.shared["verdict"] != self.shared["verdict_then"]]
        pairs = zip(rows["verdict"], rows["verdict_then"], strict=True)
        return rows.assign(reversed=np.array([set(pair) in _OPPOSITE for pair in pairs], bool))

    @property
    def moved(self) -> pd.DataFrame:
        """The estimates of which neither lies in the other's interval."""
        rows = self.shared[self.shared["table"].isin(["estimates", "analyses"])].dropna(
            subset=["estimate", "estimate_then"]
        )
        inside = rows["estimate"].between(rows["low_then"], rows["high_then"])
        inside |= rows["estimate_then"].between(rows["low"], rows["high"])
        return rows[~inside & ~np.isclose(rows["estimate"], rows["estimate_then"], rtol=1e-4)]
