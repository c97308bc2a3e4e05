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
"""Those that results of format 1 may lack."""
KEY = ["study", "table", "row"]
_VALUES = ["verdict", "estimate", "low", "high", "standing"]
_TEXTS = ["verdict", "standing"]
_OPPOSITE = [{"yes", "no"}, {"supported", "contradicted"}]


def summary(studies: Mapping[str, Mapping[str, Path]]) -> pd.DataFrame:
    """`studies` gives the files of each study's tables. The verdicts' battery is left out."""
    parts = []
    for study, files in studies.items():
        for name, naming in NAMING.items():
            if name in LATER and not files[name].exists():
                continue
            table = read_csv(files[name])
            names = pd.Series(
                [" ".join(filter(None, row)) for row in table[naming].to_numpy()], dtype=str
            )
            repeat = names.groupby(names).cumcount()  # a question about the task, once a variant
            names_apart = names.where(repeat == 0, names + " " + repeat.astype(str))
            rows = table.assign(study=study, table=name, row=names_apart)
            own = rows[~names.str.contains(f" {RESERVED_PREFIX}").to_numpy(bool)]
            parts.append(
                own.reindex(columns=[*KEY, *_VALUES]).astype(dict.fromkeys(_TEXTS, object))
            )
    whole = pd.concat([part for part in parts if len(part)], ignore_index=True)
    return whole.fillna(dict.fromkeys(_TEXTS, ""))


@dataclass(frozen=True)
class Comparison:
    """`shared` has both sides' values, the other's with the suffix `_then`."""

    shared: pd.DataFrame
    unmatched: pd.DataFrame
    """The rows that only one side has: `here`, or else the other."""

    @classmethod
    def of(cls, now: pd.DataFrame, then: pd.DataFrame) -> "Comparison":
        shared = now.merge(then, on=KEY, suffixes=("", "_then"))
        both = pd.concat([now.assign(here=True), then.assign(here=False)])
        return cls(shared, both.drop_duplicates(KEY, keep=False))

    @property
    def changed(self) -> pd.DataFrame:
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
