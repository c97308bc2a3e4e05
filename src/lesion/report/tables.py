"""The tables of a study's chapter."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from lesion.report import blocks
from lesion.report.blocks import Block
from lesion.report.results import Results
from lesion.report.wording import (
    claim_text,
    code,
    number,
    p_value,
    settings_text,
    unit,
    with_interval,
)
from lesion.study.model import Study

_AGENTS_PER_TABLE = 4
_IN_POINTS = ("drop in", "probe accuracy", "a probe reads")


def overview(results: Results) -> Block:
    metric = results.headline
    verdicts = results.table("verdicts").query("agent != ''")
    answers = verdicts.groupby("agent")["verdict"].agg(list)
    rows = [
        [row.agent, str(row.runs), with_interval(row, metric), *answers[row.agent]]
        for row in results.find(source="control", metric=metric).itertuples()
    ]
    return blocks.table(
        "overview", "", ["agent", "runs", metric, *verdicts["question"].unique()], rows
    )


def scores(results: Results) -> Block:
    metric = results.headline
    rows = [
        [
            row.agent,
            with_interval(row, metric),
            ", ".join(_score(x, metric) for x in results.runs(row)),
        ]
        for row in results.find(source="control", metric=metric).itertuples()
    ]
    caption = f"Test {metric}. The appendix has each run's selected step and validation score."
    return blocks.table("scores", caption, ["agent", metric, "run by run"], rows, (2,))


def runs(results: Results) -> Block:
    metric, rows = results.headline, []
    for agent, locks in results.locks.items():
        for seed, lock in locks.items():
            tested = results.find("per_run", agent=agent, source="control", metric=metric)
            score = tested[tested["run"] == int(seed)]["value"].iloc[0]
            rows.append(
                [agent, seed, *_training(lock, metric), _score(score, metric), _status(lock)]
            )
    header = [
        "agent",
        "run",
        "selected at step",
        f"validation {metric}",
        f"test {metric}",
        "status",
    ]
    caption = "Every run. Validation uses the training task's options; the test, the study's own."
    return blocks.table("runs", caption, header, rows)


def verdicts(results: Results, study: Study) -> Block:
    rows = [
        [
            row.agent or "(task)",
            row.question,
            row.verdict + " (slight)" * row.slight,
            _effect(row),
            row.note.rstrip("."),
        ]
        for row in results.table("verdicts").itertuples()
        if row.verdict != "n/a" or "info['cue']" not in row.note
    ]
    caption = (
        f"Verdicts. An effect wholly above {study.verdicts.margin:g} on any scale gives yes; no "
        "takes one within that margin on every scale: success and return, for the worst cue, and "
        "where the cue is hidden. The basis names the scale shown. needs-memory resets the state "
        "at every step. uses-cue gives the agent, at every step, the state of its twin or of a "
        "donor with another cue. stores-cue probes the state at the decision, and follows from "
        "uses-cue. memoryless-suffices is yes where the best policy without a state falls short of "
        "the best agent by less than the margin. Questions about the cue are left out if the task "
        "gives none."
    )
    return blocks.table(
        "verdicts", caption, ["agent", "question", "verdict", "effect", "basis"], rows, (4,)
    )


def reliance(results: Results, study: Study) -> Iterator[Block]:
    rows = [
        [
            row.agent,
            f"{row.condition} {row.level}".strip(),
            row.verdict + " (slight)" * row.slight,
            _effect(row),
            row.note.rstrip("."),
        ]
        for row in results.table("reliance").itertuples()
    ]
    if rows:
        caption = (
            "Whether the agent relies on a part of what it sees, or on its state being that of "
            f"its own episode: yes if the edit costs more than {study.verdicts.margin:g}. An "
            "occluded input may be one that the agent never met; a swap cannot show a part that "
            "is alike in all episodes."
        )
        header = ["agent", "condition", "hurts", "effect", "basis"]
        yield blocks.table("reliance", caption, header, rows, (4,))


def conditions(results: Results, written: dict[str, Any]) -> Iterator[Block]:
    rows = [
        [name, settings_text(settings), _unavailable(results, name)]
        for name, settings in written.items()
    ]
    if rows:
        caption = "The conditions, as the study defines them. A list is a sweep."
        yield blocks.table(
            "conditions", caption, ["condition", "definition", "not run on"], rows, (1,)
        )


def analyses(results: Results) -> Iterator[Block]:
    """The analyses' totals: what has a single level, or is not spread over a figure's axis."""
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for name, levels in results.sources("analysis").items():
        for row in results.find(source=name).dropna(subset="estimate").itertuples():
            if len(levels) == 1 or row.level.endswith("=all") or row.level.startswith("source="):
                detail = _detail(row.level) if len(levels) > 1 else ""
                cells[f"{name}: {row.metric}{detail and ', '}{detail}"][row.agent] = _value(row)
    agents = [agent for agent in results.agents if any(agent in row for row in cells.values())]
    for start in range(0, len(agents), _AGENTS_PER_TABLE):
        part = agents[start : start + _AGENTS_PER_TABLE]
        rows = [
            [measure, *(row.get(agent, "") for agent in part)] for measure, row in cells.items()
        ]
        name = f"analyses-{start // _AGENTS_PER_TABLE + 1}" if start else "analyses"
        yield blocks.table(name, "Summary measures of the analyses.", ["measure", *part], rows)


def claims(results: Results, study: Study) -> Iterator[Block]:
    table = results.table("claims")
    rows = [
        [
            f"{row.claim}: {claim_text(study.claims[row.claim])}",
            with_interval(row, study.claims[row.claim].metric) + _deciding(row, study),
            _holding(row),
            p_value(row.p_adjusted),
            row.verdict + ("" if row.registered == "True" else "\n(exploratory)"),
        ]
        for row in table.itertuples()
    ]
    if rows:
        caption = (
            "Claims. One over several levels must hold at each, and shows the level that decides "
            "it. The third column counts the runs in which it holds, with the exact interval of "
            "that share. p is one-sided, for the side that the data lean to, and Holm-adjusted; "
            "0.025 decides. A claim is exploratory unless it stands as it was registered."
        )
        header = ["claim", "estimate", "holds in", "p", "verdict"]
        yield blocks.table("claims", caption, header, rows, (0,))
    notes = [f"{row.claim}: {row.note}" for row in table.itertuples() if row.note]
    if notes:
        yield blocks.paragraph("What would settle the inconclusive claims:")
        yield blocks.bullets(notes)


def published(results: Results, study: Study) -> Iterator[Block]:
    table = results.table("published")
    notes = [note for note in table["note"].unique() if note]
    marks = {note: f" ({i + 1})" for i, note in enumerate(notes)}
    rows = [
        [
            row.figure + (f", {row.level}" if (table["figure"] == row.figure).sum() > 1 else ""),
            _published_value(row),
            with_interval(row, row.metric),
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
        yield blocks.table(
            "published", caption, ["figure", "published", "ours", "comparison"], rows
        )


def _deciding(row: Any, study: Study) -> str:
    """The level that decides a claim, less what the claim's own text fixes."""
    fixed = [f"{k}=" for k, v in study.claims[row.claim].where.items() if not isinstance(v, list)]
    free = [part for part in row.level.split(", ") if part and not part.startswith(tuple(fixed))]
    return "".join(f"\n{part}" for part in free)


