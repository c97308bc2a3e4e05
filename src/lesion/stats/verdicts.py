"""Answers to the standard questions, from the battery that every study runs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lesion.experiments.abilities import HIDDEN
from lesion.experiments.battery import RESET
from lesion.results.records import Leak
from lesion.stats.cue_verdicts import above_chance, stores_cue, uses_cue
from lesion.stats.estimate import rate
from lesion.stats.evidence import ONE_EPISODE, Evidence
from lesion.stats.harm import Answer
from lesion.stats.measurements import Key
from lesion.study.conditions import CONTROL

PHRASES = {
    "needs-memory": ("needs its memory", "does not need its memory"),
    "stores-cue": ("stores the cue", "does not store the cue"),
    "uses-cue": ("uses the stored cue", "does not use a stored cue"),
}
"""Each standard question's `yes` and `no` in words."""
QUESTIONS = tuple(PHRASES)
LEAKS, MEMORYLESS = "task-leaks", "memoryless-suffices"
ELSEWHERE = "it may still keep a memory in its own position or last action"
_UNCHANGED = "the edit changed nothing: the values that it put in were there already."
_NO_DECISION = "twins look alike while the cue is hidden, but no play reached a decision."
Answers = dict[tuple[str, str], Answer]
"""By agent and question. A question about the task has its variant for an agent."""


def judge(agents: Sequence[Evidence]) -> Answers:
    """The three questions about each agent, and the two about each variant of the task."""
    answers = {
        (agent.name, question): answer
        for agent in agents
        for question, answer in zip(QUESTIONS, _answers(agent), strict=True)
    }
    for variant in dict.fromkeys(agent.audit.variant for agent in agents):
        own = [agent for agent in agents if agent.audit.variant == variant]
        answers[variant, LEAKS], answers[variant, MEMORYLESS] = _task_leaks(own), _memoryless(own)
    return answers


def verdict_table(answers: Answers) -> pd.DataFrame:
    """`verdicts.csv`"""
    rows = []
    for (who, question), answer in answers.items():
        row = {"agent": who, "question": question, **answer.row()}
        if question not in QUESTIONS:
            row |= {"agent": "", "note": f"{who}: {answer.note}" if who else answer.note}
        rows.append(row)
    return pd.DataFrame(rows)


def reliance(agents: Sequence[Evidence]) -> dict[tuple[str, ...], Answer]:
    """Whether it hurts to hide or swap part of what is seen, or to get another episode's state.

    By agent, condition, level and intervention.
    """
    return {
        (*key, str(entry.do)): _relies(agent, key)
        for agent in agents
        for entry in agent.data.levels[agent.name]
        if entry.do in ("occlude", "swap") or entry.settings.get("donor") == "any"
        if (key := agent.key(entry.name, entry.level)) in agent.data.played
    }


def reliance_table(answers: dict[tuple[str, ...], Answer]) -> pd.DataFrame:
    """`reliance.csv`"""
    names = ["agent", "condition", "level", "do"]
    rows = [dict(zip(names, key, strict=True)) | dict(one.row()) for key, one in answers.items()]
    return pd.DataFrame(rows, columns=[*names, *Answer("", "").row()])


def _relies(agent: Evidence, key: Key) -> Answer:
    if agent.one_episode:
        return Answer("n/a", ONE_EPISODE)
    return Answer("n/a", _UNCHANGED, cause="unchanged") if agent.unchanged(key) else agent.harm(key)


def _answers(agent: Evidence) -> Iterator[Answer]:
    if agent.hides_memory or (agent.stateful and agent.one_episode):
        found = [Answer("n/a", HIDDEN if agent.hides_memory else ONE_EPISODE)] * len(QUESTIONS)
    elif not agent.stateful and agent.unchecked:
        cause = (
            "it has no state, but play does not repeat, so memory elsewhere cannot be ruled out."
        )
        found = [Answer("n/a", cause)] * len(QUESTIONS)
    elif not agent.stateful:
        found = [Answer("no", "the agent has no state.", cause="stateless")] * len(QUESTIONS)
    else:
        uses = uses_cue(agent)
        found = [_needs_memory(agent), stores_cue(agent, uses), uses]
    for question, answer in zip(QUESTIONS, found, strict=True):
        if answer.verdict == "no" and agent.unreachable:
            remedy = "hide it with an occlude condition to test it"
            answer = answer.but("inconclusive", f"but {agent.unreachable}: {remedy}")
        elif answer.verdict == "no" and question == "needs-memory" and not agent.aimless:
            answer = answer.but("no", ELSEWHERE)
        yield answer


