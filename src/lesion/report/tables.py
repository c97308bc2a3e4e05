"""The tables of a study's chapter."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from lesion.report import blocks, contents
from lesion.report.blocks import Block
from lesion.results import wording
from lesion.results.result import Result
from lesion.results.study import Results
from lesion.results.wording import as_given, code, number, unit, with_interval
from lesion.study.claims import Claim
from lesion.study.conditions import CONTROL, label
from lesion.study.metrics import Metric
from lesion.study.model import RESERVED_PREFIX, Study
from lesion.training.selection import Lock

_AGENTS_PER_TABLE = 4


def scores(results: Results) -> Block:
    """Each agent's score, and that of each run."""
    metric = results.metric(results.headline)
    rows = []
    for row in results.find(source="control", metric=metric.name).itertuples():
        each = ", ".join(_score(value, metric) for value in results.runs(row))
        rows.append([row.agent, with_interval(row, metric), each])
    caption = f"Test {metric.label}, over all runs and in each."
    return blocks.table("scores", caption, ["agent", metric.label, "run by run"], rows, (2,))


def runs(results: Results) -> Block:
    """Each run's selected step, validation and test scores, and status."""
    metric, rows = results.metric(results.headline), []
    for agent, locks in results.locks.items():
        for seed, lock in locks.items():
            tested = results.find("per_run", agent=agent, source="control", metric=metric.name)
            score = tested[tested["run"] == int(seed)]["value"].iloc[0]
            cells = [*_training(lock, metric), _score(score, metric), _status(lock)]
            rows.append([agent, seed, *cells])
    scored = [f"{split} {metric.label}" for split in ("validation", "test")]
    header = ["agent", "run", "selected at step", *scored, "status"]
    caption = "Every run. Validation uses the training task's options; the test, the study's own."
    return blocks.table("runs", caption, header, rows)


def verdicts(results: Results, study: Study) -> Iterator[Block]:
    """Each verdict, with its effect and what it rests on, if any applies."""
    shown = results.verdicts().query("cause not in ['no-cue', 'stateless']").itertuples()
    rows = [[row.agent or "(task)", row.question, *_verdict_cells(row)] for row in shown]
    caption = (
        f"Verdicts. An effect wholly above {study.verdicts.margin:g} on any scale gives yes; no "
        "takes one within that margin on every scale: success and return, for the worst cue, and "
        "where the cue is hidden. The basis names the scale shown. needs-memory resets the state "
        "at every step. uses-cue gives the agent, at every step, the state of its twin or of a "
        "donor with another cue. stores-cue probes the state at the decision, and follows from "
        "uses-cue. memoryless-suffices is yes where the best policy without a state falls short of "
        "the best agent by less than the margin. Questions about the cue are left out if the task "
        "gives none, and an agent that has no state."
    )
    header = ["agent", "question", "verdict", "effect", "basis"]
    if any(row[0] != "(task)" or row[2] != "n/a" for row in rows):
        yield blocks.table("verdicts", caption, header, rows, (4,))


def reliance(results: Results, study: Study) -> Iterator[Block]:
    """The same for parts of the observation and for donor states, if any were tried."""
    shown = results.verdicts("reliance").itertuples()
    rows = [[r.agent, f"{r.condition} {r.level}".strip(), *_verdict_cells(r)] for r in shown]
    if rows:
        caption = (
            "Whether the agent relies on a part of what it sees, or on a patched site's holding "
            f"its own episode's value: yes if the edit costs more than {study.verdicts.margin:g}. "
            "An occluded input may be one that the agent never met; a swap cannot show a part "
            "that is alike in all episodes. With into: memory, as in remembers, the agent acts on "
            "the true observation, and only its state takes in the edit."
        )
        header = ["agent", "condition", "hurts", "effect", "basis"]
        yield blocks.table("reliance", caption, header, rows, (4,))


