"""A study's result files, read for the figures and the report."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesion.provenance.files import read_json
from lesion.stats.sheets import read_csv
from lesion.study.conditions import STANDARD_METRICS
from lesion.study.model import RESERVED_PREFIX


class Results:
    """`files` names each input of the job; nothing is read before it is asked for."""

    def __init__(self, files: dict[str, Path]) -> None:
        self.files = files
        self._tables: dict[str, pd.DataFrame] = {}

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            self._tables[name] = read_csv(self.files[name])
        return self._tables[name]

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Those of conditions and of analyses, whose name is in the column `source`."""
        parts = [
            self.table("estimates").rename(columns={"condition": "source"}),
            self.table("analyses").rename(columns={"analysis": "source"}),
        ]
        return pd.concat(
            [*(p.assign(cue="") for p in parts), self.table("by_cue")], ignore_index=True
        )

    def find(self, table: str = "", cue: str | None = "", **wanted: str) -> pd.DataFrame:
        """The rows with these values, of the estimates or of another table.

        Rows of one cue's episodes are left out, unless `cue` names it, or is None for all rows.
        """
        rows = self.table(table) if table else self.estimates
        wanted |= {"cue": cue} if cue is not None and "cue" in rows else {}
        kept = np.ones(len(rows), bool)
        for column, value in wanted.items():
            kept &= (rows[column] == value).to_numpy()
        return rows[kept]

    def runs(self, row: Any) -> np.ndarray:
        """The values behind a row of the estimates, one per run."""
        key = {name: getattr(row, name) for name in ("agent", "source", "level", "metric", "cue")}
        return self.find("per_run", **key)["value"].to_numpy()

    def exhibits(self, source: str) -> dict[str, dict[str, Any]]:
        """An analysis's data for its figure, by agent and run."""
        found: dict[str, dict[str, Any]] = {}
        for name, own in self.facts["exhibits"].items():
            if source in own:
                agent, run = name.split("/")
                found.setdefault(agent, {})[run] = own[source]
        return found

    def method(self, source: str) -> str:
        """The `do` of a condition or analysis."""
        entries = (entry for entries in self.levels.values() for entry in entries)
        return next(entry["do"] for entry in entries if entry["name"] == source)

    @cached_property
    def facts(self) -> dict[str, Any]:
        """By agent: the shares of episodes `out_of_reach` or `cut`; why it is `unrepeatable`."""
        return read_json(self.files["levels"])

    @property
    def levels(self) -> dict[str, list[dict[str, Any]]]:
        return self.facts["agents"]

    @cached_property
    def versions(self) -> dict[str, set[str]]:
        """From the receipts: those that made the results, which may not be those installed now."""
        found: dict[str, set[str]] = {}
        for path in (path for name, path in self.files.items() if name.endswith("_receipt")):
            for library, version in read_json(path)["versions"].items():
                found.setdefault(library, set()).add(version)
        return found

    @property
    def version(self) -> str:
        return " and ".join(sorted(self.versions.get("lesion", ["(not installed)"])))

    @property
    def agents(self) -> list[str]:
        return list(self.levels)

    def sources(self, kind: str) -> dict[str, dict[str, dict[str, Any]]]:
        """The conditions or analyses with a result, and each level's swept values by its label.

        The battery behind the verdicts is left out: it has a table of its own.
        """
        found: dict[str, dict[str, dict[str, Any]]] = {}
        for entry in (entry for entries in self.levels.values() for entry in entries):
            shown = not (entry["unavailable"] or entry["name"].startswith(RESERVED_PREFIX))
            if shown and entry["kind"] == kind:
                found.setdefault(entry["name"], {})[entry["level"]] = entry["swept"]
        return found

    @cached_property
    def locks(self) -> dict[str, dict[str, dict[str, Any]]]:
        """Each run's selection lock, by agent and seed."""
        return read_json(self.files["selection"])["agents"]

    @cached_property
    def audit(self) -> dict[str, Any]:
        return read_json(self.files["audit"] / "audit.json")

    @property
    def cues(self) -> list[str]:
        return next(iter(self.audit["variants"].values()))["cues"]

    @cached_property
    def headline(self) -> str:
        """The metric to show: success, or return for a task that tells no success."""
        return "success" if len(self.find(source="control", metric="success")) else "return"

    @property
    def task_metrics(self) -> list[str]:
        found = self.find(source="control")["metric"].unique()
        return [metric for metric in found if metric not in (*STANDARD_METRICS, "p_correct")]

    @property
    def cue_blind(self) -> bool:
        """Whether the floor is that of a policy that finishes but ignores the cue."""
        return self.headline == "success" and bool(self.cues)

    def floor(self) -> float:
        """The line that figures draw: a cue-blind policy's score, or else a random one's."""
        if self.cue_blind:
            return 1 / len(self.cues)
        found = [audit["random"][self.headline] or 0 for audit in self.audit["variants"].values()]
        return sum(found) / len(found)