def _needs_memory(agent: Evidence) -> Answer:
    if agent.unchanged(agent.key(RESET)):
        return Answer("no", "its state never leaves the initial one.")
    answer = agent.harm(agent.key(RESET))
    if answer.effect and all(run.frames_only for run in agent.runs):
        return answer.but(answer.verdict, "its memory is the older frames of its frame stack")
    return answer


def _memoryless(agents: list[Evidence]) -> Answer:
    """Sets the best agent with a state against the best policy without one.

    An agent that is wiped at every step is such a policy. It can show that no memory is needed,
    but not that some is: it never learned to do without.
    """
    rivals = [a for a in agents if not (a.aimless or a.hides_memory or a.unchecked)]
    if not any(agent.stateful for agent in rivals):
        return Answer("n/a", "no agent has a state to compare with.")
    data = agents[0].data
    metric = "success" if data.estimate(*rivals[0].key(CONTROL), "success") else "return"

    def score(key: Key) -> tuple[float, ...]:
        estimates = (data.estimate(*key, name) for name in (metric, "return"))
        return tuple(estimate.value if estimate else -np.inf for estimate in estimates)

    def without_state(agent: Evidence) -> Key:
        return agent.key(RESET if agent.stateful else CONTROL)

    best = max((a for a in rivals if a.stateful), key=lambda agent: score(agent.key(CONTROL)))
    rival = max(rivals, key=lambda agent: score(without_state(agent)))
    if best.one_episode:
        return Answer("n/a", ONE_EPISODE)
    if not best.skill.learned:
        return Answer("inconclusive", "no agent with a state clearly beats a trivial policy.")
    harm = best.harm(without_state(rival), best.key(CONTROL), gains_count=False)
    if harm.effect is None:
        return harm
    who = f"{rival.name}, wiped at every step," if rival.stateful else rival.name
    verdict = {"yes": "no", "no": "yes"}.get(harm.verdict, harm.verdict)
    basis = f"{harm.basis} if {who} takes the place of {best.name}"
    answer = Answer(verdict, basis, harm.effect, harm.in_points)
    if answer.verdict == "yes" and rival.unreachable:
        return answer.but("inconclusive", f"but {rival.unreachable}")
    if answer.verdict != "yes" and all(agent.stateful for agent in rivals):
        return answer.but("inconclusive", "to settle it, train an agent with memory: none")
    return answer


def _task_leaks(agents: list[Evidence]) -> Answer:
    """Along a random policy's paths, and each run's own. One leak anywhere is a leak."""
    audit, margin = agents[0].audit, agents[0].margin
    random = _leak(audit.leak, margin, "random play")
    own = [
        _leak(run.leak, margin, f"the paths of {agent.name}")
        for agent in agents
        for run in agent.runs
        if run.leak.method
    ]
    for answer in (every := [random, *own]):
        if answer.verdict == "yes":
            return answer
    # Where one policy never reached a decision, another may have.
    unsettled = [a for a in every if a.verdict == "inconclusive" and a.cause != "no-decision"]
    settled = [answer for answer in every if answer.verdict == "no"]
    if unsettled or not settled:
        return [*unsettled, *every][0]
    if own and settled[0] is random:
        return replace(random, basis=f"{random.basis}, and likewise on the agents' own paths.")
    return settled[0]


def _leak(leak: Leak, margin: float, path: str) -> Answer:
    if leak.method is None:
        return Answer("n/a", leak.reason, cause=leak.cause)
    if leak.method == "twins":
        if leak.decisions == 0:
            return Answer("inconclusive", _NO_DECISION, cause="no-decision")
        steps = f"all {leak.steps:,} steps that hide the cue"
        episodes = f"{leak.episodes:,} episodes of {path}"
        return Answer("no", f"twins are identical at {steps}, in {episodes}")
    differing = f"twins differ in {leak.differing:,} episodes, " if leak.differing else ""
    if leak.method == "too few":
        return Answer("inconclusive", f"{differing}too few on {path} for a probe; add episodes.")
    note = f"probe accuracy above chance at its best step of {path}"
    note = f"{differing}but {note}" if differing else note
    answer = above_chance(rate(np.array([leak.accuracy]), leak.episodes), 0.5, margin, note)
    if answer.verdict != "yes":
        return answer
    step = f"step {leak.step}" if isinstance(leak.step, int) else f"the {leak.step}"
    basis = f"a probe reads the cue from {leak.channel} at {step}, on {path}"
    answer = replace(answer, basis=basis)
    if leak.late:
        return answer.but("inconclusive", "that is after a choice, which may have ended the others")
    return answer
