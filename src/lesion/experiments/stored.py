"""Makes the analyses and interventions of a finished study again, for their words and figures."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lesion.experiments.abilities import Method
from lesion.experiments.analysis import ANALYSES, Analysis
from lesion.experiments.intervention import intervention_of
from lesion.results.result import Result
from lesion.study.conditions import AnalysisEntry, Condition, levels

if TYPE_CHECKING:
    from lesion.results.study import Results


def analysis_of(results: Results, name: str) -> Analysis:
    """Returns the study's analysis of that name."""
    return ANALYSES.of(AnalysisEntry.parse(results.facts.experiments[name].entry))


def methods_of(results: Results) -> Iterator[tuple[Method, Result]]:
    """Yields each analysis, and then each intervention, that has a result, with that result."""
    for name in results.experiments("analysis"):
        yield analysis_of(results, name), Result(results, name)
    for name in results.experiments("condition"):
        entry = results.facts.experiments[name].entry
        if "do" in entry:
            condition = Condition.parse(entry)
            intervention, _ = intervention_of(condition, levels(condition)[0])
            yield intervention, Result(results, name)
