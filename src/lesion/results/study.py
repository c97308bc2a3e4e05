"""A study's result files, read for the figures and the report."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesion.experiments.abilities import Method
from lesion.experiments.analysis import ANALYSES, Analysis
from lesion.experiments.intervention import intervention_of
from lesion.files import read_json
from lesion.results.csv_files import read_csv
from lesion.results.labels import source_labels
from lesion.results.records import StudyAudit
from lesion.stats.rows import StudyFacts
from lesion.study.conditions import CONTROL, AnalysisEntry, Condition, Point, levels
from lesion.study.metrics import STANDARD, Metric
from lesion.study.model import RESERVED_PREFIX
from lesion.tasks.parts import part_name
from lesion.training.selection import Lock, StudyLocks

_OWN_TASK = "_task"  # no variant's name starts so
_BY_AGENT = (
    *("estimates", "analyses", "by_cue", "per_run"),
    *("verdicts", "reliance", "profile", "variables"),
)

ALONG = "along"


class Results:
    """`files` names each input of the job; nothing is read before it is asked for."""

    def __init__(self, files: dict[str, Path], labels: Mapping[str, str] | None = None) -> None:
        self.files, self.labels = files, labels or {}
        self._tables: dict[str, pd.DataFrame] = {}

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            self._tables[name] = read_csv(self.files[name])
        return self._tables[name]

    @cached_property
    def by_environment(self) -> dict[str, "Results"]:
        """Each environment's part, since they differ in scale, cues and observations. A study of
        just one has all under an empty name."""
        names = self.facts.environments
        return (
            {name or _OWN_TASK: self._of(name) for name in names} if len(names) > 1 else {"": self}
        )

    def _of(self, name: str) -> "Results":
        environment = self.facts.environments[name]
        own = self.of_agents(
            [a for a in self.agents if a.partition(".")[2] in environment.variants]
        )
        own.facts = own.facts.model_copy(
            update={"sources": own.facts.sources | environment.sources}
        )
        return own

    def of_agents(self, agents: list[str]) -> "Results":
        """As if the study had no others."""
        own, facts, details = Results(self.files, self.labels), self.facts, {}
        variants = list(dict.fromkeys(agent.partition(".")[2] for agent in agents))
        for table in filter(self.files.__contains__, _BY_AGENT):
            rows = self.table(table)
            kept = rows["agent"].isin(agents).to_numpy(copy=True)
            if table == "verdicts":
                kept |= (rows["agent"] == "").to_numpy() & np.isin(
                    self.verdict_variants(), variants
                )
            own._tables[table] = rows[kept]
            details[table] = list(compress(facts.details.get(table, []), kept))
        narrowed = {
            "agents": {agent: facts.agents[agent] for agent in agents},
            "environments": {},
            "caveats": [one for one in facts.caveats if one.agent in agents],
            "details": details,
            "out_of_reach": {agent: facts.out_of_reach[agent] for agent in agents},
            "cut": {agent: facts.cut[agent] for agent in agents},
            "exhibits": {k: v for k, v in facts.exhibits.items() if k.split("/")[0] in agents},
        }
        own.facts, own.locks = facts.model_copy(update=narrowed), {a: self.locks[a] for a in agents}
        own.audit = StudyAudit(
            variants={variant: self.audit.variants[variant] for variant in variants},
            pictures=[one for one in self.audit.pictures if one.variant in variants],
        )
        return own

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Those of conditions and of analyses, whose name is in the column `source`."""
        parts = [
            self.table("estimates").rename(columns={"condition": "source"}),
            self.table("analyses").rename(columns={"analysis": "source"}),
        ]
        parts = [*(part.assign(cue="") for part in parts), self.table("by_cue")]
        return pd.concat(parts, ignore_index=True)

    def find(self, table: str = "", cue: str | None = "", **wanted: str) -> pd.DataFrame:
        """The rows with these values, of the estimates or of another table.

        Rows of one cue's episodes are left out, unless `cue` names it, or is None for all rows.
        """
        rows = self.table(table) if table else self.estimates
        wanted |= {"cue": cue} if cue is not None and "cue" in rows else {}
        kept = np.ones(len(rows), bool)
        for column, one in wanted.items():
            kept &= (rows[column] == one).to_numpy()
        return rows[kept]

    def runs(self, row: Any) -> np.ndarray:
        """The values behind a row of the estimates, one per run."""
        key = {name: getattr(row, name) for name in ("agent", "source", "level", "metric", "cue")}
        return self.find("per_run", **key)["value"].to_numpy()

    def verdicts(self, table: str = "verdicts") -> pd.DataFrame:
        """`verdicts`, `reliance` or `variables`, with each row's `in_points` and `cause`."""
        details = self.facts.details[table]
        return self.table(table).assign(
            in_points=[one.in_points for one in details], cause=[one.cause for one in details]
        )

    def verdict_variants(self) -> list[str]:
        """For each row of `verdicts`, the variant that it is about if it names no agent. Those
        rows come last, as many for each."""
        named = int((self.table("verdicts")["agent"] != "").sum())
        each = (len(self.table("verdicts")) - named) // len(self.variants)
        return [""] * named + [variant for variant in self.variants for _ in range(each)]

    def label(self, source: str) -> str:
        """A condition's or an analysis's name in plain words."""
        return self._labels[source]

    @cached_property
    def _labels(self) -> dict[str, str]:
        return source_labels(self.facts.sources, self.labels)

    def random_control(self, condition: str) -> str | None:
        """The condition that differs from this one only in moving along a random direction."""
        entries = {name: self.facts.sources[name].entry for name in self.sources("condition")}
        wanted = entries[condition] | {ALONG: "random"}
        return next((n for n, own in entries.items() if own == wanted and n != condition), None)

    def reliance(self) -> pd.DataFrame:
        """That table, with each row's `part` by its name, its `into` and its `during`."""
        rows = self.verdicts("reliance")
        levels = {(e.name, e.level): e for own in self.facts.agents.values() for e in own}
        settings = [levels[row.condition, row.level].settings for row in rows.itertuples()]
        return rows.assign(
            part=[part_name(one) for one in settings],
            into=[one.get("into", "both") for one in settings],
            during=[self.facts.sources[name].entry.get("during") for name in rows["condition"]],
        )

    def metric(self, name: str, source: str = CONTROL) -> Metric:
        """A metric of a condition or analysis, as it was declared."""
        return self.facts.sources[source].metric(name)

    def analysis(self, name: str) -> Analysis:
        return ANALYSES.of(AnalysisEntry.parse(self.facts.sources[name].entry))

    def part(self, source: str) -> Method | None:
        """The intervention or analysis of that name; None for a change of the task alone."""
        found = self.facts.sources[source]
        if found.kind == "analysis":
            return self.analysis(source)
        if "do" not in found.entry:
            return None
        condition = Condition.parse(found.entry)
        return intervention_of(condition, levels(condition)[0])[0]

    def parts(self) -> Iterator[tuple[Method, Any]]:
        from lesion.results.result import Result

        for name in (*self.sources("analysis"), *self.sources("condition")):
            if part := self.part(name):
                yield part, Result(self, name)

    @cached_property
    def facts(self) -> StudyFacts:
        return StudyFacts.load(self.files["levels"])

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
        return list(self.facts.agents)

    @property
    def variants(self) -> list[str]:
        """In the order in which its agents meet them."""
        return list(dict.fromkeys(agent.partition(".")[2] for agent in self.agents))

    def sources(self, kind: str) -> dict[str, dict[str, Point]]:
        """The conditions or analyses with a result, and each level's swept values by its label.

        The battery behind the verdicts is left out: it has a table of its own.
        """
        found: dict[str, dict[str, Point]] = {}
        for entry in (entry for entries in self.facts.agents.values() for entry in entries):
            shown = not (entry.unavailable or entry.name.startswith(RESERVED_PREFIX))
            if shown and entry.kind == kind:
                found.setdefault(entry.name, {})[entry.level] = entry.swept
        return found

    @cached_property
    def locks(self) -> dict[str, dict[str, Lock]]:
        """Each run's selection lock, by agent and seed."""
        return StudyLocks.load(self.files["selection"]).agents

    @cached_property
    def audit(self) -> StudyAudit:
        return StudyAudit.load(self.files["audit"] / "audit.json")

    @property
    def cues(self) -> list[str]:
        return next(iter(self.audit.variants.values())).cues

    @cached_property
    def headline(self) -> str:
        """The metric to show: success, or return for a task that tells no success."""
        told = len(self.find(source="control", metric="success")) == len(self.agents)
        return "success" if told else "return"

    @property
    def task_metrics(self) -> list[str]:
        found = self.find(source="control")["metric"].unique()
        return [metric for metric in found if metric not in STANDARD]

    @property
    def cue_blind(self) -> bool:
        """Whether the floor is that of a policy that finishes but ignores the cue."""
        return self.headline == "success" and bool(self.cues)

    @cached_property
    def has_shortcut(self) -> bool:
        """Whether the floor is the success that a task without cues declares to be trivial."""
        return not self.cues and any(own[0].trivial for own in self.facts.agents.values())

    def floor(self, variant: str, source: str = CONTROL, level: str = "") -> float:
        """The line that figures draw: one of those two, or else a random policy's score."""
        if self.cue_blind:
            return 1 / len(self.cues)
        if not self.has_shortcut:
            return self.audit.variants[variant].random.by_name()[self.headline] or 0
        return max(
            entry.trivial
            for agent in self.agents_under(variant)
            for entry in self.facts.agents[agent]
            if entry.name == source and entry.level == level
        )

    def agents_under(self, variant: str) -> list[str]:
        return [agent for agent in self.agents if agent.partition(".")[2] == variant]