def _effect(row: Any) -> str:
    in_points = any(basis in row.note for basis in _IN_POINTS)
    return with_interval(row, "success" if in_points else "") if row.runs else ""


def _detail(level: str) -> str:
    value = level.partition("=")[2]
    return "" if value in ("all", "both") else value


def _value(row: Any) -> str:
    if row.scope != "runs":
        return with_interval(row, row.metric)
    return f"{round(row.estimate * row.runs)} of {row.runs} [{row.low:.2f},\u00a0{row.high:.2f}]"


def _training(lock: dict[str, Any], metric: str) -> list[str]:
    if not lock["rule"]:
        return ["", ""]
    selected = lock["selected"]
    return [f"{selected['steps']:,} of {lock['steps']:,}", _score(selected[metric] or 0, metric)]


def _score(value: float, metric: str) -> str:
    return "n/a" if pd.isna(value) else number(value, metric) + unit(metric)


def _status(lock: dict[str, Any]) -> str:
    if not lock["rule"]:
        return "from outside"
    return f"failed: {lock['failure'].partition(':')[0]}" if lock["failure"] else "finished"


def _unavailable(results: Results, name: str) -> str:
    measured = set(results.find(source=name).dropna(subset="estimate")["agent"])
    return ", ".join(code(agent) for agent in results.agents if agent not in measured)


def _holding(row: Any) -> str:
    if not row.runs:
        return ""
    interval = f"[{row.holding_low:.2f},\u00a0{row.holding_high:.2f}]"
    return f"{row.runs_holding:.0f} of {row.runs}\n{interval}"


def _published_value(row: Any) -> str:
    scale = 100 if unit(row.metric) else 1
    text = f"{row.published * scale:g}{unit(row.metric)}"
    if pd.notna(row.published_low):
        text += f" [{row.published_low * scale:g},\u00a0{row.published_high * scale:g}]"
    return text.replace("-", "−")
