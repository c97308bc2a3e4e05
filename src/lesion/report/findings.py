"""What became of a source's findings: a verdict on each, from the claims that test it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from lesion.report import blocks
from lesion.report.blocks import Block
from lesion.report.tables import claim_estimate
from lesion.results.study import Results
from lesion.results.wording import counted, listing, marked, names
from lesion.study.claims import Finding, Standing, Status
from lesion.study.model import Study

REPLICATED, SOME_RUNS, FAILED = "replicated", "in some runs", "not replicated"
OPEN, UNTESTABLE = "inconclusive", "not testable here"
_COUNTED = {
    REPLICATED: "replicated",
    SOME_RUNS: "replicated in some runs only",
    FAILED: "not replicated",
    OPEN: "left open",
    UNTESTABLE: "not testable here",
}
_CAPTION = (
    "A finding is replicated if all of its claims are supported, and not replicated if one is "
    "contradicted. One that must hold in each run may hold in some. The last column counts the "
    "runs in which a claim holds."
)


class Outcome(NamedTuple):
    """The verdict on a finding, and for an untestable one the reason."""

    verdict: str
    reason: str = ""


def judge_finding(finding: Finding, study: Study, claims: pd.DataFrame) -> Outcome:
    """`claims` is the study's table of them."""
    if finding.untestable:
        return Outcome(UNTESTABLE, finding.untestable)
    rows = claims.set_index("claim")
    needs = dict.fromkeys(one for name in finding.claims for one in study.claims[name].given)
    own, given = rows.loc[list(dict.fromkeys(finding.claims))], rows.loc[list(needs)]
    if (own["verdict"] == "supported").all():
        return Outcome(REPLICATED)
    against = own[own["verdict"] == "contradicted"]
    if against.empty:
        if len(lacking := given.index[given["verdict"] != "supported"]):
            return Outcome(UNTESTABLE, f"A fair test needs support for {names(lacking)}.")
        unmeasured = own.index[own["runs"] == 0]
        reason = f"There is no result for {names(unmeasured)}." if len(unmeasured) else ""
        return Outcome(UNTESTABLE if reason else OPEN, reason)
    if study.scaled_down:
        return Outcome(UNTESTABLE, "It does not show at this smaller scale.")
    by_run = all("run" in study.claims[name].each for name in against.index)
    return Outcome(SOME_RUNS if by_run and _holding(own.reset_index(), study)[0] else FAILED)


def _holding(claims: pd.DataFrame, study: Study) -> tuple[int, int]:
    """In how many runs of how many all claims about an agent hold at once; the least share."""
    counts = []
    for _, own in claims.groupby(claims["claim"].map(lambda name: study.claims[name].agent)):
        runs, failing = int(own["runs"].max()), set(" ".join(own["failing_runs"]).split())
        counts.append((runs - len(failing) if own["runs"].all() else 0, runs))
    return min(counts, key=lambda count: count[0] / max(count[1], 1))


def summary(study: Study, results: Results, standing: Standing) -> str:
    """How many of the study's findings got each verdict."""
    claims = results.table("claims")
    counts = Counter(judge_finding(one, study, claims).verdict for one in study.findings.values())
    parts = [
        f"{counts[verdict]} {'is' if counts[verdict] == 1 else 'are'} {text}"
        for verdict, text in _COUNTED.items()
        if counts[verdict]
    ]
    if counts.total() == 1:
        (verdict,), (status,) = counts, standing.findings.values()
        return marked(f"The source's finding is {_COUNTED[verdict]}", status) + "."
    text = f"Of the source's {counts.total()} findings, {listing(parts)}." if parts else ""
    tested = [standing.findings[name] for name, one in study.findings.items() if one.claims]
    if exploratory := sum(not status.is_registered for status in tested):
        text += f" For {exploratory} of them, the test is exploratory."
    return text


def verdict_table(study: Study, results: Results, standing: Standing) -> Iterator[Block]:
    """For the chapter: the verdict on each finding, if there are any."""
    claims, rows = results.table("claims"), []
    for text, finding in study.findings.items():
        verdict, reason = judge_finding(finding, study, claims)
        own = claims[claims["claim"].isin(finding.claims) & (claims["runs"] > 0)]
        # A claim about a share of runs holds in no single one.
        if not reason and len(own) and (own["scope"] != "runs").all():
            holding, runs = _holding(own, study)
            reason = f"{holding} of {counted(runs, 'run')}"
        rows.append([_stated(text, finding, standing), verdict, reason])
    if rows:
        caption = f"{_source(study)} One holds in a run if all its claims in the appendix do."
        if any(verdict == OPEN for _, verdict, _ in rows):
            caption += " A verdict is about new runs, so a few that agree may not settle it."
        yield blocks.table(
            "replicated",
            caption,
            ["finding", "verdict", "holds in"],
            rows,
            (0,) if not any(len(row[2]) > 14 for row in rows) else (0, 2),
        )


def evidence_table(study: Study, results: Results, standing: Standing) -> Iterator[Block]:
    """For the appendix: the same, with each claim."""
    rows: list[list[str]] = []
    for text, finding in study.findings.items():
        rows += _rows(_stated(text, finding, standing), finding, study, results)
    if rows:
        header = ["finding", "verdict", "claim", "ours", "holds in"]
        yield blocks.table("findings", f"{_source(study)} {_CAPTION}", header, rows, (0, 2))


def _stated(text: str, finding: Finding, standing: Standing) -> str:
    """One that cannot be tested was never a matter for registration, unless it once had claims."""
    status = standing.findings[text]
    return text if finding.untestable and status == Status.NEW else marked(text, status)


def _source(study: Study) -> str:
    return f"The findings of “{study.source}”." if study.source else "The source's findings."


def _rows(text: str, finding: Finding, study: Study, results: Results) -> Iterator[list[str]]:
    claims = results.table("claims")
    verdict, reason = judge_finding(finding, study, claims)
    by_name = {row.claim: row for row in claims.itertuples()}
    evidence = [_evidence(by_name[name], study, results) for name in finding.claims]
    for place, cells in enumerate([[reason, "", ""]] * bool(reason) + evidence):
        yield [*(("", "") if place else (text, verdict)), *cells]


def _evidence(row: Any, study: Study, results: Results) -> list[str]:
    claim = study.claims[row.claim]
    runs = f"{row.runs_holding:.0f} of {row.runs}" if row.runs else ""
    verdict = marked(row.verdict, row.standing)
    return [f"{row.claim}: {verdict}", claim_estimate(results, claim, row), runs]
