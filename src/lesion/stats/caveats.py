"""What a reader must know before trusting a score or a verdict, and why verdicts seem at odds.

The report prints these, and `lesion.examine` raises them as warnings.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from lesion.experiments.abilities import HIDDEN
from lesion.experiments.battery import RESET
from lesion.stats.estimate import rate
from lesion.stats.evidence import ONE_EPISODE, Evidence
from lesion.stats.harm import Answer
from lesion.stats.rows import Caveat
from lesion.stats.verdicts import LEAKS, PHRASES, QUESTIONS, Answers
from lesion.study.conditions import CONTROL


def caveats(
    agents: Sequence[Evidence], answers: Answers, reliance: dict[tuple[str, ...], Answer]
) -> Iterator[Caveat]:
    """Each agent's, but the random policy's: on its score first, then on its verdicts."""
    for agent in (agent for agent in agents if not agent.aimless):
        own = {question: answers[agent.name, question] for question in QUESTIONS}
        leak = answers[agent.audit.variant, LEAKS]
        edits = [answer for key, answer in reliance.items() if key[0] == agent.name]
        for text in dict.fromkeys(_on_score(agent)):
            yield Caveat(agent=agent.name, text=text, on_score=True)
        for text in (*_on_verdicts(agent, own, leak), *_on_runs(own, edits)):
            yield Caveat(agent=agent.name, text=text, on_score=False)


def _on_score(agent: Evidence) -> Iterator[str]:
    if any(run.scaling != agent.runs[0].scaling for run in agent.runs):
        yield (
            "its runs were trained in two ways, by two versions of lesion, and every figure pools "
            "them. To train them alike, run Snakemake with -R train."
        )
    if cut := max(run.cut for run in agent.runs):
        yield (
            f"up to {cut:.1%} of a run's episodes were cut before their end, which may lower its "
            "score. Raise task.max_steps (--max-steps)."
        )
    if agent.one_episode:
        yield ONE_EPISODE
    for run in agent.runs:
        yield from run.doubts
    if cause := next((run.unrepeatable for run in agent.runs if run.unrepeatable), None):
        yield f"there is no paired result, as {cause}"
    elif cause := next((run.singly for run in agent.runs if run.singly), None):
        yield f"episodes were played one at a time, which is slower but right: {cause}."


def _on_verdicts(agent: Evidence, answers: dict[str, Answer], leak: Answer) -> Iterator[str]:
    needs, _, uses = (answers[question].verdict for question in QUESTIONS)
    if agent.hides_memory:
        yield f"its memory could not be tested: {HIDDEN}"
    if agent.unreachable:
        yield f"{agent.unreachable}, which is a memory that the verdicts cannot reach."
    if not agent.skill.learned:
        lead = "lead in success" if agent.skill.lead else "lead"
        yield f"it has no clear {lead} over a trivial policy, so it says little of a skilled agent."
    if (needs, uses) == ("no", "yes"):
        yield "it follows the cue in its state, yet recovers from a wipe: it has a second source."
    if (needs, uses) == ("yes", "no"):
        yield "it needs its memory for something other than the cue."
    if needs == "no" and leak.verdict != "yes" and _knows_hidden_cue(agent):
        yield (
            "with no state it still acts on a hidden cue, so it has a memory elsewhere, such as in "
            "its own position or last action."
        )
    if broken := next((one for one in agent.data.levels[agent.name] if one.cause == "broke"), None):
        yield f"under {broken.name}, {broken.unavailable}"


def _knows_hidden_cue(agent: Evidence) -> bool:
    outcomes = agent.data.outcomes(agent.key(RESET if agent.stateful else CONTROL))
    if outcomes is None or outcomes.cue_hidden is None:
        return False
    won = outcomes.values("success")[outcomes.cue_hidden]
    if not len(won) or np.isnan(won).any():
        return False
    low = rate(won.mean(keepdims=True), len(won) / len(outcomes.runs)).interval()[0]
    return low > agent.skill.baseline["success"] + agent.margin


def _on_runs(answers: dict[str, Answer], edits: list[Answer]) -> Iterator[str]:
    def unanimous(answer: Answer) -> bool:
        return answer.effect is not None and answer.runs_yes == len(answer.effect.per_run)

    found = [PHRASES[question][0] for question, answer in answers.items() if unanimous(answer)]
    if hurt := sum(map(unanimous, edits)):
        found.append(f"is hurt by {hurt} of the unsettled edits")
    if found:
        yield (
            f"each run, taken alone, {' and '.join(found)}; only the spread of so few runs leaves "
            "that open."
        )
