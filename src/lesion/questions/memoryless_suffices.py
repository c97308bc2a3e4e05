"""`memoryless-suffices`: does a policy without a state do as well as the best agent with one?"""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING

from lesion.questions.needs_memory import WIPED
from lesion.questions.task_question import TaskQuestion
from lesion.results.findings import Finding, Verdict
from lesion.study.conditions import CONTROL

if TYPE_CHECKING:
    from lesion.questions.evidence import Evidence
    from lesion.stats.measurements import Key

_OPPOSITE: dict[Verdict, Verdict] = {"yes": "no", "no": "yes"}


class MemorylessSuffices(TaskQuestion):
    """An agent whose state is reset at every step counts as a policy without one. If it scores
    well, no memory is needed. If it scores badly, that may only be because it never met a wiped
    state in training. So `no` takes an agent that was trained without a state."""

    method = (
        "memoryless-suffices is yes where the best policy without a state falls short of the best "
        "agent by less than the margin."
    )
    sentences = {
        "yes": "A memoryless policy does as well.",
        "inconclusive": "It is not settled whether a memoryless policy could do as well.",
        "no": "No memoryless policy here does as well.",
    }

    def judge_task(self, agents: list[Evidence]) -> Finding:
        """Tests whether the best policy without a state is within the margin of the best with
        one."""
        rivals = [a for a in agents if not (a.is_random or a.hides_memory or a.memory_unchecked)]
        stateful = [agent for agent in rivals if agent.stateful]
        if not stateful:
            return Finding("n/a", "no agent has a state to compare with.")
        data = agents[0].data
        metric = "success" if data.estimate(*rivals[0].key(CONTROL), "success") else "return"

        def score(key: Key) -> list[float]:
            estimates = [data.estimate(*key, name) for name in (metric, "return")]
            return [estimate.value if estimate else -inf for estimate in estimates]

        best = max(stateful, key=lambda agent: score(agent.key(CONTROL)))
        rival = max(rivals, key=lambda agent: score(_without_state(agent)))
        if best.no_sample:
            return best.no_sample
        if not best.skill.learned:
            return Finding("inconclusive", "no agent with a state clearly beats a trivial policy.")
        loss = best.contrast(_without_state(rival), best.key(CONTROL), gains_count=False)
        if loss.effect is None:
            return loss

        who = f"{rival.name}, wiped at every step," if rival.stateful else rival.name
        basis = f"{loss.basis} if {who} takes the place of {best.name}"
        verdict = _OPPOSITE.get(loss.verdict, loss.verdict)
        finding = Finding(verdict, basis, loss.effect, in_points=loss.in_points)
        if verdict == "yes" and rival.unreachable:
            return finding.but("inconclusive", f"but {rival.unreachable}")
        if verdict != "yes" and len(stateful) == len(rivals):
            return finding.but("inconclusive", "to settle it, train an agent with memory: none")
        return finding


def _without_state(agent: Evidence) -> Key:
    """Returns the key of the agent's episodes without memory: wiped, or its control if
    stateless."""
    return agent.key(WIPED if agent.stateful else CONTROL)