def variables(results: Results, study: Study) -> Iterator[Block]:
    """The verdicts on the study's own variables, if it has any."""
    shown = contents.named_variables(results)
    sites = shown["site"].nunique() > 1
    rows = [
        [row.agent, row.variable + f" in {row.site}" * sites, row.question, *_verdict_cells(row)]
        for row in shown.itertuples()
    ]
    if rows:
        caption = (
            "Variables. A site holds one if it clearly removes more than "
            f"{study.verdicts.margin:g} of the error of a probe on the current observation. The "
            "agent uses one if replacing its subspace with a donor's does harm, more than a random "
            "subspace of equal rank and norm, while the other variables survive."
        )
        header = ["agent", "variable", "question", "verdict", "effect", "basis"]
        yield blocks.table("variables", caption, header, rows, (5,))


def conditions(results: Results) -> Iterator[Block]:
    """The study's own conditions, if it has any, and who could not take them."""
    rows = []
    for name, one in results.facts.sources.items():
        if one.kind == "condition" and name != CONTROL and not name.startswith(RESERVED_PREFIX):
            text = wording.settings_text({key: _plain(value) for key, value in one.entry.items()})
            if name in results.sources("condition"):
                rows.append([name, results.label(name), text, _unavailable(results, name)])
    if rows:
        caption = "The conditions, as the study defines them. A list is a sweep."
        header = ["condition", "label", "definition", "not run on"]
        yield blocks.table("conditions", caption, header, rows, (1, 2))


def analyses(results: Results) -> Iterator[Block]:
    """The parts' own metrics that have a single level, or are not spread over a figure's axis."""
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for name, levels in results.sources("condition").items():
        for row in Result(results, name).estimates().itertuples() if len(levels) == 1 else ():
            if (metric := results.metric(row.metric, name)).plotted:
                cells[f"{name}: {metric.label}"][row.agent] = _value(row, metric)
    for name in results.sources("analysis"):
        analysis, result = results.analysis(name), Result(results, name)
        for row in result.estimates().itertuples():
            metric, levels = result.metric(row.metric), result.levels
            detail = analysis.summary_label(levels[row.level]) if len(levels) > 1 else ""
            if detail is not None:
                measure = f"{result.name}: {metric.label}{detail and ', '}{detail}"
                cells[measure][row.agent] = _value(row, metric)
    agents = [agent for agent in results.agents if any(agent in row for row in cells.values())]
    for start in range(0, len(agents), _AGENTS_PER_TABLE):
        part = agents[start : start + _AGENTS_PER_TABLE]
        rows = [[name, *(row.get(agent, "") for agent in part)] for name, row in cells.items()]
        name = f"analyses-{start // _AGENTS_PER_TABLE + 1}" if start else "analyses"
        yield blocks.table(name, "Summary measures of the experiments.", ["measure", *part], rows)


def claims(results: Results, study: Study) -> Iterator[Block]:
    """The claims, if there are any, and what would settle the inconclusive ones."""
    table = results.table("claims")
    metrics = {name: results.metric(one.metric, one.source) for name, one in study.claims.items()}
    rows = [
        [
            f"{row.claim}{' (primary)' * study.claims[row.claim].primary}: "
            f"{wording.claim_text(study.claims[row.claim], metrics[row.claim])}",
            claim_estimate(results, study.claims[row.claim], row),
            _holding(row),
            wording.p_value(row.p_adjusted),
            wording.marked(row.verdict, row.standing),
        ]
        for row in table.itertuples()
    ]
    if rows:
        caption = (
            "Claims. One over several levels must hold at each, and shows the level that decides "
            "it. The third column counts the runs in which it holds, with the exact interval of "
            "that share. p is one-sided, for the side that the data lean to, and Holm-adjusted; "
            "0.025 decides. A claim is exploratory unless it was registered, as it stands, before "
            "its test."
        )
        if any(claim.primary for claim in study.claims.values()):
            caption += " A primary claim is adjusted among the primary ones, any other among all."
        header = ["claim", "estimate", "holds in", "p", "verdict"]
        yield blocks.table("claims", caption, header, rows, (0,))
    notes = [f"{row.claim}: {row.note}" for row in table.itertuples() if row.note]
    if notes:
        yield blocks.paragraph("What would settle the inconclusive claims:")
        yield blocks.bullets(notes)


