"""`stores-cue`: can the cue be read from the agent's state when it decides?"""

from __future__ import annotations

from typing import TYPE_CHECKING

from lesion.questions.question import Entries
from lesion.questions.state_question import StateQuestion
from lesion.questions.uses_cue import ALWAYS_OTHER, SAME_STATE, TWIN, UsesCue
from lesion.results.findings import Finding
from lesion.study.conditions import CONTROL

if TYPE_CHECKING:
    from lesion.questions.evidence import Evidence
    from lesion.results.study import Results
    from lesion.study.model import Study

# The analyses: a linear probe among all cues, and the best of three probes between two cues.
LINEAR_PROBE, BEST_PROBE = "verdict-probe", "verdict-storage"


class StoresCue(StateQuestion):
    """Gives `yes` if a probe reads the cue from the state, or if the agent uses the cue. A `no`
    needs every probe to fail, and no other sign of the cue."""

    phrases = ("stores the cue", "does not store the cue")
    method = "stores-cue probes the state at the decision, and follows from uses-cue."

    def analyses(self, study: Study) -> Entries:
        return {
            LINEAR_PROBE: {"do": "probe", "at": "decision", "baselines": False},
            BEST_PROBE: {"do": "lesion.experiments.analyses.probe:CueStorage"},
        }

    def judge_state(self, agent: Evidence) -> Finding:
        linear, best = _linear_probe(agent), _best_probe(agent)
        probes = [probe for probe in (linear, best) if probe]
        for probe in probes:
            if probe.verdict == "yes":
                return probe
        uses = UsesCue().judge_state(agent)
        if uses.verdict == "yes":
            basis = "it uses the cue, so it stores it, though no probe clearly reads it."
            return Finding("yes", basis)
        if not probes:
            return agent.missing(BEST_PROBE) or Finding("n/a", uses.note, cause=uses.cause)
        if any(agent.unchanged(agent.key(condition)) for condition in (TWIN, ALWAYS_OTHER)):
            return Finding("no", SAME_STATE)

        # The probe that reads the cue in most runs; of equals, the stronger one.
        probe = max(reversed(probes), key=lambda finding: finding.runs_yes)
        twins_differ = agent.data.estimate(*agent.key(BEST_PROBE), "twins_differ")
        if probe.verdict != "no":
            return probe
        if best is None:
            return probe.but("inconclusive", "too few episodes for a non-linear probe")
        if twins_differ and twins_differ.value:
            return probe.but("inconclusive", "twins' states differ, in a way that no probe reads")
        if uses.verdict != "no":
            remark = "it may keep a plan in its place, as uses-cue is not settled"
            return probe.but("inconclusive", remark)
        return probe

    def answer(self, results: Results) -> list[str]:
        return []  # the answer to `uses-cue` says it


def _linear_probe(agent: Evidence) -> Finding | None:
    """Tests the linear probe's accuracy against chance; None if it was not measured."""
    accuracy = agent.data.estimate(*agent.key(LINEAR_PROBE, "at=decision"), "accuracy")
    if accuracy is None:
        return None
    cues = len(agent.audit.cues)
    if tested := agent.data.cues(*agent.key(CONTROL)):  # a rare cue may be missing from the test
        cues = min(cues, len(tested))
    return agent.beyond_margin(accuracy, "probe accuracy above chance", chance=1 / cues)


def _best_probe(agent: Evidence) -> Finding | None:
    """Tests the best probe's accuracy between two cues against 50%; None if not measured."""
    accuracy = agent.data.estimate(*agent.key(BEST_PROBE), "two_way")
    basis = "probe accuracy above chance between two cues, by the best of three probes"
    return agent.beyond_margin(accuracy, basis, chance=0.5) if accuracy else None
