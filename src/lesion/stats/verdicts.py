"""Answers to the standard questions, from the battery that every study runs."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lesion.experiments.battery import OTHER, PROBE, RESET, SAME
from lesion.stats.estimate import Estimate, rate
from lesion.stats.measurements import Key, Measurements
from lesion.stats.summary import Row, describe
from lesion.study.conditions import CONTROL

Audit = dict[str, Any]
QUESTIONS = ("needs-memory", "stores-cue", "uses-cue")
MEMORYLESS = "memoryless-suffices"
HIDDEN = "it keeps memory outside the state that step() returns, which no edit can reach."
_RELIANCE = ["agent", "condition", "level", "do", "verdict", *describe(None), "note"]
NO_LEAD = "the agent has no clear lead over a random policy."


def verdict(effect: Estimate, margin: float) -> str:
    low, high = effect.interval()
    if low > margin:
        return "yes"
    return "no" if -margin < low and high < margin else "inconclusive"


def judge(
    data: Measurements,
    audits: dict[str, Audit],
    stateful: Mapping[str, bool | None],
    margin: float,
    aimless: Collection[str] = (),
) -> pd.DataFrame:
    """`audits` holds, for each agent, the audit of its task. The `aimless` act at random.

    `stateful` is None for an agent with memory that interventions cannot reach.
    """
    rows = [
        {"agent": agent, "question": question, **answer}
        for agent in data.levels
        for question, answer in zip(
            QUESTIONS, _answers(data, agent, audits[agent], stateful[agent], margin), strict=True
        )
    ]
    for variant, audit in {audit["variant"]: audit for audit in audits.values()}.items():
        rivals = (a for a in data.levels if audits[a] is audit and a not in aimless)
        own = {a: bool(stateful[a]) for a in rivals if stateful[a] is not None}
        for question, answer in (
            ("task-leaks", _task_leaks(audit, margin)),
            (MEMORYLESS, _memoryless(data, own, audit, margin)),
        ):
            answer["note"] = f"{variant}: {answer['note']}" if variant else answer["note"]
            rows.append({"agent": "", "question": question, **answer})
    return pd.DataFrame(rows)


def reliance(data: Measurements, audits: dict[str, Audit], margin: float) -> pd.DataFrame:
    """Whether it hurts to hide or swap part of what is seen, or to get another episode's state."""
    rows = []
    for agent, entries in data.levels.items():
        for entry in (entry for entry in entries if not entry["unavailable"]):
            if entry["do"] in ("occlude", "swap") or entry["settings"].get("donor") == "any":
                key = (agent, entry["name"], entry["level"])
                drop = _judged(data, agent, partial(_loss, data, key), audits[agent], margin)
                rows.append({**dict(zip(_RELIANCE, key, strict=False)), "do": entry["do"], **drop})
    return pd.DataFrame(rows, columns=_RELIANCE)


def _loss(data: Measurements, key: Key, metric: str) -> Estimate | None:
    change = data.estimate(*key, f"{metric}_change")
    return change and change.transformed(-1)


def _answers(
    data: Measurements, agent: str, audit: Audit, stateful: bool | None, margin: float
) -> Iterator[Row]:
    if stateful is None:
        yield from (_answer("n/a", None, HIDDEN) for _ in QUESTIONS)
        return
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


def _drop(data: Measurements, before: Key, after: Key, audit: Audit, margin: float) -> Row:
    row = _judged(data, before[0], partial(data.contrast, before, after), audit, margin)
    return {**row, "note": row["note"] or data.reason(*after[:2]) or data.reason(*before[:2])}


def _judged(
    data: Measurements,
    agent: str,
    drop_in: Callable[[str], Estimate | None],
    audit: Audit,
    margin: float,
) -> Row:
    """A drop in success; without that label, in return as a share of the agent's lead."""
    if drop := drop_in("success"):
        return _answer(verdict(drop, margin), drop, "drop in success")
    if not (drop := drop_in("return")):
        return _answer("n/a", None, None)
    if not (lead := _lead(data, agent, audit, "return")):
        return _answer("inconclusive", None, NO_LEAD)
    share = drop.transformed(scale=1 / lead)
    return _answer(verdict(share, margin), share, "share of the lead over a random policy lost")


def _lead(data: Measurements, agent: str, audit: Audit, metric: str) -> float | None:
    """How far the agent is ahead of a random policy, if it clearly is."""
    own, floor = data.estimate(agent, CONTROL, "", metric), audit["random"][metric] or 0
    if own is None:
        return None
    unsure = np.hypot(own.sampling(0.05)[0], audit["random_reach"] * (metric == "return"))
    return own.value - floor if own.value - floor > unsure else None


def _memoryless(data: Measurements, stateful: dict[str, bool], audit: Audit, margin: float) -> Row:
    """Sets the best agent with a state against the best policy without one.

    An agent that is wiped at every step is such a policy. It can show that no memory is needed,
    but not that some is: it never learned to do without.
    """
    if not any(stateful.values()):
        return _answer("n/a", None, "no agent has a state to compare with.")
    metric = "success" if data.estimate(next(iter(stateful)), CONTROL, "", "success") else "return"

    def score(key: Key) -> float:
        estimate = data.estimate(*key, metric)
        return estimate.value if estimate else -np.inf

    best = max(((agent, CONTROL, "") for agent in stateful if stateful[agent]), key=score)
    rival = max(((a, RESET if has else CONTROL, "") for a, has in stateful.items()), key=score)
    if not _lead(data, best[0], audit, metric):
        return _answer("inconclusive", None, "no agent with a state clearly beats a random policy.")
    row = _drop(data, best, rival, audit, margin)
    if row["estimate"] is None:
        return row
    who = f"{rival[0]}, wiped at every step," if rival[1] == RESET else rival[0]
    note = f"{row['note']} if {who} takes the place of {best[0]}"
    if row["high"] < margin:
        return {**row, "verdict": "yes", "note": note}
    if all(stateful.values()):
        remedy = "to settle it, train an agent with memory: none"
        return {**row, "verdict": "inconclusive", "note": f"{note}; {remedy}"}
    return {**row, "verdict": "no" if row["low"] > margin else "inconclusive", "note": note}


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