def published(results: Results, study: Study) -> Iterator[Block]:
    """The published figures beside ours, if there are any."""
    table = results.table("published")
    metrics = {name: results.metric(q.metric, q.source) for name, q in study.published.items()}
    notes = [note for note in table["note"].unique() if note]
    marks = {note: f" ({i + 1})" for i, note in enumerate(notes)}
    rows = [
        [
            row.figure + (f", {row.level}" if (table["figure"] == row.figure).sum() > 1 else ""),
            _published_value(row, metrics[row.figure]),
            with_interval(row, metrics[row.figure]),
            row.comparison + marks.get(row.note, ""),
        ]
        for row in table.itertuples()
    ]
    if rows:
        source = f" by “{study.source}”" if study.source else ""
        caption = (
            f"Figures published{source}, beside ours. They are compatible where one lies in the "
            "other's interval, which a wide one makes easy, and overlap where only the "
            "intervals meet." + "".join(f"{marks[note]} {note}" for note in notes)
        )
        header = ["figure", "published", "ours", "comparison"]
        yield blocks.table("published", caption, header, rows)


def claim_estimate(results: Results, claim: Claim, row: Any) -> str:
    """That of its row of the claims, and the level that decides it, less what its text fixes."""
    entries = results.facts.agents[claim.agent]
    swept = next((e.swept for e in entries if (e.name, e.level) == (claim.source, row.level)), {})
    fixed = [key for key, value in claim.where.items() if not isinstance(value, list)]
    level = [label({key: swept[key]}) for key in swept if key not in fixed]
    estimate = with_interval(row, results.metric(claim.metric, claim.source))
    return "\n".join(filter(None, [estimate, *level, row.within]))


def _plain(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _verdict_cells(row: Any) -> list[str]:
    effect = with_interval(row, Metric("", unit="%" * row.in_points)) if row.runs else ""
    return [row.verdict + " (slight)" * row.slight, effect, row.note.rstrip(".")]


def _value(row: Any, metric: Metric) -> str:
    if row.scope != "runs":
        return with_interval(row, metric)
    return f"{round(row.estimate * row.runs)} of {row.runs} [{row.low:.2f},\u00a0{row.high:.2f}]"


def _training(lock: Lock, metric: Metric) -> list[str]:
    if not (lock.rule and lock.selected):
        return ["", ""]
    score = lock.selected.by_name()[metric.name] or 0
    return [f"{lock.selected.steps:,} of {lock.steps:,}", _score(score, metric)]


def _score(value: float, metric: Metric) -> str:
    return "n/a" if pd.isna(value) else number(value, metric) + unit(metric)


def _status(lock: Lock) -> str:
    if not lock.rule:
        return "from outside"
    return f"failed: diverged after {lock.steps:,} steps" if lock.failure else "finished"


def _unavailable(results: Results, name: str) -> str:
    measured = set(results.find(source=name).dropna(subset="estimate")["agent"])
    return ", ".join(code(agent) for agent in results.agents if agent not in measured)


def _holding(row: Any) -> str:
    if not row.runs:
        return ""
    interval = f"[{row.holding_low:.2f},\u00a0{row.holding_high:.2f}]"
    return f"{row.runs_holding:.0f} of {row.runs}\n{interval}"


def _published_value(row: Any, metric: Metric) -> str:
    text = as_given(row.published, metric) + unit(metric)
    if pd.isna(row.published_low):
        return text
    low, high = (as_given(end, metric) for end in (row.published_low, row.published_high))
    return f"{text} [{low},\u00a0{high}]"
