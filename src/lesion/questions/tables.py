"""Puts the questions to the agents, and writes their findings as the rows of the CSV files."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from lesion.questions.evidence import Evidence
from lesion.questions.question import Question
from lesion.questions.variables import BASELINES
from lesion.results.findings import Finding
from lesion.stats.rows import describe

_VERDICT = ["verdict", *describe(None), "note", "slight"]
COLUMNS = {
    "verdicts": ["agent", "question", *_VERDICT],
    "reliance": ["agent", "condition", "level", "do", *_VERDICT],
    "suffices": [
        *("agent", "run", "kind", "size", "parts", "verdict", "estimate", "low", "high", "note"),
        *("all_runs_verdict", "all_runs_estimate", "all_runs_low", "all_runs_high"),
    ],
    "faults": ["agent", "condition", "level", *_VERDICT],
    "variables": [
        *("agent", "variable", "site", "question", *_VERDICT),
        *(metric.name for metric in BASELINES),
        "analysis",
    ],
}


def judge(questions: Sequence[Question], agents: Sequence[Evidence]) -> dict[str, list[Finding]]:
    """Returns all findings by table, in the order of its rows."""
    tables: dict[str, list[Finding]] = {name: [] for name in COLUMNS}
    for question in questions:
        tables.setdefault(question.table, []).extend(question.judge_all(agents))
    # Verdicts go agent by agent, and then variant by variant. Edits go as the study lists them.
    subjects = [(agent.name, agent.audit.variant) for agent in agents]
    subjects += [("", variant) for _, variant in subjects]
    tables["verdicts"].sort(key=lambda f: subjects.index((f.agent, f.variant)))
    levels = [a.key(at.name, at.level) for a in agents for at in a.data.levels[a.name]]
    places = {key: place for place, key in enumerate(levels)}
    tables["reliance"].sort(key=lambda f: places[f.agent, f.experiment, f.level])
    return tables


def as_table(name: str, findings: Sequence[Finding]) -> pd.DataFrame:
    """Returns one of the tables that `COLUMNS` names."""
    return pd.DataFrame([_row(finding) for finding in findings], columns=COLUMNS[name])


def _row(finding: Finding) -> dict[str, object]:
    return {
        "agent": finding.agent,
        "question": finding.question,
        "condition": finding.experiment,
        "level": finding.level,
        "verdict": finding.verdict,
        **(asdict(finding.effect) if finding.effect else describe(None)),
        "note": finding.note_in_table,
        "slight": finding.slight,
        **finding.about,
    }
