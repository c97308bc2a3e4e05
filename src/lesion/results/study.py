"""Reads a study's result files, for the questions, the figures and the report."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesion.builtin import PARTS
from lesion.errors import LesionError, unknown
from lesion.files import read_json
from lesion.results.csv_files import read_csv
from lesion.results.facts import StudyFacts
from lesion.results.findings import Finding
from lesion.results.labels import experiment_labels
from lesion.results.records import Kind, StudyAudit, variant_of
from lesion.study.conditions import CONTROL, Point
from lesion.study.metrics import HISTORY, STANDARD, WINDOW, Metric
from lesion.study.model import RESERVED_PREFIX
from lesion.training.selection import Lock, StudyLocks

_STUDYS_TASK = "_task"  # no variant can have this name
_TABLES_BY_AGENT = ("estimates", "analyses", "by_cue", "per_run", "profile")
_OVER_TRAINING = ("over_training", "over_training_means")


class Results:
    """One study's results. An experiment is a condition or an analysis.

    `files` holds the paths by name, and each is read when it is first needed. `labels` are the
    study's own names for its experiments.

    The floor is the score of a policy that has learned nothing, which figures mark with a line.
    """

    def __init__(self, files: dict[str, Path], labels: Mapping[str, str] | None = None) -> None:
        self.files, self.labels = files, labels or {}
        self._tables: dict[str, pd.DataFrame] = {}

    def table(self, name: str) -> pd.DataFrame:
        """Returns a CSV file, such as `claims`."""
        if name not in self._tables:
            self._tables[name] = read_csv(self.files[name])
        return self._tables[name]

    @cached_property
    def facts(self) -> StudyFacts:
        """The study's `levels.json`: its experiments, findings and caveats."""
        return StudyFacts.load(self.files["levels"])

    @cached_property
    def locks(self) -> dict[str, dict[str, Lock]]:
        """Each run's selection lock, by agent and seed."""
        return StudyLocks.load(self.files["selection"]).agents

    @cached_property
    def audit(self) -> StudyAudit:
        return StudyAudit.load(self.files["audit"] / "audit.json")

    @cached_property
    def versions(self) -> dict[str, set[str]]:
        """By library, the versions that made the results, as the receipts record them."""
        versions: dict[str, set[str]] = {}
        for name, path in self.files.items():
            if name.endswith("_receipt"):
                for library, version in read_json(path)["versions"].items():
                    versions.setdefault(library, set()).add(version)
        return versions

    @property
    def agents(self) -> list[str]:
        return list(self.facts.agents)

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(map(variant_of, self.agents)))

    def agents_under(self, variant: str) -> list[str]:
        return [agent for agent in self.agents if variant_of(agent) == variant]

    @property
    def cues(self) -> list[str]:
        return next(iter(self.audit.variants.values())).cues

    def findings(self, question: str, agent: str = "") -> list[Finding]:
        """Returns the findings of the question of that name, for one agent or for all."""
        if question not in (known := [*PARTS["question"], *self.facts.questions]):
            raise LesionError(unknown("question", question, known))
        return [
            finding
            for table in self.facts.findings.values()
            for finding in table
            if finding.question == question and agent in ("", finding.agent)
        ]

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """All estimates in one table. The column `source` names the experiment."""
        conditions = self.table("estimates").rename(columns={"condition": "source"})
        analyses = self.table("analyses").rename(columns={"analysis": "source"})
        tables = [conditions.assign(cue=""), analyses.assign(cue=""), self.table("by_cue")]
        return pd.concat(tables, ignore_index=True)

    def find(self, table: str = "", cue: str | None = "", **wanted: str) -> pd.DataFrame:
        """Returns the rows of `estimates`, or of another table, that have the wanted values.

        Rows about one cue's episodes are left out, unless `cue` names it, or is None for all rows.
        """
        rows = self.table(table) if table else self.estimates
        if cue is not None and "cue" in rows:
            wanted["cue"] = cue
        kept = np.ones(len(rows), bool)
        for column, value in wanted.items():
            kept &= (rows[column] == value).to_numpy()
        return rows[kept]

    def runs(self, row: Any) -> np.ndarray:
        """Returns each run's value behind a row of `estimates`."""
        key = {name: getattr(row, name) for name in ("agent", "source", "level", "metric", "cue")}
        return self.find("per_run", **key)["value"].to_numpy()

    def experiments(self, kind: Kind) -> dict[str, dict[str, Point]]:
        """Returns the conditions or the analyses that have a result: for each, the swept settings
        of its levels by their labels. Those that only serve a verdict are left out."""
        found: dict[str, dict[str, Point]] = {}
        for levels in self.facts.agents.values():
            for level in levels:
                hidden = level.unavailable or level.name.startswith(RESERVED_PREFIX)
                if level.kind == kind and not hidden:
                    found.setdefault(level.name, {})[level.level] = level.swept
        return found

    def analyses_by(self, *built_in: str) -> list[str]:
        """Returns the names of the analyses with a result whose `do` is one of these."""
        measured = self.experiments("analysis")
        return [
            name
            for name, experiment in self.facts.experiments.items()
            if name in measured and experiment.entry["do"] in built_in
        ]

    def label(self, experiment: str) -> str:
        """Returns an experiment's name in plain words."""
        return self._labels[experiment]

    @cached_property
    def _labels(self) -> dict[str, str]:
        return experiment_labels(self.facts.experiments, self.labels)

    def metric(self, name: str, experiment: str = CONTROL) -> Metric:
        """Returns a metric as that experiment declares it."""
        if (experiment, name) == (WINDOW, HISTORY.name):
            return HISTORY
        return self.facts.experiments[experiment].metric(name)

    @cached_property
    def headline(self) -> str:
        """The metric to show first: success, or return for a task that reports no success."""
        all_have_success = len(self.find(source=CONTROL, metric="success")) == len(self.agents)
        return "success" if all_have_success else "return"

    @property
    def task_metrics(self) -> list[str]:
        """The names of the task's own metrics."""
        measured = self.find(source=CONTROL)["metric"].unique()
        return [metric for metric in measured if metric not in STANDARD]

    @property
    def floor_is_cue_blind(self) -> bool:
        """Whether the floor is the success of a policy that finishes but ignores the cue."""
        return self.headline == "success" and bool(self.cues)

    @cached_property
    def floor_is_declared(self) -> bool:
        """Whether the floor is the success that a task without cues declares to be trivial."""
        return not self.cues and any(levels[0].trivial for levels in self.facts.agents.values())

    def floor(self, variant: str, experiment: str = CONTROL, level: str = "") -> float:
        """Returns the score at which figures draw a dashed line; by default a random policy's."""
        if self.floor_is_cue_blind:
            return 1 / len(self.cues)
        if not self.floor_is_declared:
            return self.audit.variants[variant].random.by_name()[self.headline] or 0
        return max(
            record.trivial
            for agent in self.agents_under(variant)
            for record in self.facts.agents[agent]
            if record.name == experiment and record.level == level
        )

    @cached_property
    def by_environment(self) -> dict[str, "Results"]:
        """The results of each environment apart, since they differ in scale, cues and observations.

        A study with one environment has all of its results under an empty name.
        """
        if len(self.facts.environments) <= 1:
            return {"": self}
        parts = {}
        for name, environment in self.facts.environments.items():
            agents = [agent for agent in self.agents if variant_of(agent) in environment.variants]
            part = parts[name or _STUDYS_TASK] = self.of_agents(agents)
            part.facts.experiments = self.facts.experiments | environment.experiments
        return parts

    def of_agents(self, agents: list[str]) -> "Results":
        """Returns the results as if the study had only these agents."""
        variants = list(dict.fromkeys(map(variant_of, agents)))
        narrowed = Results(self.files, self.labels)
        for name in (*_TABLES_BY_AGENT, *_OVER_TRAINING):
            if name in self.files:
                rows = self.table(name)
                narrowed._tables[name] = rows[rows["agent"].isin(agents)]
        narrowed.facts = _facts_of(self.facts, agents, variants)
        narrowed.locks = {agent: self.locks[agent] for agent in agents}
        narrowed.audit = StudyAudit(
            variants={variant: self.audit.variants[variant] for variant in variants},
            pictures=[picture for picture in self.audit.pictures if picture.variant in variants],
        )
        return narrowed


def _facts_of(facts: StudyFacts, agents: list[str], variants: list[str]) -> StudyFacts:
    """Keeps what is about these agents, or about these variants of the task."""

    def is_kept(finding: Finding) -> bool:
        return finding.agent in agents if finding.agent else finding.variant in variants

    kept = {
        "agents": {agent: facts.agents[agent] for agent in agents},
        "environments": {},
        "findings": {table: list(filter(is_kept, rows)) for table, rows in facts.findings.items()},
        "caveats": [caveat for caveat in facts.caveats if caveat.agent in agents],
        "out_of_reach": {agent: facts.out_of_reach[agent] for agent in agents},
        "cut": {agent: facts.cut[agent] for agent in agents},
        "exhibits": {
            run: data for run, data in facts.exhibits.items() if run.partition("/")[0] in agents
        },
    }
    return facts.model_copy(update=kept)
