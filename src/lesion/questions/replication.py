"""Do the findings of a study's source replicate? Each is judged by the claims that test it."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

import pandas as pd

from lesion.results.wording import listing, names, with_status
from lesion.study.claims import SourceFinding, Standing
from lesion.study.model import Study


class Outcome(StrEnum):
    """The verdicts on a source's finding."""

    REPLICATED = "replicated"
    SOME_RUNS = "in some runs"
    FAILED = "not replicated"
    OPEN = "inconclusive"
    UNTESTABLE = "not testable here"


_IN_A_SENTENCE = {Outcome.SOME_RUNS: "replicated in some runs only", Outcome.OPEN: "left open"}


class Replication(NamedTuple):
    """The verdict on one finding, with the reason if it could not be tested."""

    verdict: Outcome
    reason: str = ""


def judge_finding(finding: SourceFinding, study: Study, claims: pd.DataFrame) -> Replication:
    """Judges one finding of the source. `claims` is the study's `claims.csv`."""
    if finding.untestable:
        return Replication(Outcome.UNTESTABLE, finding.untestable)
    by_name = claims.set_index("claim")
    tests = by_name.loc[list(dict.fromkeys(finding.claims))]
    if (tests["verdict"] == "supported").all():
        return Replication(Outcome.REPLICATED)
    against = tests[tests["verdict"] == "contradicted"]
    if against.empty:
        premises = dict.fromkeys(
            given for name in tests.index for given in study.claims[name].given
        )
        if lacking := [name for name in premises if by_name.loc[name, "verdict"] != "supported"]:
            return Replication(
                Outcome.UNTESTABLE, f"A fair test needs support for {names(lacking)}."
            )
        if unmeasured := list(tests.index[tests["runs"] == 0]):
            return Replication(Outcome.UNTESTABLE, f"There is no result for {names(unmeasured)}.")
        return Replication(Outcome.OPEN)
    if study.scaled_down:
        return Replication(Outcome.UNTESTABLE, "It does not show at this smaller scale.")
    asked_of_each_run = all("run" in study.claims[name].each for name in against.index)
    holding, _ = runs_holding(tests.reset_index(), study)
    return Replication(Outcome.SOME_RUNS if asked_of_each_run and holding else Outcome.FAILED)


def runs_holding(claims: pd.DataFrame, study: Study) -> tuple[int, int]:
    """Returns in how many runs, of how many, all of these claims hold at once. If they are about
    several agents, it is the count of the agent with the least share."""
    counts = []
    agents = claims["claim"].map(lambda name: study.claims[name].agent)
    for _, rows in claims.groupby(agents):
        runs = int(rows["runs"].max())
        failing = set(" ".join(rows["failing_runs"]).split())
        counts.append((runs - len(failing) if rows["runs"].all() else 0, runs))
    return min(counts, key=lambda count: count[0] / max(count[1], 1))


def summary(study: Study, claims: pd.DataFrame, standing: Standing) -> str:
    """Says how many of the source's findings got each verdict; nothing if there are none."""
    findings = study.findings
    counts = Counter(judge_finding(finding, study, claims).verdict for finding in findings.values())
    if not counts:
        return ""
    if len(findings) == 1:
        (verdict,), (status,) = counts, standing.findings.values()
        text = f"The source's finding is {_IN_A_SENTENCE.get(verdict, verdict)}"
        return with_status(text, status) + "."
    clauses = [
        f"{count} {'is' if count == 1 else 'are'} {_IN_A_SENTENCE.get(verdict, verdict)}"
        for verdict in Outcome
        if (count := counts[verdict])
    ]
    text = f"Of the source's {len(findings)} findings, {listing(clauses)}."
    tested = [standing.findings[name] for name, finding in findings.items() if finding.claims]
    if exploratory := sum(not status.is_registered for status in tested):
        text += f" For {exploratory} of them, the test is exploratory."
    return text
