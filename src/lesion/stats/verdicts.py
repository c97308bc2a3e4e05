"""Answers to the standard questions, from the battery that every study runs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from lesion.experiments.battery import OTHER, PROBE, RESET, SAME
from lesion.stats.estimate import Estimate, rate
from lesion.stats.measurements import Measurements
from lesion.stats.summary import Row, describe
from lesion.study.conditions import CONTROL

Audit = dict[str, Any]
QUESTIONS = ("needs-memory", "stores-cue", "uses-cue")


def verdict(effect: Estimate, margin: float) -> str:
    low, high = effect.interval()
    if low > margin:
        return "yes"
    return "no" if -margin < low and high < margin else "inconclusive"


def judge(
    data: Measurements, audits: dict[str, Audit], stateful: dict[str, bool], margin: float
) -> pd.DataFrame:
    """`audits` holds, for each agent, the audit of its task."""
    rows = [
        {"agent": agent, "question": question, **answer}
        for agent in data.levels
        for question, answer in zip(
            QUESTIONS, _answers(data, agent, audits[agent], stateful[agent], margin), strict=True
        )
    ]
    for variant, audit in {audit["variant"]: audit for audit in audits.values()}.items():
        answer = _task_leaks(audit, margin)
        answer["note"] = f"{variant}: {answer['note']}" if variant else answer["note"]
        rows.append({"agent": "", "question": "task-leaks", **answer})
    return pd.DataFrame(rows)


def _answers(
    data: Measurements, agent: str, audit: Audit, stateful: bool, margin: float
) -> Iterator[Row]:
    if not stateful:
        yield from (_answer("no", None, "the agent has no state.") for _ in QUESTIONS)
        return
    control, reset, same, other = ((agent, name, "") for name in (CONTROL, RESET, SAME, OTHER))
    yield _drop(data, control, reset, audit, margin)
    accuracy = data.estimate(agent, PROBE, "at=decision", "accuracy")
    if accuracy is None:
        yield _answer("n/a", None, data.reason(agent, PROBE))
    else:
        lead = accuracy.transformed(shift=-1 / len(audit["cues"]))
        yield _answer(verdict(lead, margin), lead, "probe accuracy above chance")
    yield _drop(data, same, other, audit, margin)


def _drop(
    data: Measurements,
    before: tuple[str, str, str],
    after: tuple[str, str, str],
    audit: Audit,
    margin: float,
) -> Row:
    agent = before[0]
    if drop := data.contrast(before, after, "success"):
        return _answer(verdict(drop, margin), drop, "drop in success")
    drop, own = data.contrast(before, after, "return"), data.estimate(agent, CONTROL, "", "return")
    if drop is None or own is None:
        return _answer("n/a", None, data.reason(agent, after[1]) or data.reason(agent, before[1]))
    floor = audit["random"]["return"]
    if own.value - own.sampling(0.05)[0] <= floor:
        return _answer("inconclusive", None, "the agent has no clear lead over a random policy.")
    share = drop.transformed(scale=1 / (own.value - floor))
    return _answer(verdict(share, margin), share, "share of the lead over a random policy lost")


def _task_leaks(audit: Audit, margin: float) -> Row:
    leak = audit["leak"]
    if leak["method"] is None:
        return _answer("n/a", None, leak["reason"])
    if leak["method"] == "probe":
        accuracy = rate(np.array([leak["accuracy"]]), leak["episodes"])
        lead = accuracy.transformed(shift=-1 / len(audit["cues"]))
        answer = verdict(lead, margin)
        where = f"from {leak['channel']} at step {leak['step']}"
        found = "probe accuracy above chance, at its best step (no twin can share the actions)"
        found = f"a probe reads the cue {where}." if answer == "yes" else found
        return _answer(answer, lead, found)
    if leak["leaking_episodes"]:
        where = f"{leak['channel']} at step {leak['step']} of episode {leak['episode']}"
        count = f"{leak['leaking_episodes']:,} of {leak['episodes']:,}"
        return _answer("yes", None, f"twins differ in {count} episodes, first in {where}.")
    note = f"twins are identical at all {leak['steps']:,} steps that hide the cue"
    if leak["decisions"] is not None and not leak["decisions"]:
        return _answer("inconclusive", None, f"{note}, but random play reached no decision.")
    return _answer("no", None, f"{note}, in {leak['episodes']:,} episodes.")


def _answer(answer: str, effect: Estimate | None, note: str | None) -> Row:
    return {"verdict": answer, **describe(effect), "note": note}
