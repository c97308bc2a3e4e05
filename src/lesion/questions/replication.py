"""Do the findings of a study's source replicate? Each is judged by the claims that test it."""

from collections import Counter
from enum import StrEnum
from typing import NamedTuple

import pandas as pd

from lesion.results.study import Results
from lesion.results.wording import listing, names, with_status
from lesion.study.claims import SourceFinding, Standing
from lesion.study.model import Study


class Outcome(StrEnum):
    """The verdicts on a source's finding."""

    REPLICATED = "replicated"
    DIRECTION_ONLY = "in direction only"
    UNTRAINED_TOO = "also without training"
    SOME_RUNS = "in some runs"
    FAILED = "not replicated"
    OPEN = "inconclusive"
    UNTESTABLE = "not testable here"


_IN_A_SENTENCE = {
    Outcome.DIRECTION_ONLY: "replicated in direction only",
    Outcome.UNTRAINED_TOO: "true of an untrained network too",
    Outcome.SOME_RUNS: "replicated in some runs only",
    Outcome.OPEN: "left open",
}


class Replication(NamedTuple):
    """The verdict on one finding, with the reason if it could not be tested."""

    verdict: Outcome
    reason: str = ""
    size: str = ""
    """Whether its size `agrees` with the published one, `differs` or is `unclear`."""
    untrained: str = ""
    """Whether an untrained network `passes` its test, `fails` it, or that is `unclear`."""


def judge_finding(
    finding: SourceFinding, study: Study, claims: pd.DataFrame, published: pd.DataFrame
) -> Replication:
    """Judges one finding of the source, by the study's `claims.csv` and `published.csv`."""
    if finding.untestable:
        return Replication(Outcome.UNTESTABLE, finding.untestable)
    verdict, reason, *_ = _by_its_claims(finding, study, claims)
    sizes = published["size"][published["figure"].isin(finding.published)]
    size = _of_all(sizes, holds="agrees", fails="differs")
    untrained = _of_all(
        claims["untrained"][claims["claim"].isin(finding.claims)], "passes", "fails"
    )
    if verdict == Outcome.REPLICATED and untrained == "passes" and finding.needs_training:
        verdict = Outcome.UNTRAINED_TOO
    elif verdict == Outcome.REPLICATED and finding.published and size != "agrees":
        verdict = Outcome.DIRECTION_ONLY
    return Replication(verdict, reason, size, untrained)


def _of_all(answers: pd.Series, holds: str, fails: str) -> str:
    """Returns the answer for several tests that must all hold; nothing if none was made."""
    distinct = set(answers.fillna(""))
    if fails in distinct:
        return fails
    if distinct <= {""}:
        return ""
    return holds if distinct == {holds} else "unclear"


def _by_its_claims(finding: SourceFinding, study: Study, claims: pd.DataFrame) -> Replication:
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


def judge_findings(study: Study, results: Results) -> dict[str, Replication]:
    """Judges each of the source's findings."""
    tables = results.table("claims"), results.table("published")
    return {text: judge_finding(each, study, *tables) for text, each in study.findings.items()}


def summary(study: Study, results: Results, standing: Standing) -> str:
    """Says how many of the source's findings got each verdict; nothing if there are none."""
    findings = study.findings
    counts = Counter(judged.verdict for judged in judge_findings(study, results).values())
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
