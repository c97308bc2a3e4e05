"""What statistics store beside a study's tables, for the report to read."""

from typing import Any

from lesion.files import Record
from lesion.results.findings import Finding
from lesion.results.records import Environment, ExperimentRecord, Levels
from lesion.results.witnesses import History, Witnesses
from lesion.study.conditions import QuestionEntry


class Caveat(Record):
    """Something that a reader must know of one agent's results."""

    agent: str
    text: str
    """A sentence in lower case, which calls the agent "it"."""
    on_score: bool
    """Whether it bears on the plain score too, and so goes into the note of that row."""


class Unlearned(Record):
    """An agent that does no better than its task's trivial `baseline`."""

    baseline: dict[str, float]
    in_return: bool
    """Whether it is ahead in return at least."""
    unfit: bool
    """Whether it is a baseline by design: it has no memory, or too short a window."""


class StudyFacts(Record):
    """A study's `levels.json`."""

    agents: Levels
    experiments: dict[str, ExperimentRecord]
    questions: dict[str, QuestionEntry]
    """The study's own questions. The built-in ones are always asked."""
    findings: dict[str, list[Finding]]
    """By table, in the order of its rows."""
    unlearned: dict[str, Unlearned]
    caveats: list[Caveat]
    warnings: list[str]
    """The caveats and leaks, as the terminal and the notebook give them."""
    out_of_reach: dict[str, float]
    """By agent, the largest share of a run's episodes whose cue lies beyond the agent's window."""
    cut: dict[str, float]
    """By agent, the largest share of a run's episodes that the step limit ended."""
    unrepeatable: dict[str, str]
    """By agent, why its episodes do not repeat."""
    paired_by_slot: bool = False
    """Whether some task is seeded as a whole, so that episodes are paired by batch and slot."""
    exhibits: dict[str, dict[str, Any]]
    """The data for the analyses' figures, by `agent/run` and then by analysis."""
    witnesses: dict[str, dict[int, Witnesses]]
    """The locked witnesses, by agent and seed."""
    histories: dict[str, History]
    """By agent with a state."""
    environments: dict[str, Environment]
    origins: dict[str, str]
    """For an agent whose runs are the very networks of an earlier agent, that agent's name."""
    random_returns: dict[str, float]
    """By agent, the mean return of a random policy on its task."""
    compared: bool
    """Whether the report compares the agents over tasks or swept settings."""
    comparison_reasons: list[str]
    """For each row of `comparison.csv`, the kind of its note."""
